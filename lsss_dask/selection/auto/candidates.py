"""What `auto` chooses among: which rows of a source, and how much they weigh together."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, Matrix, earlier_alike
from lsss_dask.conformal import rules
from lsss_dask.conformal.cut import Cut, Quota
from lsss_dask.conformal.rules import Evidence
from lsss_dask.data.sampling import Sample


class Candidate(NamedTuple):
    rows: str  # "none", "typical", "half" or "all"
    weight: float  # of them together, in whole targets; no row outweighs a target row


Mixture: TypeAlias = tuple[Candidate, ...]  # one for each source concerned

ALONE = Candidate("none", 0)
POOLED = Candidate("all", math.inf)
CAUTIOUS = Candidate("typical", 1 / 16)
EVEN = Candidate("all", 1)
CANDIDATES = (
    ALONE,
    POOLED,
    CAUTIOUS,
    *(Candidate(rows, weight) for rows in ("half", "all") for weight in (1 / 4, 1, 4)),
)


@dataclass(frozen=True)
class SourceSample:
    """A source as validation sees it: a sample of its rows, and the counts that they stand for."""

    X: Matrix
    codes: Ints
    counts: Ints  # of the whole source, by (class, bin)
    cells: dict[str, Bools]  # the cells of `counts` in each set of rows
    whole_target: Floats  # by class: what a candidate of weight 1 adds

    @classmethod
    def of(cls, evidence: Evidence, sample: Sample, whole_target: Floats) -> Self:
        counts, target = evidence.counts, evidence.target_counts
        target_below = np.cumsum(target, axis=1) - target
        cells = {
            "none": np.zeros(counts.shape, bool),
            "typical": 2 * target_below < target.sum(axis=1, keepdims=True),
            "half": rules.half(evidence).weights > 0,
            "all": np.ones(counts.shape, bool),
        }
        known = sample.strata < len(counts)
        return cls(sample.X[known], sample.strata[known], counts, cells, whole_target)

    def sizes(self, rows: str) -> Ints:
        """The rows of each class in this set."""
        sizes: Ints = (self.counts * self.cells[rows]).sum(axis=1)
        return sizes

    def class_totals(self, candidate: Candidate) -> Floats:
        """The weight that each class gets in all."""
        totals: Floats = np.minimum(
            candidate.weight * self.whole_target, self.sizes(candidate.rows)
        )
        return totals

    def row_weights(self, candidate: Candidate) -> Floats:
        """The weight of a kept row of each class."""
        weights: Floats = self.class_totals(candidate) / np.maximum(self.sizes(candidate.rows), 1)
        return weights

    def cut(self, candidate: Candidate, weighted: bool) -> Cut:
        """The candidate on the whole source. Without weights, it keeps that many rows instead."""
        cells = self.cells[candidate.rows]
        if weighted:
            return Cut(cells * self.row_weights(candidate)[:, None])
        quota = whole_numbers(self.class_totals(candidate))
        return Cut(cells.astype(float), Quota(cells, quota, self.sizes(candidate.rows)))

    def places(self, scores: Floats) -> Floats:
        """For each sampled row, the share of its class that comes before it by these scores."""
        order, ranks = np.argsort(scores, kind="stable"), np.empty(len(scores))
        ranks[order] = earlier_alike(self.codes[order])
        return ranks / np.bincount(self.codes)[self.codes]

    def sample_weights(self, candidate: Candidate, places: Floats) -> Floats:
        """The candidate on the sample: the same share of each class, with the same total weight."""
        sizes = self.sizes(candidate.rows)
        kept = places < (sizes / np.maximum(self.sizes("all"), 1))[self.codes]
        sampled = np.bincount(self.codes[kept], minlength=len(sizes))
        weights: Floats = kept * (self.class_totals(candidate) / np.maximum(sampled, 1))[self.codes]
        return weights


def whole_numbers(amounts: Floats) -> Ints:
    """Each amount rounded up or down, so that every running total is rounded to the nearest."""
    # Not quite a half: sums of equal amounts often fall on it, where rounding errors would decide.
    totals: Ints = np.floor(np.cumsum(amounts) + 0.499).astype(np.int64)
    return np.diff(totals, prepend=0)
