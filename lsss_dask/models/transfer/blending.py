"""Which members a target gets, how much each is trusted at first, and their blend."""

from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.models.transfer.learners.boosting import suits_trees
from lsss_dask.models.transfer.learners.forest import Forest, suits_forest
from lsss_dask.models.transfer.learners.margin import Margin, side_by_side, weighted_sum
from lsss_dask.models.transfer.learners.stacking import stack
from lsss_dask.models.transfer.members import Members
from lsss_dask.models.transfer.rows import LARGE, predictions
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.target import TargetModel

_DOUBT = 0.3
_FEWEST_TO_BOOST = 40
_SEPARATE_SITES = 8


class Member(NamedTuple):
    model: Margin | Forest
    held_out: Floats
    expected: float  # weight
    doubt: float = _DOUBT


def blend_for_table(source: SourceModel | None, fitting: Members, most_rows: int) -> TargetModel:
    """The corrected source model, hedged by trees of the target's own."""
    rows, thorough = fitting.rows, fitting.effort == "full"
    # Numbers tell more than classes do, so a correction that they bear out needs less hedging.
    hedge, doubt = (0.11 if thorough else 0.06, 0.25) if rows.n_classes else (0.06, 0.15)
    if not source:
        hedge, doubt = 0.4, _DOUBT
    process, margins = fitting.process(source, most_rows)
    others, guide = [], _guide(source) if source and thorough else None
    if suits_forest(rows):
        others.append(
            Member(*fitting.forest(), 2 * hedge if source and not guide else hedge, doubt)
        )
        if guide:
            others.append(Member(*fitting.forest(guide), 1.5 * hedge, doubt))
    if fitting.holdout:
        others.append(Member(*fitting.boosted((process, margins)), 0.3))
    if thorough and _FEWEST_TO_BOOST <= len(rows) < LARGE:
        expected = hedge / 2 if rows.n_classes or not source else 0
        others.append(Member(*fitting.boosted(), expected, doubt))
    margins = margins[fitting.held_rows]
    first = Member(process, margins, 1 - sum(member.expected for member in others), doubt)
    level = margins.mean(axis=0) if rows.n_classes else rows.level
    return _blend([first, *others], fitting, level, guide)


def blend_of_linear(source: SourceModel | None, fitting: Members) -> TargetModel:
    """For wide data and very many classes, where a process has too few rows or too much to do.

    On text a few rows can already tell the classes apart, so their own model may count for much.
    """
    rows = fitting.rows
    own = (1.2, 1.2) if rows.n_classes and rows.is_wide else (0.4, 0.4)
    members = [Member(*fitting.linear(), *own)]
    if source:
        if heads := source.heads:
            topics = heads.topics if heads.topics.size else None
            members.append(Member(*fitting.linear(heads.features, topics), 0.4, 0.4))
        members.append(Member(*fitting.fixed(source.mixture(source.shares[:, None])), 0.7, 0.8))
        sites = np.eye(len(source.shares))[: _SEPARATE_SITES if len(source.shares) > 1 else 0]
        members += [Member(*fitting.fixed(source.mixture(site[:, None])), 0) for site in sites]
    if suits_trees(rows) and not rows.has_many_classes:
        members.append(Member(*fitting.boosted(), 0.2, 0.4))
    elif suits_forest(rows):
        members.append(Member(*fitting.forest(), 0.2, 0.4))
    return _blend(members, fitting, rows.level)


def _guide(source: SourceModel) -> Margin:
    """The source's margin without its level, which float32 trees might round everything to."""
    return weighted_sum([(1, source.mixture(source.shares[:, None])), (-1, Margin(source.level))])


def _blend(
    members: list[Member], fitting: Members, level: Floats, guide: Margin | None = None
) -> TargetModel:
    held = fitting.rows[fitting.held_rows]
    models, margins, expected, doubts = zip(*members, strict=True)
    weights, bias = stack(margins, held, expected, doubts, level)
    kept = [(float(w), model) for w, model in zip(weights, models, strict=True) if w > 0]
    margin = weighted_sum([(1, Margin(bias)), *((w, m) for w, m in kept if isinstance(m, Margin))])
    forests = tuple((w, m) for w, m in kept if isinstance(m, Forest))
    if guide and any(forest.is_guided(held.X) for _, forest in forests):
        margin = side_by_side(margin, guide)
    held_out = predictions(np.tensordot(weights, margins, 1) + bias, held.n_classes)
    errors = np.empty(0) if held.n_classes else np.sort(abs(held_out[:, 0] - held.y))
    return TargetModel(held.n_classes, margin, forests, fitting.held_rows, held_out, errors)
