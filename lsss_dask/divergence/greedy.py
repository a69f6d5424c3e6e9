"""The paper's procedure, run on the references: remove the most spurious rows, update, repeat."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, rows_by_value
from lsss_dask.divergence.references import References
from lsss_dask.divergence.spuriousness import STANDS_OUT, StratumScorer


@dataclass(frozen=True)
class Limits:
    quotas: Ints  # the most rows that each source may lose
    count: int | None = None  # rows to remove in all; None stops when no row stands out

    @classmethod
    def of(
        cls, rows: Ints, max_share: float, protected: Collection[int], count: int | None
    ) -> Self:
        quotas = np.floor(rows * max_share + 1e-9).astype(np.int64)
        quotas[list(protected)] = 0
        return cls(quotas, count)


@dataclass(frozen=True)
class Removal:
    """What became of the references."""

    order: Ints  # the removed ones, first to last
    spuriousness: Floats  # of each, when it was removed or else at the end
    kept: Bools
    thresholds: Floats  # by source: the spuriousness above which a row may be removed


def remove_greedily(
    references: References, scorers: Mapping[int, StratumScorer], limits: Limits, one_by_one: bool
) -> Removal:
    sources, weights = references.sources, references.weights
    scored, kept = np.isin(references.strata, list(scorers)), np.ones(len(sources), bool)
    excess, spuriousness = _score(references, scorers, kept, scored)
    thresholds = _thresholds(references, scored, excess, limits)
    order: list[int] = []
    room, wanted = limits.quotas + 1e-6, np.inf if limits.count is None else limits.count - 1e-6
    up_to_date = True
    while True:
        free = scored & kept & (weights <= room[sources]) & (wanted > 0)
        batch = _batch(spuriousness, free & (spuriousness > thresholds[sources]), one_by_one)
        if not len(batch) and up_to_date:
            return Removal(np.array(order, np.intp), spuriousness, kept, thresholds)
        for row in batch:
            if weights[row] <= room[sources[row]] and wanted > 0:
                room[sources[row]] -= weights[row]
                wanted -= weights[row]
                kept[row] = False
                order.append(row)
        # Between batches only the rows in contention are updated; before stopping, all are.
        up_to_date = one_by_one or not len(batch)
        stale = kept & (scored if up_to_date else free & (spuriousness > thresholds[sources] / 2))
        spuriousness[stale] = _score(references, scorers, kept, stale)[1][stale]


def within_limits(
    references: References, spuriousness: Floats, removable: Bools, limits: Limits
) -> Ints:
    """The removable references, most spurious first, as far as each source's quota goes."""
    rows = np.flatnonzero(removable)
    rows = rows[np.argsort(-spuriousness[rows], kind="stable")]
    fits = np.zeros(len(rows), bool)
    for source, own in rows_by_value(references.sources[rows]).items():
        fits[own] = np.cumsum(references.weights[rows[own]]) <= limits.quotas[source] + 1e-6
    return rows[fits]


def _score(
    references: References, scorers: Mapping[int, StratumScorer], kept: Bools, wanted: Bools
) -> Floats:
    """The excess and the spuriousness of the `wanted` references: (2, references)."""
    values, points = np.zeros((2, len(kept))), references.points
    for stratum, scorer in scorers.items():
        members = references.members[stratum]
        if len(rows := members[wanted[members]]):
            is_own = references.ranks[rows] < len(scorer.own)
            values[:, rows] = scorer.score(points[rows], is_own, points, kept)
    return values


def _thresholds(references: References, scored: Bools, excess: Floats, limits: Limits) -> Floats:
    """Return each source's threshold: a row must stand out from its typical row and from chance.

    Real sources differ a little everywhere. The paper's premise is that most rows are common
    structure all the same, so the median row sets the baseline.
    """
    if limits.count is not None:
        return np.full(len(limits.quotas), -np.inf)
    thresholds = np.full(len(limits.quotas), STANDS_OUT)
    for source in np.unique(references.sources[scored]):
        rows = scored & (references.sources == source)
        weights = references.weights[rows]
        typical = np.quantile(excess[rows], 0.5, weights=weights, method="inverted_cdf")
        thresholds[source] += 1.5 * max(typical, 0)  # an excess counts between once and twice
    return thresholds


def _batch(spuriousness: Floats, eligible: Bools, one_by_one: bool) -> Ints:
    """The most spurious row, and unless `one_by_one` those that come close to it."""
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(-spuriousness[rows], kind="stable")]
    if one_by_one or not len(rows):
        return rows[:1]
    top = float(spuriousness[rows[0]])
    return rows[spuriousness[rows] >= min(0.7 * top, top - 1)]
