"""The private parts of scikit-learn's tree models."""

from typing import Any


def node_records(estimator: Any) -> Any:
    """A decision tree's nodes with every field, where its attributes show only some."""
    return estimator.tree_.__getstate__()["nodes"]


def encodes_input(estimator: Any) -> bool:
    """Whether the trees split something other than the features as they are given."""
    return getattr(estimator, "_preprocessor", None) is not None


def boosted_trees(model: Any) -> list[tuple[Any, Any]]:
    """Histogram boosting's trees, class within round: nodes, and bitsets of codes that go left."""
    return [(tree.nodes, tree.raw_left_cat_bitsets) for step in model._predictors for tree in step]


def boosting_baseline(model: Any) -> Any:
    """Histogram boosting's margin for each output before any tree."""
    return model._baseline_prediction.ravel()


def boosting_categories(model: Any) -> Any:
    """The values of each categorical feature of histogram boosting, in the order of their codes."""
    return model._preprocessor.named_transformers_["encoder"].categories_
