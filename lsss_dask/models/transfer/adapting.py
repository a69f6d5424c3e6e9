"""Fitting the target's model: which members a target gets, and their blend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.boosting import suits_trees
from lsss_dask.models.transfer.forest import Forest, suits_forest
from lsss_dask.models.transfer.margin import Margin, weighted_sum
from lsss_dask.models.transfer.members import Member, Members
from lsss_dask.models.transfer.rows import Effort, Rows, predictions
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.stacking import stack
from lsss_dask.models.transfer.target import TargetModel

_PROCESS_ROWS = {"full": 1500, "light": 600}  # for one output; its cost is their cube
_HELD_OUT = 0.25
_FEWEST_TO_BOOST = 200
_DOUBT, _TOTAL_DOUBT, _FOREST, _BOOSTED = 0.2, 0.15, 0.2, 0.15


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
    holdout = None
    if len(rows) > most:
        holdout = replace(rows, n_classes=0).holdout(_HELD_OUT, seed, rows.groups)
    fitting = Members(rows, holdout, effort, seed)
    members = (
        _linear_members(source, fitting) if is_linear else _table_members(source, fitting, most)
    )

    held, margins = rows[fitting.held_rows], [member.held_out for member in members]
    weights, bias = stack(
        margins,
        held,
        [member.expected for member in members],
        [member.doubt for member in members],
        rows.level if is_linear or not rows.n_classes else margins[0].mean(axis=0),
        np.inf if is_linear else _TOTAL_DOUBT,
    )
    kept = [(float(w), member.model) for w, member in zip(weights, members, strict=True) if w > 0]
    margin = weighted_sum([(1, Margin(bias)), *((w, m) for w, m in kept if isinstance(m, Margin))])
    weight, forest = next(((w, m) for w, m in kept if isinstance(m, Forest)), (0.0, None))
    held_out = predictions(np.tensordot(weights, margins, 1) + bias, rows.n_classes)
    errors = np.empty(0) if rows.n_classes else np.sort(abs(held_out[:, 0] - held.y))
    held_rows = usable[fitting.held_rows]
    return TargetModel(rows.n_classes, margin, forest, weight, held_rows, held_out, errors)


def _table_members(source: SourceModel | None, fitting: Members, most: int) -> list[Member]:
    process, margins = fitting.process(source, most)
    doubt = _DOUBT if source else 2 * _DOUBT
    others = []
    if suits_forest(fitting.rows):
        others.append(Member(*fitting.forest(), _FOREST if source else 0.5, doubt))
    if fitting.holdout or (len(margins) >= _FEWEST_TO_BOOST and fitting.effort == "full"):
        others.append(Member(*fitting.boosted(process, margins), _BOOSTED, doubt))
    rest = 1 - sum(member.expected for member in others)
    return [Member(process, margins[fitting.held_rows], rest, doubt), *others]


def _linear_members(source: SourceModel | None, fitting: Members) -> list[Member]:
    rows = fitting.rows
    members = [Member(*fitting.linear(), 0.8 if rows.n_classes else 0.5, 0.4)]
    if source:
        if heads := source.heads:
            topics = heads.topics if heads.topics.size else None
            members.append(Member(*fitting.linear(heads.features, topics), 0.3, 0.3))
        X, n_sites = rows.X[fitting.held_rows], len(source.shares)
        mixes = [source.shares, *(np.eye(n_sites)[:8] if n_sites > 1 else [])]
        for number, mix in enumerate(mixes):
            model = source.mixture(mix[:, None])
            members.append(Member(model, model(X), *((0, 0.2) if number else (0.3, 0.4))))
    if suits_trees(rows) and not rows.has_many_classes:
        start = np.tile(rows.level, (len(rows), 1))
        members.append(Member(*fitting.boosted(Margin(rows.level), start), 0.2, 0.4))
    elif suits_forest(rows):
        members.append(Member(*fitting.forest(), 0.3, 0.4))
    return members
