"""Fitting the target's model, with a source or without one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.blending import blend_for_table, blend_of_linear
from lsss_dask.models.transfer.members import Members
from lsss_dask.models.transfer.rows import Effort, Rows
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.target import TargetModel

_PROCESS_ROWS = {"full": 1500, "light": 600}  # for one output; its cost is their cube
_HELD_OUT = 0.25


def adapt(
    source: SourceModel,
    X: Matrix,
    y: Floats | Ints,
    subjects: Ints | None = None,
    weights: Floats | None = None,
    seed: int = 0,
) -> TargetModel:
    """A model of the target, from its rows and from what the source taught."""
    rows = Rows.of(X, y, weights, subjects, source.n_classes, source.categorical)
    return _fit(source, rows, source.effort, seed)


def fit_alone(
    X: Matrix,
    y: Floats | Ints,
    n_classes: int,
    categorical: Sequence[int] = (),
    subjects: Ints | None = None,
    weights: Floats | None = None,
    seed: int = 0,
    effort: Effort = "full",
) -> TargetModel:
    """A model of the target from its rows alone."""
    rows = Rows.of(X, y, weights, subjects, n_classes, tuple(map(int, categorical)))
    return _fit(None, rows, effort, seed)


def _fit(source: SourceModel | None, rows: Rows, effort: Effort, seed: int) -> TargetModel:
    usable = rows.usable(seed)
    rows = rows[usable]
    if rows.groups is not None and len(np.unique(rows.groups)) in (1, len(rows)):
        rows = replace(rows, groups=None)
    is_linear = rows.is_wide or rows.has_many_classes
    most = int(_PROCESS_ROWS[effort] / (1 if is_linear else rows.n_outputs) ** (1 / 3))
    holdout = rows.holdout(_HELD_OUT, seed, rows.groups) if len(rows) > most else None
    fitting = Members(rows, holdout, effort, seed)
    model = (
        blend_of_linear(source, fitting) if is_linear else blend_for_table(source, fitting, most)
    )
    return replace(model, held_rows=usable[model.held_rows])
