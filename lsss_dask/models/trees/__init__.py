"""Predictions from ensembles of decision trees, with one bit per row. See docs/kernel.md."""

from lsss_dask.models.trees.ensemble import Trees
from lsss_dask.models.trees.libraries.forests import read_decision_trees
from lsss_dask.models.trees.libraries.light import read_booster
from lsss_dask.models.trees.model import CompiledForest, is_compilable
from lsss_dask.models.trees.sums import CompiledTrees

__all__ = [
    "CompiledForest",
    "CompiledTrees",
    "Trees",
    "is_compilable",
    "read_booster",
    "read_decision_trees",
]
