"""The one-sided rank-sum (Mann-Whitney) test, from summaries that add over blocks of the source."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from lsss_dask.arrays import Floats, Ints

MOST_DISTINCT = 1 << 16


@dataclass(frozen=True)
class RankSummary:
    """What the test needs to know about some source scores, given the target's.

    The tie correction needs the size of each group of equal scores. Those that tie with a target
    score are always counted exactly, and the others while they take at most `MOST_DISTINCT`
    values. Beyond that they are hashed into as many buckets, where a heavy value still stands out.
    Unlike a list of the most frequent values, this does not depend on the order of merging.
    """

    n_source: int
    twice_wins: int  # pairs in which the source scores higher count 2, and ties 1
    tied_counts: Ints  # source rows at each distinct target score
    other_values: Floats  # sorted; empty once hashed
    other_counts: Ints  # source rows at each of those values, or in each bucket

    @classmethod
    def of(cls, sorted_target_scores: Floats, scores: Floats) -> Self:
        return cls.of_counts(sorted_target_scores, *np.unique(scores, return_counts=True))

    @classmethod
    def of_counts(cls, sorted_target_scores: Floats, values: Floats, counts: Ints) -> Self:
        """Summarise the distinct source scores, in order, and the rows at each."""
        target, values = np.asarray(sorted_target_scores, np.float64), values.astype(np.float64)
        below, up_to = (np.searchsorted(target, values, side) for side in ("left", "right"))
        tied = below < up_to
        distinct = np.unique(target)
        tied_counts = np.zeros(len(distinct), np.int64)
        tied_counts[np.searchsorted(distinct, values[tied])] = counts[tied]
        wins = int(counts @ (below + up_to))
        return cls(int(counts.sum()), wins, tied_counts, *_bounded(values[~tied], counts[~tied]))

    @property
    def is_hashed(self) -> bool:
        return len(self.other_values) < len(self.other_counts)

    def merge(self, other: Self) -> Self:
        values: Floats
        counts: Ints
        if self.is_hashed or other.is_hashed:
            values, counts = np.empty(0), self._buckets() + other._buckets()
        else:
            values, counts = add_up(
                (self.other_values, self.other_counts), (other.other_values, other.other_counts)
            )
            values, counts = _bounded(values, counts)
        return type(self)(
            self.n_source + other.n_source,
            self.twice_wins + other.twice_wins,
            self.tied_counts + other.tied_counts,
            values,
            counts,
        )

    def effect_size(self, sorted_target_scores: Floats) -> float:
        """The chance that a source score exceeds a target score, with ties counting a half."""
        return self.twice_wins / (2 * self.n_source * len(sorted_target_scores))

    def log_p(self, sorted_target_scores: Floats) -> float:
        """The natural log of the p-value, with the tie and continuity corrections."""
        pairs = self.n_source * len(sorted_target_scores)
        n = self.n_source + len(sorted_target_scores)
        target_counts = np.unique(sorted_target_scores, return_counts=True)[1]
        cubes = _sum_of_cubes(target_counts + self.tied_counts) + self._other_cubes()
        if cubes >= n**3:  # every score is the same
            return 0.0
        variance = pairs * (n**3 - cubes) / (12 * n * (n - 1))
        return float(log_ndtr((pairs + 1 - self.twice_wins) / (2 * math.sqrt(variance))))

    def _buckets(self) -> Ints:
        return self.other_counts if self.is_hashed else _hash(self.other_values, self.other_counts)

    def _other_cubes(self) -> int:
        if not self.is_hashed:
            return _sum_of_cubes(self.other_counts)
        # The buckets' third central moment estimates the groups' sum of cubes without bias.
        rows = int(self.other_counts.sum())
        moment = np.sum((self.other_counts - rows / MOST_DISTINCT) ** 3)
        estimate = int(moment / ((1 - 1 / MOST_DISTINCT) * (1 - 2 / MOST_DISTINCT)))
        return min(max(estimate, rows), (rows - MOST_DISTINCT) ** 3 + MOST_DISTINCT)


def add_up(*tallies: tuple[Floats, Ints]) -> tuple[Floats, Ints]:
    """Merge pairs of values and counts into the distinct values in order, and their totals."""
    values, counts = map(np.concatenate, zip(*tallies, strict=True))
    distinct, position = np.unique(values, return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, position, counts)
    return distinct, totals


def _bounded(values: Floats, counts: Ints) -> tuple[Floats, Ints]:
    if len(values) <= MOST_DISTINCT:
        return values, counts
    return np.empty(0), _hash(values, counts)


def _hash(values: Floats, counts: Ints) -> Ints:
    bits = (values + 0.0).view(np.uint64)  # adding 0.0 turns -0.0 into 0.0
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    buckets = np.zeros(MOST_DISTINCT, np.int64)
    np.add.at(buckets, mixed // np.uint64(2**64 // MOST_DISTINCT), counts)
    return buckets


def _sum_of_cubes(counts: Ints) -> int:
    """Sum the cubes in Python's integers: they overflow 64 bits, and nearly cancel with ties."""
    sizes, groups = np.unique(counts, return_counts=True)
    return sum(n * size**3 for size, n in zip(sizes.tolist(), groups.tolist(), strict=True))
