"""Equation 3: the divergence between every ordered pair of sources, at stages of the removal.

Each is the divergence of features given the class, averaged over the classes that both sources
have as the first one has them. A piece of work is one block of one source's references,
against all other sources.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, rows_by_value
from lsss_dask.divergence import renyi
from lsss_dask.divergence.references import References
from lsss_dask.divergence.spuriousness import FEWEST_ROWS

_BLOCK_ROWS = 256  # of each class
_ROWS_IN_ALL = 600_000  # over pairs, classes and stages: many sources use fewer rows each


@dataclass(frozen=True)
class Pairs:
    references: References
    order: Ints
    stages: Ints  # how much of `order` has been removed at each
    most_rows: int  # of a stratum
    dimension: float

    @classmethod
    def of(cls, references: References, order: Ints) -> Self:
        n_sources = len(references.sizes)
        n_stages = min(max(round(12 / n_sources**0.5), 2), 9)
        stages = np.unique(np.linspace(0, len(order), n_stages).round().astype(int))
        affordable = _ROWS_IN_ALL // (len(references.members) * (n_sources - 1) * len(stages))
        most_rows = min(max(affordable, 32), int(references.ranks.max()) + 1)
        dimension = renyi.intrinsic_dimension(references.points)
        return cls(references, order, stages, most_rows, dimension)

    def measure(self, share: int, n_shares: int) -> Floats:
        """Every `n_shares`-th piece's sums, by (piece, other source, summands or weight, stage)."""
        pieces = itertools.product(*map(range, self._shape))
        sums = [self._piece(*piece) for piece in itertools.islice(pieces, share, None, n_shares)]
        return np.reshape(sums, (-1, self._shape[1], 2, len(self.stages)))

    def matrices(self, shares: Sequence[Floats]) -> Floats:
        """D(row || column) by (stage, source, source); NaN where two sources share no class."""
        sums = np.empty((sum(map(len, shares)), self._shape[1], 2, len(self.stages)))
        for share, part in enumerate(shares):
            sums[share :: len(shares)] = part
        total, weight = (
            sums.reshape(*self._shape, *sums.shape[1:]).sum(axis=0).transpose(2, 3, 0, 1)
        )
        with np.errstate(invalid="ignore"):
            matrices = np.maximum(
                renyi.from_mean_summand(total / weight), 0
            )  # it cannot be negative
        return np.where(np.eye(len(self.references.sizes), dtype=bool), 0.0, matrices)

    def share_removed(self) -> Floats:
        """Return the share of the finally removed rows that has gone by each stage."""
        removed = np.cumsum([0.0, *self.references.weights[self.order]])
        shares: Floats = removed[self.stages] / max(removed[-1], 1)
        return shares

    @property
    def _shape(self) -> tuple[int, int]:
        return -(-self.most_rows // _BLOCK_ROWS), len(self.references.sizes)

    @cached_property
    def _left(self) -> dict[tuple[int, int], Ints]:
        """By (stratum, stage), the references that have not been removed yet."""
        place = np.full(len(self.references.strata), len(self.order))
        place[self.order] = np.arange(len(self.order))
        return {
            (stratum, stage): rows[place[rows] >= n_removed]
            for stratum, rows in self.references.members.items()
            for stage, n_removed in enumerate(self.stages)
        }

    def _piece(self, block: int, first: int) -> Floats:
        references, span = self.references, slice(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
        sums, enough = (
            np.zeros((self._shape[1], 2, len(self.stages))),
            references.sizes >= FEWEST_ROWS,
        )
        labels = np.flatnonzero(enough[first]).tolist()
        for label, stage in itertools.product(labels, range(len(self.stages))):
            others = np.setdiff1d(np.flatnonzero(enough[:, label]), first)
            ours, *theirs = (
                self._left[source * references.n_classes + label, stage]
                for source in (first, *others.tolist())
            )
            # Equal sizes cancel much of the bias.
            sizes = np.minimum([*map(len, theirs)], min(len(ours), self.most_rows)).astype(int)
            for n, places in rows_by_value(sizes).items():
                if n >= FEWEST_ROWS and n > span.start:
                    samples = [references.points[theirs[place][:n]] for place in places]
                    own = references.points[ours[:n]]
                    terms = renyi.summands_of_each(own, samples, self.dimension, span)
                    weight = references.weights[ours[0]] * len(ours) / n
                    sums[others[places], 0, stage] += weight * terms.sum(axis=1)
                    sums[others[places], 1, stage] += weight * terms.shape[1]
        return sums
