"""scikit-learn's decision trees, and its forests of them."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.internals.sklearn_trees import encodes_input, node_records
from lsss_dask.models.trees.ensemble import Trees, before_rounding, set_table
from lsss_dask.models.trees.libraries.reading import Inputs, Reading
from lsss_dask.models.trees.libraries.understood import NotUnderstood, require, require_known

NODE_FIELDS = """left_child right_child feature threshold missing_go_to_left impurity
    n_node_samples weighted_n_node_samples split_kind left_cat_bitset"""
NUMERIC_SPLIT = 0
PARAMETERS = """bootstrap categorical_features ccp_alpha class_weight criterion max_depth
    max_features max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf
    min_samples_split min_weight_fraction_leaf monotonic_cst n_estimators n_jobs oob_score
    random_state verbose warm_start"""
FORESTS = "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor"


def is_plain_forest(model: Any) -> bool:
    """Whether this is, or will be once fitted, a forest whose every split the kernel knows.

    A subclass may predict differently.
    """
    from sklearn import ensemble

    if type(model) not in [getattr(ensemble, name) for name in FORESTS.split()]:
        return False
    try:
        require_known(model.get_params(deep=False), PARAMETERS)
        require(getattr(model, "categorical_features", None) is None, "categorical features")
        require(not encodes_input(model), "a forest that encodes its input")
        for estimator in getattr(model, "estimators_", None) or [_stump()]:
            _nodes(estimator)
    except NotUnderstood:
        return False
    return True


@cache
def _stump() -> Any:
    """A tree that shows what this version of scikit-learn grows."""
    from sklearn.tree import DecisionTreeRegressor

    return DecisionTreeRegressor(random_state=0).fit([[0], [1]], [0, 1])


def read_forest(model: Any) -> Reading:
    require(is_plain_forest(model), type(model).__name__)
    inputs = Inputs(names=getattr(model, "feature_names_in_", None))
    return Reading(read_decision_trees(model.estimators_), inputs, scale=1 / len(model.estimators_))


def read_decision_trees(estimators: Iterable[Any]) -> Trees:
    """Read fitted trees of one output. A leaf holds its mean, or its share of each class."""
    return Trees.join(
        [
            read_splits(e).with_values(e.tree_.value[e.tree_.children_left < 0, 0])
            for e in estimators
        ]
    )


def _nodes(estimator: Any) -> Any:
    """A fitted tree's records, if they hold nothing but numeric splits of the raw features."""
    nodes = node_records(estimator)
    require(estimator.n_outputs_ == 1, "several outputs")
    require_known(nodes.dtype.names, NODE_FIELDS)
    if "split_kind" in nodes.dtype.names:
        kinds = nodes["split_kind"][nodes["left_child"] >= 0]
        require((kinds == NUMERIC_SPLIT).all(), "categorical splits in a forest")
    require(not encodes_input(estimator), "trees that encode their input")
    return nodes.copy()  # a view would keep the tree alive, with all its values


def read_splits(estimator: Any) -> Trees:
    """One tree without its leaf values, which take much room when there are many classes."""
    nodes = _nodes(estimator)
    left, right = nodes["left_child"], nodes["right_child"]
    weight = nodes["weighted_n_node_samples"]
    loss: Floats = weight * nodes["impurity"]
    return Trees(
        n_features=estimator.n_features_in_,
        roots=np.zeros(1, np.int64),
        left=left,
        right=right,
        feature=np.where(left < 0, -1, nodes["feature"]),
        threshold=before_rounding(nodes["threshold"]),
        missing_right=nodes["missing_go_to_left"] == 0,
        category_set=np.full(len(nodes), -1),
        categories=set_table([]),
        weight=weight,
        gain=np.where(left < 0, 0, loss - loss[left] - loss[right]),
        values=np.empty((np.count_nonzero(left < 0), 0)),
    )
