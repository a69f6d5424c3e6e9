"""XGBoost's models, from the JSON that it saves them as."""

import json
from itertools import pairwise
from typing import Any

import numpy as np

from lsss_dask.models.trees.ensemble import Trees, before_rounding, set_table
from lsss_dask.models.trees.libraries.reading import Inputs, Link, Reading, one_output_each
from lsss_dask.models.trees.libraries.understood import require, require_known

MODEL_FIELDS = "cats gbtree_model_param iteration_indptr tree_info trees"
SHAPE_FIELDS = "base_score boost_from_average num_class num_feature num_target"
TREE_FIELDS = """base_weights categories categories_nodes categories_segments categories_sizes
    default_left id left_children loss_changes parents right_children split_conditions
    split_indices split_type sum_hessian tree_param"""
LINKS: dict[str, Link] = {
    **dict.fromkeys(["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"], "identity"),
    **dict.fromkeys(["reg:squaredlogerror", "reg:quantileerror"], "identity"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "exp"),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "logistic"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
}
NUMERIC_SPLIT, CATEGORY_SPLIT = range(2)
TOLERANCE = 2e-5  # XGBoost adds in float32


def read_xgboost(model: Any) -> Reading:
    learner = json.loads(_booster(model).save_raw("json"))["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    objective = learner["objective"]["name"]
    require(objective in LINKS, f"the objective {objective}")
    require(booster["name"] == "gbtree" and shape["num_target"] == "1", "this kind of booster")
    require_known(booster, "name model")
    require_known(booster["model"], MODEL_FIELDS)
    require_known(shape, SHAPE_FIELDS)
    trees = Trees.join([_read_tree(tree) for tree in booster["model"]["trees"]])
    trees = one_output_each(trees, booster["model"]["tree_info"], max(int(shape["num_class"]), 1))
    link, base = LINKS[objective], np.array(json.loads(shape["base_score"]), np.float32)
    if link in ("exp", "logistic"):  # the base is stored as a prediction
        base = np.log(base if link == "exp" else base / (1 - base))
    return Reading(trees, _inputs(learner), link, offset=base, tolerance=TOLERANCE)


def _booster(model: Any) -> Any:
    """The rounds that the model predicts with. Only the estimators stop at the best one."""
    import xgboost

    if type(model) is xgboost.Booster:
        return model
    names = "XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor"
    require(type(model) in [getattr(xgboost, name) for name in names], type(model).__name__)
    require(np.isnan(model.missing), "a number that stands for missing")
    booster = model.get_booster()
    return booster[: model.best_iteration + 1] if hasattr(model, "best_iteration") else booster


def _inputs(learner: dict[str, Any]) -> Inputs:
    """Return how it reads input. Sparse input is left to it, as it takes absent for missing."""
    stored = learner["gradient_booster"]["model"].get("cats", {}).get("enc", [])
    coded = [at for at, column in enumerate(stored) if column["values"]]
    categories = [_categories(stored[at]) for at in coded]
    names = learner["feature_names"] or None
    return Inputs(names, categories, coded, takes_unknown=False, takes_sparse=False)


def _categories(column: dict[str, Any]) -> list[Any]:
    values = column["values"]
    if "offsets" not in column:
        return list(values)
    # XGBoost measures names in characters and cuts them in bytes.
    require(all(0 <= byte < 128 for byte in values), "category names beyond ASCII")
    return [bytes(values[start:stop]).decode() for start, stop in pairwise(column["offsets"])]


def _read_tree(tree: dict[str, Any]) -> Trees:
    require_known(tree, TREE_FIELDS)
    shape, kind = tree["tree_param"], np.array(tree["split_type"])
    require(int(shape["size_leaf_vector"]) <= 1, "leaves with several values")
    require(shape["num_deleted"] == "0", "pruned trees")
    require(np.isin(kind, [NUMERIC_SPLIT, CATEGORY_SPLIT]).all(), "this kind of split")
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    is_leaf, is_set = left < 0, kind == CATEGORY_SPLIT  # whose codes go right, so swap its sides
    category_set = np.full(len(left), -1)
    category_set[tree["categories_nodes"]] = np.arange(len(tree["categories_nodes"]))
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    condition = np.array(tree["split_conditions"], np.float32)  # the least value that goes right
    return Trees(
        n_features=int(shape["num_feature"]),
        roots=np.zeros(1, np.int64),
        left=np.where(is_set, right, left),
        right=np.where(is_set, left, right),
        feature=np.where(is_leaf, -1, tree["split_indices"]),
        threshold=before_rounding(np.nextafter(condition, np.float32(-np.inf))),
        missing_right=np.array(tree["default_left"], bool) == is_set,
        category_set=np.where(is_leaf, -1, category_set),
        categories=set_table([np.array(tree["categories"][at : at + n], int) for at, n in spans]),
        weight=np.array(tree["sum_hessian"], np.float64),
        gain=np.where(is_leaf, 0, tree["loss_changes"]),
        values=condition[is_leaf, None].astype(np.float64),
    )
