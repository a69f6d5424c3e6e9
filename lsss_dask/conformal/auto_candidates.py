"""What `auto` chooses among: which rows of a source, and how much they weigh together."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.conformal import rules
from lsss_dask.conformal.cut import Cut, Ration, share_out
from lsss_dask.conformal.rules import Evidence
from lsss_dask.sampling import Sample


class Candidate(NamedTuple):
    rows: str  # "none", "typical", "half" or "all"
    weight: float  # of them together, in whole targets; no row outweighs a target row


Plan: TypeAlias = tuple[Candidate, ...]  # one for each source concerned

ALONE = Candidate("none", 0)
POOLED = Candidate("all", math.inf)
TIMID = Candidate("typical", 1 / 16)
CAUTIOUS = Candidate("typical", 1 / 4)
BOLD = Candidate("all", 16)
CANDIDATES = (
    ALONE,
    POOLED,
    *(Candidate("typical", weight) for weight in (1 / 16, 1 / 4, 1)),
    *(Candidate("half", weight) for weight in (1, 4)),
    *(Candidate("all", weight) for weight in (1 / 4, 1, 4, 16)),
)


@dataclass(frozen=True)
class Offer:
    """A source as validation sees it: a sample of its rows, and the counts that they stand for."""

    X: Matrix
    codes: Ints
    counts: Ints  # of the whole source, by (class, bin)
    cells: dict[str, Bools]  # the cells of `counts` in each set of rows
    n_target: int  # the rows in a candidate's "whole target"

    @classmethod
    def of(cls, evidence: Evidence, sample: Sample, n_target: int) -> Self:
        counts, target = evidence.counts, evidence.target_counts
        target_below = np.cumsum(target, axis=1) - target
        cells = {
            "none": np.zeros(counts.shape, bool),
            "typical": 2 * target_below < target.sum(axis=1, keepdims=True),
            "half": rules.half(evidence).weights > 0,
            "all": np.ones(counts.shape, bool),
        }
        known = sample.strata < len(counts)
        return cls(sample.X[known], sample.strata[known], counts, cells, n_target)

    def sizes(self, rows: str) -> Ints:
        """The rows of each class in this set."""
        sizes: Ints = (self.counts * self.cells[rows]).sum(axis=1)
        return sizes

    def total_weight(self, candidate: Candidate) -> float:
        return float(min(candidate.weight * self.n_target, self.sizes(candidate.rows).sum()))

    def row_weight(self, candidate: Candidate) -> float:
        return self.total_weight(candidate) / max(int(self.sizes(candidate.rows).sum()), 1)

    def cut(self, candidate: Candidate, weighted: bool) -> Cut:
        """The candidate on the whole source. Without weights, it keeps that many rows instead."""
        cells, sizes = self.cells[candidate.rows], self.sizes(candidate.rows)
        if weighted:
            return Cut(cells * self.row_weight(candidate))
        quota = share_out(sizes, round(self.total_weight(candidate)))
        return Cut(cells.astype(float), Ration(cells, quota, sizes))

    def places(self, scores: Floats) -> Floats:
        """For each sampled row, the share of its class that comes before it by these scores."""
        order = np.lexsort((scores, self.codes))
        sizes = np.bincount(self.codes)
        ranks = np.empty(len(order))
        ranks[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return ranks / sizes[self.codes]

    def sample_weights(self, candidate: Candidate, places: Floats) -> Floats:
        """The candidate on the sample: the same share of each class, with the same total weight."""
        sizes = self.sizes(candidate.rows)
        kept = places < (sizes / np.maximum(self.sizes("all"), 1))[self.codes]
        stands_for = sizes / np.maximum(np.bincount(self.codes[kept], minlength=len(sizes)), 1)
        weights: Floats = kept * stands_for[self.codes] * self.row_weight(candidate)
        return weights
