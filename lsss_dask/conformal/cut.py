"""A decision about a whole source, small enough to send to every block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.compiled import kernel
from lsss_dask.conformal.summary import Bins, ScoredRow, bin_of


@dataclass(frozen=True)
class Quota:
    """Cells of a cut that cannot keep all their rows.

    Take a class's rows in these cells in row order. `count` of the first `span` are kept,
    evenly spaced; so a span equal to the count breaks ties by row index.
    """

    cells: Bools  # by (class, bin)
    count: Ints  # by class
    span: Ints  # by class


@dataclass(frozen=True)
class Cut:
    weights: Floats  # by (class, bin), for the target's classes; 0 drops the row
    quota: Quota | None = None
    extra: ScoredRow | None = None  # Definition 4's one row past the threshold
    extra_weight: float = 1.0

    def kept(self, counts: Ints, bins: Bins) -> Ints:
        """The rows kept, by (class, bin), of a source with these `counts`."""
        kept: Ints = counts * (self.weights > 0)
        if self.quota:
            for code, cells in enumerate(self.quota.cells):
                kept[code, cells] = share_out(kept[code, cells], int(self.quota.count[code]))
        if self.extra:
            kept[self.extra.code, bin_of(self.extra.score, bins)] += 1
        return kept

    def under_quota(self, counts: Ints) -> Ints:
        """The rows of each class that fall under the quota; `counts` may be stacked."""
        cells = self.quota.cells if self.quota else False
        total: Ints = (counts * cells).sum(axis=-1)
        return total

    def weigh(self, scores: Floats, codes: Ints, bins: Bins) -> NDArray[np.float32]:
        """The weights of all of a source's rows, but for `extra`."""
        return weigh([self], scores, codes, bins)


def weigh(
    cuts: Sequence[Cut], scores: Floats, cells: Ints, bins: Bins, earlier: Ints | None = None
) -> NDArray[np.float32]:
    """The weights of a run of rows from several sources, but for each cut's `extra`.

    `cells` count through the cuts' classes, each followed by one for those that the target lacks.
    `earlier` has the rows under a quota before this run, by (cut, class).
    """
    shape = (len(cuts), len(cuts[0].weights) + 1)
    table, under_quota = np.zeros((*shape, bins.size)), np.zeros((*shape, bins.size), bool)
    count, span, before = np.zeros((3, *shape), np.int64)
    before[:, :-1] = 0 if earlier is None else earlier
    for place, cut in enumerate(cuts):
        table[place, :-1] = cut.weights
        if quota := cut.quota:
            under_quota[place, :-1] = quota.cells
            count[place, :-1], span[place, :-1] = quota.count, quota.span
    # In Python's integers, since the product can pass 2**63.
    credit = before.astype(object) * count % np.maximum(span, 1)
    state = np.array([count, span, span - before, credit], np.int64).reshape(4, -1)
    weights = np.where(table > 0, np.maximum(table, 1e-30), 0).astype(np.float32)
    by_cell = (-1, bins.size)
    return _weigh(
        scores, cells, bins, weights.reshape(by_cell), under_quota.reshape(by_cell), state
    )


@kernel
def _weigh(
    scores: Floats, cells: Ints, bins: Bins, table: Floats, under_quota: Bools, state: Ints
) -> NDArray[np.float32]:
    count, span, left, credit = state[0], state[1], state[2], state[3]
    weights = np.zeros(len(scores), np.float32)
    for row in range(len(scores)):
        cell, level = np.uint16(cells[row]), bin_of(scores[row], bins)
        if under_quota[cell, level]:
            left[cell] -= 1
            credit[cell] += count[cell]
            if left[cell] < 0 or credit[cell] < span[cell]:
                continue
            credit[cell] -= span[cell]
        weights[row] = table[cell, level]
    return weights


def share_out(sizes: Ints, total: int) -> Ints:
    """Whole shares of `total`, in proportion to `sizes` and none above its size."""
    running = np.cumsum(sizes).astype(object) * total // max(int(sizes.sum()), 1)
    shares: Ints = np.diff(running.astype(np.int64), prepend=0)
    return shares


def prefix(counts: Ints, sizes: Ints) -> Cut:
    """Keep the `sizes[class]` best rows of each class."""
    before = np.cumsum(counts, axis=1) - counts
    reached = before < sizes[:, None]
    last = reached & (before + counts > sizes[:, None])
    quota = ((sizes[:, None] - before) * last).sum(axis=1)
    return Cut(reached.astype(np.float64), Quota(last, quota, quota))
