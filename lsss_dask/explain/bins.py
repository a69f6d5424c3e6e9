"""Every column as a few bins, so that one piece of arithmetic serves them all.

A region is a set of bins: one alone, those up to an edge, or those above it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, to_dense
from lsss_dask.data.rows import Rows
from lsss_dask.explain.terms import FEWEST_QUOTED, LABEL, Terms, number

#: The first bins. OTHER holds a number such as -999 that lies apart, or the rarer categories.
MISSING, OTHER, FIRST_ORDINARY = 0, 1, 2
#: What people write for "not known".
MISSING_CODES = frozenset(
    {sign * (10.0**digits - 1) for digits in range(1, 10) for sign in (1, -1)}
    | {0.0, -1.0, -999.9, -99.9, 999.9}
)


@dataclass(frozen=True, eq=False)
class Binning:
    """How one column is binned."""

    column: int
    categorical: bool
    edges: Floats  # the upper edges of the ordinary bins but the last, or else each one's category
    outlying_code: float = np.nan

    def bins(self, values: Floats) -> Ints:
        places = np.searchsorted(self.edges, values)
        if self.categorical:
            other = np.append(self.edges, np.nan)[places] != values
        else:
            other = values == self.outlying_code
        return np.where(np.isnan(values), MISSING, np.where(other, OTHER, FIRST_ORDINARY + places))

    def condition(self, bins: Ints, terms: Terms, n_rows: float) -> str | None:
        """Describe adjacent bins of `n_rows` rows, or return None if that quotes a rare value."""
        if bins[0] == MISSING:
            return "missing"
        if bins[0] == OTHER:
            quotable = not self.categorical and n_rows >= FEWEST_QUOTED
            return number(self.outlying_code) if quotable else None
        low, high = bins[[0, -1]] - FIRST_ORDINARY
        if self.categorical:
            return terms.category(self.column, int(self.edges[low]), n_rows)
        above, up_to = (
            ("after", "up to") if terms.part(self.column) == "date" else ("above", "at most")
        )
        limits = [f"{above} {terms.value(self.column, edge)}" for edge in self.edges[:low][-1:]]
        limits += [f"{up_to} {terms.value(self.column, edge)}" for edge in self.edges[high:][:1]]
        return " and ".join(limits) or "present"


@dataclass(frozen=True, eq=False)
class Binned:
    """Some rows, with the label as the last column if there is one."""

    binnings: Sequence[Binning]
    n_bins: int
    values: Floats  # rows x columns
    cells: Ints  # rows x columns: n_bins * column + bin
    subjects: Ints | None

    @classmethod
    def of(cls, rows: Rows, columns: Ints, terms: Terms, n_ordinary: int) -> "Binned":
        X = rows.X[:, columns]
        parts = [to_dense(X), *([] if rows.y is None else [rows.y])]
        values = np.asfortranarray(np.column_stack(parts), np.float64)
        n_bins = FIRST_ORDINARY + n_ordinary
        binnings, cells = [], np.empty(values.shape, np.intp)
        for place, column in enumerate([*columns.tolist(), LABEL][: values.shape[1]]):
            values[:, place] += terms.schema.offsets.get(column, 0)
            binning = _by_category if terms.categories(column) else _by_quantile
            binnings.append(binning(column, sorted_present(values[:, place]), n_ordinary))
            cells[:, place] = n_bins * place + binnings[-1].bins(values[:, place])
        return cls(binnings, n_bins, values, cells, rows.extra.get("subject"))

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> "Binned":
        subjects = None if self.subjects is None else self.subjects[rows]
        return replace(self, values=self.values[rows], cells=self.cells[rows], subjects=subjects)

    @property
    def labelled(self) -> bool:
        return self.binnings[-1].column == LABEL

    @property
    def regions(self) -> Bools:
        """Regions x bins: which bins each region holds."""
        return _regions(self.n_bins)

    @cached_property
    def valid_regions(self) -> Bools:
        """Columns x regions: which are valid. Categories have no order, so only single ones are."""
        ordered = np.array([not each.categorical for each in self.binnings])
        return np.asarray(ordered[:, None] | (np.arange(len(self.regions)) < self.n_bins))

    def bins(self, place: int) -> Ints:
        return self.cells[:, place] % self.n_bins

    def within(self, place: int, region: int) -> Bools:
        return np.asarray(self.regions[region][self.bins(place)])

    def condition(self, place: int, region: int, terms: Terms, n_rows: float) -> str | None:
        return self.binnings[place].condition(np.flatnonzero(self.regions[region]), terms, n_rows)

    def sums(self, values: Floats | None = None) -> Floats:
        """Columns x bins: the sum of a value that each row has, or else the number of rows."""
        width = len(self.binnings)
        weights = None if values is None else np.repeat(values, width)
        sums = np.bincount(self.cells.ravel(), weights, width * self.n_bins)
        return sums.reshape(width, self.n_bins).astype(np.float64)

    @cached_property
    def counts(self) -> Floats:
        return self.sums()

    def in_regions(self, sums: Floats) -> Floats:
        """Sums over bins, in the last axis, as sums over regions."""
        return sums @ self.regions.T.astype(np.float64)


Sides: TypeAlias = tuple[Binned, Binned]  # the reference and the source


def sorted_present(values: Floats) -> Floats:
    return np.sort(values[np.isfinite(values)])


@cache
def _regions(n_bins: int) -> Bools:
    bins = np.arange(n_bins)
    edges = np.arange(FIRST_ORDINARY, n_bins - 1)[:, None]
    return np.vstack(
        [bins == bins[:, None], (bins >= FIRST_ORDINARY) & (bins <= edges), bins > edges]
    )


def _by_category(column: int, ordered: Floats, n_bins: int) -> Binning:
    codes, counts = np.unique(ordered, return_counts=True)
    return Binning(column, True, np.sort(codes[np.argsort(-counts, kind="stable")[:n_bins]]))


def _by_quantile(column: int, ordered: Floats, n_bins: int) -> Binning:
    """Bins of about equal counts between round numbers, or one for each value if few differ."""
    code = _outlying_code(ordered)
    ordered = ordered[ordered != code]
    ends = np.flatnonzero(np.diff(ordered)) + 1
    if len(ends) >= n_bins:
        wanted = np.arange(1, n_bins) * len(ordered) / n_bins
        ends = ends[np.searchsorted(ends, wanted).clip(max=len(ends) - 1)]
    # An edge may move up among a few rows, which also keeps it from being one row's value.
    limits = ordered[np.minimum(ends + len(ordered) // (4 * n_bins), len(ordered) - 1)]
    return Binning(column, False, np.unique(_roundest(ordered[ends - 1], limits)), code)


def _roundest(lows: Floats, highs: Floats) -> Floats:
    """For each range, a number with few digits that is at least its low end and below its high."""
    steps = 10.0 ** (np.floor(np.log10(highs - lows)) + np.arange(3, -1, -1)[:, None])
    multiples = np.maximum(np.ceil(lows / steps) * steps, lows)
    return np.asarray(multiples[(multiples < highs).argmax(0), np.arange(len(lows))])


def _outlying_code(ordered: Floats) -> float:
    """The least or greatest value, if it is a usual code and far from all the others; or NaN."""
    for end in (0, -1) if len(ordered) else ():
        if ordered[end] in MISSING_CODES and len(rest := ordered[ordered != ordered[end]]):
            spread = rest[3 * len(rest) // 4] - rest[len(rest) // 4]
            if 0 < spread < abs(rest[end] - ordered[end]):
                return float(ordered[end])
    return np.nan
