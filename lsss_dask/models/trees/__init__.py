"""Nonconformity scores from scikit-learn's forests, with one bit per row. See docs/kernel.md."""

from lsss_dask.models.trees.model import CompiledForest, is_compilable

__all__ = ["CompiledForest", "is_compilable"]
