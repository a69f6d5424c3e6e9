"""An exact removal order and exact limits over any number of rows, without sorting the rows.

The references, in their order of removal and then by falling spuriousness, are ranked. Every
other row takes the rank at its own spuriousness. Rows go by rank, then stratum, then position, so
counting each block's rows by (rank, stratum) is enough to give every row its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, counts_up_to, earlier_alike
from lsss_dask.divergence.greedy import Limits, Removal

STAYS = -1  # the slot of a row that may not be removed, and the place of one that is not


@dataclass(frozen=True)
class RemovalOrder:
    levels: Floats  # never rising
    ranks: Ints  # of the references

    @classmethod
    def of(cls, removal: Removal) -> Self:
        kept = np.flatnonzero(removal.kept)
        kept = kept[np.argsort(-removal.spuriousness[kept], kind="stable")]
        order = np.concatenate([removal.order, kept])
        return cls(np.minimum.accumulate(removal.spuriousness[order]), np.argsort(order))

    def ranks_at(self, spuriousness: Floats) -> Ints:
        return np.searchsorted(-self.levels, -spuriousness)


@dataclass(frozen=True)
class SlotCounts:
    """How many rows of a block have each slot, which is rank * n_strata + stratum."""

    slots: Ints
    counts: Ints

    @classmethod
    def of(cls, slots: Ints) -> Self:
        return cls(*np.unique(slots[slots != STAYS], return_counts=True))


@dataclass(frozen=True)
class BlockRemovals:
    """For each slot of a block's tally: how many of its rows go, and the place of the first."""

    counts: Ints
    firsts: Ints

    def places(self, slots: Ints) -> Ints:
        """Each row's place in the removal order, or STAYS."""
        places, rows = np.full(len(slots), STAYS, np.int64), np.flatnonzero(slots != STAYS)
        entry = np.unique(slots[rows], return_inverse=True)[1]
        earlier = earlier_alike(entry)
        places[rows] = np.where(earlier < self.counts[entry], self.firsts[entry] + earlier, STAYS)
        return places


def count_removals(
    tallies: Sequence[SlotCounts], limits: Limits, sizes: Ints
) -> tuple[list[BlockRemovals], Ints]:
    """Each block's removals, and the rows removed by (source, class)."""
    slots = np.concatenate([tally.slots for tally in tallies])
    order = np.argsort(slots, kind="stable")
    strata = slots[order] % sizes.size
    counts = np.concatenate([tally.counts for tally in tallies])[order]
    sources = strata // sizes.shape[1]
    for source, quota in enumerate(limits.quotas):
        counts[sources == source] = counts_up_to(counts[sources == source], quota)
    if limits.count is not None:
        counts = counts_up_to(counts, limits.count)
    removed = np.bincount(strata, counts, sizes.size).astype(np.int64).reshape(sizes.shape)
    by_block = np.empty((2, len(slots)), np.int64)
    by_block[:, order] = counts, np.cumsum(counts) - counts
    ends = np.cumsum([len(tally.slots) for tally in tallies[:-1]], dtype=np.intp)
    return [BlockRemovals(*part) for part in np.split(by_block, ends, axis=1)], removed
