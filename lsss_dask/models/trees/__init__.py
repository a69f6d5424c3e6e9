"""Predictions from ensembles of decision trees, with one bit per row. See docs/performance.md."""

from lsss_dask.models.trees.ensemble import Trees
from lsss_dask.models.trees.forest import CompiledForest, is_compilable
from lsss_dask.models.trees.libraries.forests import is_plain_forest, read_decision_trees
from lsss_dask.models.trees.libraries.lightgbm import read_booster
from lsss_dask.models.trees.sums import CompiledTrees
from lsss_dask.models.trees.user_models import TreeModel, compile_forest, read_trees

__all__ = [
    "CompiledForest",
    "CompiledTrees",
    "TreeModel",
    "Trees",
    "compile_forest",
    "is_compilable",
    "is_plain_forest",
    "read_booster",
    "read_decision_trees",
    "read_trees",
]
