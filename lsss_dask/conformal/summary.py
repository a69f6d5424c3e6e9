"""What is kept of a source's scores: small counts that add up over blocks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.compiled import kernel
from lsss_dask.conformal.grid import steps_for
from lsss_dask.conformal.ranksum import RankSummary
from lsss_dask.errors import InputError

MOST_UNKNOWN_LABELS = 10_000


class Bins(NamedTuple):
    """Score bins: the levels of a grid on [0, 1], split again at each rule's threshold.

    The splits make every rule's row count exact, even for scores that are not on the grid.
    """

    steps: int
    above_best: float  # the first score above the best target row's
    unusual: float  # the first score whose own p-value is below epsilon
    worst: float  # the worst target row's score

    @classmethod
    def of(cls, target_scores: Floats, epsilon: float) -> Self:
        above = np.nextafter(np.unique(target_scores), np.inf)
        rejected = above[row_p_values(above, target_scores) < epsilon]
        unusual = float(rejected[0]) if len(rejected) else 2.0
        return cls(steps_for(target_scores), float(above[0]), unusual, float(target_scores.max()))

    @property
    def size(self) -> int:
        return self.steps + 4

    def first_from(self, threshold: float) -> int:
        """Return the first bin whose scores are at least `threshold`, one of the three splits."""
        return min(bin_of(threshold, self), self.size)

    @property
    def levels(self) -> Ints:
        """The grid level of each bin; its scores round to `level / steps`."""
        bins = np.arange(self.size)
        splits = sum(bins >= self.first_from(threshold) for threshold in self[1:])
        levels: Ints = np.minimum(bins - splits, self.steps)
        return levels

    def on_grid(self, counts: Ints) -> Ints:
        """Counts by (class, bin) as counts by (class, level)."""
        by_level = np.zeros((len(counts), self.steps + 1), np.int64)
        np.add.at(by_level.T, self.levels, counts.T)
        return by_level

    def histogram(self, scores: Floats, codes: Ints, n_classes: int) -> Ints:
        """Counts by (class, bin)."""
        counts = np.zeros((n_classes, self.size), np.int64)
        _add_to_bins(scores, codes.astype(np.int16, copy=False), self, counts)
        return counts


@kernel
def _level_of(score: float, steps: int) -> int:
    return int((score if score > 0 else 0.0) * steps + 0.5)  # NaN, for no score, goes with 0


@kernel
def bin_of(score: float, bins: Bins) -> int:
    splits = int(score >= bins.above_best) + int(score >= bins.unusual) + int(score >= bins.worst)
    return _level_of(score, bins.steps) + splits


@kernel
def _add_to_bins(scores: Floats, codes: Ints, bins: Bins, counts: Ints) -> None:
    for row in range(len(scores)):
        counts[np.uint16(codes[row]), bin_of(scores[row], bins)] += 1


def row_p_values(scores: Floats, target_scores: Floats) -> Floats:
    """Each row's own p-value: Equation 1 with n = 1."""
    n_target = len(target_scores)
    return (n_target + 1 - np.searchsorted(np.sort(target_scores), scores)) / (n_target + 1)


class ScoredRow(NamedTuple):
    score: float
    row: int
    code: int


@dataclass(frozen=True)
class ScoreSummary:
    counts: Ints  # by (class, bin); the last class is all those that the target lacks
    matched: Ints  # matched scores, by grid level
    ranks: RankSummary | None  # of matched scores, if the rank-sum test is wanted
    unknown: tuple[tuple[Label, int], ...]  # rows of each label that the target lacks
    next_row: ScoredRow | None  # the best row that is no better than the worst target row


def summarise(
    scores: Floats,
    matched: Floats,
    codes: Ints,
    source_of: Ints,
    start: int,
    bins: Bins,
    shape: tuple[int, int],
) -> list[ScoreSummary]:
    """Count consecutive rows by their source. `shape` is the number of sources and of classes."""
    n_sources, n_classes = shape
    counts = np.zeros((n_sources, n_classes + 1, bins.size), np.int64)
    matched_counts = np.zeros((n_sources, bins.steps + 1), np.int64)
    best = _count(scores, matched, codes, source_of, bins, counts, matched_counts).tolist()
    next_rows = [
        None if row < 0 else ScoredRow(float(scores[row]), start + row, int(codes[row]))
        for row in best
    ]
    parts = zip(counts, matched_counts, next_rows, strict=True)
    return [ScoreSummary(own, by_level, None, (), row) for own, by_level, row in parts]


@kernel
def _count(
    scores: Floats,
    matched: Floats,
    codes: Ints,
    source_of: Ints,
    bins: Bins,
    counts: Ints,
    matched_counts: Ints,
) -> Ints:
    best, best_scores = np.full(len(counts), -1), np.full(len(counts), np.inf)
    for row in range(len(scores)):
        score, source, code = scores[row], np.uint16(source_of[row]), np.uint16(codes[row])
        counts[source, code, bin_of(score, bins)] += 1
        matched_counts[source, _level_of(matched[row], bins.steps)] += 1
        if (bins.worst <= score) & (score < best_scores[source]) & (code < counts.shape[1] - 1):
            best[source], best_scores[source] = row, score
    return best


def merge(parts: Sequence[ScoreSummary]) -> ScoreSummary:
    ranks = [part.ranks for part in parts if part.ranks]
    return ScoreSummary(
        counts=reduce(np.add, (part.counts for part in parts)),
        matched=reduce(np.add, (part.matched for part in parts)),
        ranks=reduce(RankSummary.merge, ranks) if ranks else None,
        unknown=listed(sum((Counter(dict(part.unknown)) for part in parts), Counter())),
        next_row=min((part.next_row for part in parts if part.next_row), default=None),
    )


def listed(unknown: Counter[Label]) -> tuple[tuple[Label, int], ...]:
    """Labels with their rows, the commonest first."""
    if len(unknown) > MOST_UNKNOWN_LABELS:
        raise InputError(
            f"a source has over {MOST_UNKNOWN_LABELS:,} different labels that the target lacks; "
            "labels must be classes"
        )
    return tuple(sorted(unknown.items(), key=lambda item: (-item[1], str(item[0]))))
