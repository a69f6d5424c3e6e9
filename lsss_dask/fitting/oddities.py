"""What is worth a note in new rows: values far from those in training, and other sites' rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Ints, Label, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.data.spelling import folded
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.labels import Coded

_ROWS_LOOKED_AT, _MOST_NAMED = 50_000, 5
_MANY_FAR, _MOST_OUTSIDE, _FEWEST_OUTSIDE = 0.01, 0.5, 10


@dataclass(frozen=True)
class Oddities:
    """Counts of odd values and of other sites' rows, which add up over blocks."""

    n_elsewhere: int  # of all rows, those of another site
    n_looked_at: int
    counts: Ints  # of those, by (outside the range, far outside, or missing) and feature

    def __add__(self, other: Self) -> Self:
        n_elsewhere, counts = self.n_elsewhere + other.n_elsewhere, self.counts + other.counts
        return type(self)(n_elsewhere, self.n_looked_at + other.n_looked_at, counts)


@dataclass(frozen=True)
class OddityCounter:
    encoder: Encoder
    ranges: Ranges | None
    target_group: Label | None

    @staticmethod
    def looked_at(rows: Rows, n_rows: int) -> Matrix:
        """Return the features of the same few of a data set's `n_rows`, however it is split."""
        step = n_rows // _ROWS_LOOKED_AT + 1
        return rows.X[-rows.start % step :: step]

    def count(self, rows: Rows, n_rows: int) -> Oddities:
        n_elsewhere = 0
        if self.target_group is not None and rows.groups is not None:
            groups, own = Coded.of(rows.groups, "the new data"), folded(self.target_group)
            others = [group is not None and folded(group) != own for group in groups.values]
            n_elsewhere = int(np.array(others)[groups.places].sum())
        if self.ranges is None:
            return Oddities(n_elsewhere, 0, np.zeros((3, 0), np.intp))
        X = self.looked_at(rows, n_rows)
        return Oddities(n_elsewhere, len(X), self.ranges.count(X))

    def notes(self, found: Oddities) -> Iterator[str]:
        if found.n_elsewhere:
            yield (
                f"The model is for the site {self.target_group!r}, but column "
                f"{self.encoder.roles.get('group', 'group')!r} names another in "
                f"{found.n_elsewhere:,} of the new rows. To serve every site, fit with no target."
            )
        if found.counts.any():
            worst = {name: (share, what) for share, name, what in sorted(self._problems(found))}
            for name in sorted(worst, key=worst.__getitem__, reverse=True)[:_MOST_NAMED]:
                share, problem = worst[name]
                yield (
                    f"In {share:.0%} of the new rows, column {name!r} has {problem}. "
                    "Check its units and spelling; predictions for those rows may be poor."
                )

    def _problems(self, found: Oddities) -> Iterator[tuple[float, str, str]]:
        shares = found.counts / found.n_looked_at
        mostly = (found.counts >= _FEWEST_OUTSIDE) & (shares > _MOST_OUTSIDE)
        schema = self.encoder.schema
        for j in np.flatnonzero(mostly[0] | (shares[1] > _MANY_FAR) | mostly[2]).tolist():
            name, is_derived = schema.column_of(j), j in schema.derived
            if mostly[2, j]:
                known = " that the model can read or has learnt from" * is_derived
                yield shares[2, j], name, f"no value{known}, unlike the target"
            elif not is_derived:  # features of dates always leave the training range
                what = "categories other than" if j in schema.categories else "values far outside"
                share = shares[0 if mostly[0, j] else 1, j]
                yield share, name, f"{what} those that the model learnt from"
