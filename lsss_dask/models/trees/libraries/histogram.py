"""scikit-learn's histogram gradient boosting, which has no public view of its trees."""

from typing import Any

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.internals.sklearn_trees import boosted_trees, boosting_baseline, boosting_categories
from lsss_dask.models.trees.ensemble import Trees, set_table
from lsss_dask.models.trees.libraries.reading import (
    Inputs,
    Link,
    Reading,
    codes_in,
    one_output_each,
)
from lsss_dask.models.trees.libraries.understood import require, require_known

PARAMETERS = """categorical_features class_weight early_stopping interaction_cst l2_regularization
    learning_rate loss max_bins max_depth max_features max_iter max_leaf_nodes min_samples_leaf
    monotonic_cst n_iter_no_change quantile random_state scoring tol validation_fraction verbose
    warm_start"""
NODE_FIELDS = """value count feature_idx num_threshold missing_go_to_left left right gain depth
    is_leaf bin_threshold is_categorical bitset_idx"""
LINKS: dict[str, Link] = {
    **dict.fromkeys(["squared_error", "absolute_error", "quantile"], "identity"),
    **dict.fromkeys(["poisson", "gamma"], "exp"),
    "log_loss": "logistic",
}


def read_histogram_boosting(model: Any) -> Reading:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kinds = HistGradientBoostingClassifier, HistGradientBoostingRegressor
    require(type(model) in kinds, type(model).__name__)
    require_known(model.get_params(deep=False), PARAMETERS)
    require(model.loss in LINKS, f"the loss {model.loss}")
    inputs, n_outputs = _inputs(model), model.n_trees_per_iteration_
    # The trees see the coded columns first.
    features = np.argsort(
        ~np.isin(np.arange(model.n_features_in_), inputs.coded or ()), stable=True
    )
    trees = Trees.join([_read_tree(*tree, features) for tree in boosted_trees(model)])
    return Reading(
        one_output_each(trees, np.arange(trees.n_trees) % n_outputs, n_outputs),
        inputs,
        link="softmax" if n_outputs > 1 else LINKS[model.loss],
        offset=boosting_baseline(model),
    )


def _inputs(model: Any) -> Inputs:
    names = getattr(model, "feature_names_in_", None)
    if model.is_categorical_ is None:
        return Inputs(names, takes_sparse=False)
    categories = [
        [value for value in seen if value == value] for seen in boosting_categories(model)
    ]
    require(all(None not in seen for seen in categories), "None as a category")
    coded = np.flatnonzero(model.is_categorical_).tolist()
    return Inputs(names, categories, coded, by_value=True, takes_sparse=False)


def _read_tree(nodes: Any, bitsets: Any, features: Ints) -> Trees:
    require_known(nodes.dtype.names, NODE_FIELDS)
    is_leaf = nodes["is_leaf"] > 0

    def at_splits(name: str) -> Any:
        return np.where(is_leaf, -1, nodes[name].astype(np.int64))

    return Trees(
        n_features=len(features),
        roots=np.zeros(1, np.int64),
        left=at_splits("left"),
        right=at_splits("right"),
        feature=np.where(is_leaf, -1, features[nodes["feature_idx"]]),
        threshold=nodes["num_threshold"],
        missing_right=nodes["missing_go_to_left"] == 0,
        category_set=np.where(nodes["is_categorical"], at_splits("bitset_idx"), -1),
        categories=set_table([codes_in(bitset) for bitset in bitsets]),
        weight=nodes["count"].astype(np.float64),
        gain=np.where(is_leaf, 0, nodes["gain"]),
        values=nodes["value"][is_leaf, None],
    )
