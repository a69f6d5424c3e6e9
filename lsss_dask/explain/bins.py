"""Every column as a few bins, so that one piece of arithmetic serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.explain.terms import FEWEST_QUOTED, LABEL, Terms, number, rounded_within

N_ORDINARY = 20
SPECIAL = N_ORDINARY  # a number such as -999 that lies apart, or else the rarer categories
MISSING = N_ORDINARY + 1
N_BINS = N_ORDINARY + 2
NINES = frozenset(s * (10.0**k - 1) for k in range(1, 10) for s in (1, -1)) | {-999.9, -99.9, 999.9}
CODES = NINES | {0.0, -1.0}  # what people write for "not known"

_EYE = np.eye(N_BINS, dtype=bool)
_UP_TO = np.tri(N_BINS, dtype=bool)[: N_ORDINARY - 1]
#: Sets of bins: each alone, then those up to each edge, then those above it.
REGIONS = np.vstack([_EYE, _UP_TO, ~_UP_TO & (np.arange(N_BINS) < N_ORDINARY)])
FIRST_ABOVE = N_BINS + len(_UP_TO)


@dataclass(frozen=True, eq=False)
class Binning:
    """How one column is binned."""

    column: int
    categorical: bool
    marks: Floats  # the upper edges of all bins but the last, or else each bin's category
    special: float = np.nan

    def bins(self, values: Floats) -> Ints:
        found = np.searchsorted(self.marks, values)
        if self.categorical:
            found[np.append(self.marks, np.nan)[found] != values] = SPECIAL
        else:
            found[values == self.special] = SPECIAL
        found[np.isnan(values)] = MISSING
        return found

    def condition(self, region: int, terms: Terms, n_rows: float) -> str | None:
        """A region of `n_rows` rows in words, unless that would quote a rare value."""
        if region == MISSING:
            return "is missing"
        if self.categorical:
            if region >= len(self.marks):
                return None
            category = terms.category(self.column, int(self.marks[region]), n_rows)
            return category and f"is {category}"
        if region == SPECIAL:
            return f"is {number(self.special)}" if n_rows >= FEWEST_QUOTED else None
        held = np.flatnonzero(REGIONS[region])
        low, high = held[0] - 1, held[-1]
        limits = [f"above {number(self.marks[low])}"] if 0 <= low < len(self.marks) else []
        limits += [f"at most {number(self.marks[high])}"] if high < len(self.marks) else []
        return f"is {' and '.join(limits)}" if limits else "has a value"


@dataclass(frozen=True, eq=False)
class Binned:
    """Some rows, with the label as the last column if there is one."""

    binnings: Sequence[Binning]
    values: Floats  # rows x columns
    cells: Ints  # the same: N_BINS * column + bin
    subjects: Ints | None

    @classmethod
    def of(cls, rows: Rows, columns: Ints, terms: Terms) -> "Binned":
        X = rows.X if len(columns) == rows.X.shape[1] else rows.X[:, columns]
        parts = [X.toarray() if sp.issparse(X) else X, *([] if rows.y is None else [rows.y])]
        values = np.asfortranarray(np.column_stack(parts), np.float64)
        for place in np.flatnonzero(np.isin(columns, list(terms.schema.offsets))).tolist():
            values[:, place] += terms.schema.offsets[columns[place]]
        ordered = np.sort(values[:: 1 + len(values) // 10_000], axis=0)
        binnings, cells = [], np.empty(values.shape, np.intp)
        for place, column in enumerate([*columns.tolist(), LABEL][: values.shape[1]]):
            present = ordered[: np.searchsorted(ordered[:, place], np.nan), place]
            choose = _commonest if terms.categories(column) else _quantiles
            binnings.append(choose(column, present))
            cells[:, place] = N_BINS * place + binnings[-1].bins(values[:, place])
        subjects = rows.extra.get("subject")
        return cls(binnings, values, cells, None if subjects is None else numbered(subjects))

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> "Binned":
        subjects = None if self.subjects is None else self.subjects[rows]
        return replace(self, values=self.values[rows], cells=self.cells[rows], subjects=subjects)

    @property
    def labelled(self) -> bool:
        return self.binnings[-1].column == LABEL

    def bins(self, place: int) -> Ints:
        return self.cells[:, place] % N_BINS

    def within(self, place: int, region: int) -> Bools:
        inside: Bools = REGIONS[region][self.bins(place)]
        return inside

    def sums(self, values: Floats | None = None) -> Floats:
        """Columns x bins: the sum of a value that each row has, or else the number of rows."""
        width = self.cells.shape[1]
        weights = None if values is None else np.repeat(values, width)
        sums = np.bincount(self.cells.ravel(), weights, width * N_BINS)
        return sums.reshape(width, N_BINS).astype(np.float64)

    @cached_property
    def counts(self) -> Floats:
        return self.sums()

    @cached_property
    def meaningful(self) -> Bools:
        """Columns x regions: categories have no order, so only single ones make a region."""
        ordered = np.array([not each.categorical for each in self.binnings])
        return np.asarray(ordered[:, None] | (np.arange(len(REGIONS)) < N_BINS))


Sides: TypeAlias = tuple[Binned, Binned]  # the reference and the source


def in_regions(sums: Floats) -> Floats:
    """Sums over bins, in the last axis, as sums over regions."""
    return sums @ _MEMBERS


def opposite(region: int) -> int | None:
    """The region on the other side of the same edge."""
    if region < N_BINS:
        return None
    return region + len(_UP_TO) if region < FIRST_ABOVE else region - len(_UP_TO)


_MEMBERS = REGIONS.T.astype(np.float64)


def numbered(subjects: Any) -> Ints:
    subjects = np.asarray(subjects)
    comparable = subjects.astype(str) if subjects.dtype == object else subjects
    return np.unique(comparable, return_inverse=True)[1]


def thinned(n_rows: int, most: int) -> Ints:
    """At most so many row numbers, the same every time and in step with no pattern in the rows."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def runs(ordered: Floats) -> tuple[Floats, Ints]:
    """The distinct values of a sorted array, and how often each occurs."""
    bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    bounds = bounds[: len(ordered) + 1]
    return ordered[bounds[:-1]], bounds[1:] - bounds[:-1]


def round_edges(ordered: Floats, n_bins: int) -> Floats:
    """Round numbers that cut sorted values into about equal parts, or between all if few differ."""
    distinct, counts = runs(ordered)
    if len(distinct) <= n_bins:
        chosen = np.arange(len(distinct) - 1)
    else:
        wanted = np.arange(1, n_bins) * len(ordered) / n_bins
        chosen = np.unique(np.searchsorted(np.cumsum(counts), wanted).clip(max=len(distinct) - 2))
    # An edge may move up among a few rows, which also keeps it from being one row's value.
    ends = np.cumsum(counts)[chosen]
    highs = ordered[np.minimum(ends + len(ordered) // (4 * n_bins), len(ordered) - 1)]
    return np.unique([*map(_roundest, distinct[chosen].tolist(), highs.tolist())])


def _roundest(low: float, high: float) -> float:
    """From `low`, and short of `high`."""
    room = (high - low) / 2
    return 0.0 if low <= 0 < high else rounded_within(low + 0.999 * room, 0.9995 * room)


def _quantiles(column: int, ordered: Floats) -> Binning:
    special = _code_apart(ordered)
    return Binning(column, False, round_edges(ordered[ordered != special], N_ORDINARY), special)


def _code_apart(ordered: Floats) -> float:
    """The least or greatest value, if it is a usual code and far from all the others."""
    for end in (0, -1) if len(ordered) else ():
        if ordered[end] in CODES and len(rest := ordered[ordered != ordered[end]]):
            spread = rest[3 * len(rest) // 4] - rest[len(rest) // 4]
            if 0 < spread < abs(rest[end] - ordered[end]):
                return float(ordered[end])
    return np.nan


def _commonest(column: int, ordered: Floats) -> Binning:
    codes, counts = runs(ordered)
    return Binning(column, True, np.sort(codes[np.argsort(-counts, kind="stable")[:N_ORDINARY]]))
