"""LightGBM's models, from the text that it saves them as."""

import re
from typing import Any

import numpy as np

from lsss_dask.models.trees.ensemble import Trees, set_table
from lsss_dask.models.trees.libraries.reading import (
    Inputs,
    Link,
    Reading,
    codes_in,
    one_output_each,
)
from lsss_dask.models.trees.libraries.understood import require, require_known

HEADER_FIELDS = """tree version num_class num_tree_per_iteration label_index max_feature_idx
    objective average_output feature_names monotone_constraints feature_infos tree_sizes"""
TREE_FIELDS = """Tree num_leaves num_cat split_feature split_gain threshold decision_type left_child
    right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count
    cat_boundaries cat_threshold is_linear shrinkage"""
# Besides those that the text lists under their main names.
PARAMETERS = """boosting_type class_weight colsample_bynode colsample_bytree device importance_type
    max_leaves min_child_samples min_child_weight min_split_gain n_estimators n_jobs nthread
    random_state reg_alpha reg_lambda subsample subsample_for_bin subsample_freq verbose
    early_stopping_rounds eval_metric"""
LINKS: dict[str, Link] = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "logistic"),
    "multiclass": "softmax",
}

# The bits of a split's decision type. With neither of the last two, NaN is read as zero.
CATEGORICAL, MISSING_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
TINY = float(np.float32(1e-35))  # LightGBM reads anything up to this size as zero


def read_booster(booster: Any) -> Trees:
    """The trees that a Booster predicts with. Their sums are its raw scores, one per class.

    Features and category codes are the Booster's own, and leaves are in the order of `pred_leaf`.
    """
    return _read_text(booster.model_to_string())[0]


def read_lightgbm(model: Any) -> Reading:
    """Read a Booster, LGBMClassifier or LGBMRegressor."""
    import lightgbm

    kinds = lightgbm.Booster, lightgbm.LGBMClassifier, lightgbm.LGBMRegressor
    require(type(model) in kinds, type(model).__name__)
    booster = model if type(model) is lightgbm.Booster else model.booster_
    text = booster.model_to_string()
    if booster is not model:  # an estimator hands its parameters to `predict` too
        for_training = re.findall(r"^\[(\w+): ", text.partition("\nparameters:")[2], re.MULTILINE)
        require_known(model.get_params(), " ".join([PARAMETERS, *for_training]))
    trees, header = _read_text(text)
    objective, *words = header.get("objective", "custom").split()
    options = dict(word.partition(":")[::2] for word in words)
    require(objective in LINKS, f"the objective {objective}")
    require_known(options, "sigmoid num_class")
    rounds = trees.n_trees / trees.values.shape[1] if "average_output" in header else 1
    inputs = Inputs(categories=booster.pandas_categorical or (), coded=None)
    return Reading(trees, inputs, LINKS[objective], float(options.get("sigmoid", 1)) / rounds)


def _read_text(text: str) -> tuple[Trees, dict[str, str]]:
    sections = text.partition("\nend of trees")[0].split("\n\n")
    header, *trees = (_fields(section) for section in sections if section.strip())
    require_known(header, HEADER_FIELDS)
    require(header["version"] == "v4" and trees, "this version of LightGBM's format")
    n_features, n_outputs = int(header["max_feature_idx"]) + 1, header["num_tree_per_iteration"]
    joined = Trees.join([_read_tree(tree, n_features) for tree in trees])
    return one_output_each(joined, np.arange(len(trees)) % int(n_outputs), int(n_outputs)), header


def _fields(section: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in section.split("\n") if line)


def _read_tree(fields: dict[str, str], n_features: int) -> Trees:
    """Read one tree. LightGBM numbers splits and leaves apart; here leaves follow the splits."""
    require_known(fields, TREE_FIELDS)
    require(fields["is_linear"] == "0", "linear trees")
    n_leaves = int(fields["num_leaves"])

    def numbers(name: str, dtype: type = int) -> Any:
        return np.array(fields.get(name, "").split(), dtype)

    def per_node(at_splits: Any, at_leaves: Any) -> Any:
        return np.concatenate([at_splits, np.full(n_leaves, at_leaves)])

    def children(name: str) -> Any:
        child = numbers(name)
        return per_node(np.where(child < 0, n_leaves - 1 + ~child, child), -1)

    kind, threshold = numbers("decision_type"), numbers("threshold", float)
    require((kind & ~(CATEGORICAL | MISSING_LEFT | NAN_IS_MISSING) == 0).all(), "zero as missing")
    is_set = kind & CATEGORICAL > 0
    missing_right = np.where(kind & NAN_IS_MISSING, kind & MISSING_LEFT == 0, threshold < 0)
    bitsets = np.split(numbers("cat_threshold", np.uint32), numbers("cat_boundaries"))[1:-1]
    return Trees(
        n_features=n_features,
        roots=np.zeros(1, np.int64),
        left=children("left_child"),
        right=children("right_child"),
        feature=per_node(numbers("split_feature"), -1),
        threshold=per_node(_around_zero(threshold), 0.0),
        missing_right=per_node(missing_right | is_set, False),
        category_set=per_node(np.where(is_set, threshold, -1).astype(np.int64), -1),
        categories=set_table([codes_in(words) for words in bitsets]),
        weight=per_node(numbers("internal_count", float), numbers("leaf_count", float)),
        gain=per_node(numbers("split_gain", float), 0.0),
        values=numbers("leaf_value", float)[:, None],
    )


def _around_zero(threshold: Any) -> Any:
    """Move thresholds out of the range that is read as zero, to the same effect."""
    edge = np.where(threshold < 0, np.nextafter(-TINY, -1), TINY)
    return np.where(abs(threshold) <= TINY, edge, threshold)
