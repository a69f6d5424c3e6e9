"""A bounded random sample of a job's rows, the same however they are split among tasks.

Each row has a random key. The sample is the rows whose key is in the lowest `share`, and the
lowest keys of each cell, which is one stratum of one source. So rare cells are present, and each
cell's rows are a uniform draw from it. Cells are found as the rows are read.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints, Label, earlier_alike
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import MOST_SOURCES, SourceInput, places_in, require_few
from lsss_dask.errors import InputError
from lsss_dask.labels import in_order
from lsss_dask.seeding import row_keys

MOST_CELLS = 20_000
STRIPE_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Sample:
    #: In the order of their keys, so the first few of any cell are random too. They have the extra
    #: columns "key", "row" (counted through the inputs), "source" and "stratum".
    rows: Rows
    sources: tuple[Label, ...]
    strata: tuple[Label, ...]
    sizes: Ints  # all rows seen, by (source, stratum)

    @property
    def cells(self) -> Ints:
        cells: Ints = self.rows.extra["source"] * len(self.strata) + self.rows.extra["stratum"]
        return cells

    @property
    def stand_for(self) -> Floats:
        """How many of the rows seen each sampled row stands for."""
        return self.sizes.ravel()[self.cells] / np.bincount(self.cells)[self.cells]


@dataclass(frozen=True, kw_only=True)
class Sampler:
    seed: int
    purpose: str
    share: float = 0.0
    floor: int = 0  # rows of each cell, where it has that many
    #: Floors shrink, down to `least_floor`, to add up to this. Cells only grow in number as
    #: samples merge, so no row that is wanted in the end has been let go.
    budget: int = 1 << 62
    least_floor: int = 0
    known_cells: int = 1  # there are at least this many, which keeps single blocks' samples small
    most_sources: int = MOST_SOURCES
    most_cells: int = MOST_CELLS
    #: To spare reading all of a huge input, look at only about this many stripes of its rows.
    stripes: int | None = None
    #: By each input's name, more stripes, for rows that those would miss. A stripe could miss a
    #: whole group, so all of a grouped input is looked at unless it is listed here.
    extra_stripes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    unwanted: int | None = None  # a stratum whose rows are neither sampled nor counted

    def spans(self, data: Dataset, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The parts of a row range to look at: one random stripe from each run of them."""
        stride = self._stride(data)
        if stride == 1:
            yield start, stop
            return
        first, last = start // (stride * STRIPE_ROWS), math.ceil(stop / (stride * STRIPE_ROWS))
        keys = enumerate(row_keys(first, last, self.seed, "stripes").tolist(), first)
        stripes = {run * stride + key % stride for run, key in keys}
        for stripe in sorted(stripes.union(self.extra_stripes.get(data.name, ()))):
            begin = stripe * STRIPE_ROWS
            if max(begin, start) < min(begin + STRIPE_ROWS, stop):
                yield max(begin, start), min(begin + STRIPE_ROWS, stop)

    def seen_of(self, data: Dataset, rows: Rows) -> Iterator[Rows]:
        """The parts to look at of consecutive rows that were read from `data`."""
        for start, stop in self.spans(data, rows.start, rows.stop):
            yield rows[start - rows.start : stop - rows.start]

    def rows_seen(self, data: Dataset) -> int:
        extra = STRIPE_ROWS * len(self.extra_stripes.get(data.name, ()))
        return min(data.n_rows // self._stride(data) + extra, data.n_rows)

    def _stride(self, data: Dataset) -> int:
        if self.stripes is None or (data.schema.grouped and data.name not in self.extra_stripes):
            return 1
        return max(data.n_rows // (self.stripes * STRIPE_ROWS), 1)

    def take(self, source: SourceInput, rows: Rows, strata: Sequence[Label]) -> Sample:
        """Sample from consecutive rows, whose extra column "stratum" indexes `strata`."""
        sources, source_of = source.sources_of(rows)
        cells = source_of * len(strata) + rows.extra["stratum"]
        sizes = np.bincount(cells, minlength=len(sources) * len(strata)).reshape(len(sources), -1)
        first = source.offset + rows.start
        keys = row_keys(first, first + len(rows), self.seed, self.purpose)
        at = self._chosen(keys, cells, sizes)
        if self.unwanted is not None:
            at, sizes[:, self.unwanted] = at[rows.extra["stratum"][at] != self.unwanted], 0
        taken = rows.assign(group=None)[at].assign(
            key=keys[at], row=first + at, source=source_of[at]
        )
        return Sample(taken, sources, tuple(strata), sizes)

    def merge(self, samples: Sequence[Sample | None]) -> Sample:
        parts = [sample for sample in samples if sample]
        if len(parts) == 1:
            return parts[0]
        sources = in_order([source for part in parts for source in part.sources])
        strata = in_order([stratum for part in parts for stratum in part.strata])
        sizes, renumbered = np.zeros((len(sources), len(strata)), np.int64), []
        for part in parts:
            down, across = places_in(sources, part.sources), places_in(strata, part.strata)
            sizes[np.ix_(down, across)] += part.sizes
            own = part.rows.extra
            renumbered.append(
                part.rows.assign(source=down[own["source"]], stratum=across[own["stratum"]])
            )
        joined = Sample(Rows.stack(renumbered), sources, strata, sizes)
        chosen = self._chosen(joined.rows.extra["key"], joined.cells, sizes)
        return Sample(joined.rows[chosen], sources, strata, sizes)

    def _chosen(self, keys: NDArray[np.uint64], cells: Ints, sizes: Ints) -> Ints:
        floor, sizes = self._floor(sizes), sizes.ravel()
        # Keys are uniform, so nearly always only the low end of each cell needs sorting.
        likely = np.maximum(2.0 * floor / np.maximum(sizes, 1), self.share) * 2.0**64
        near = np.flatnonzero(keys <= likely[cells])
        if (np.bincount(cells[near], minlength=len(sizes)) < np.minimum(sizes, floor)).any():
            near = np.arange(len(keys))
        near = near[np.argsort(keys[near])]
        return near[(keys[near] <= self.share * 2.0**64) | (earlier_alike(cells[near]) < floor)]

    def _floor(self, sizes: Ints) -> int:
        require_few(range(len(sizes)), self.most_sources)
        n_cells = max(int(np.count_nonzero(sizes)), self.known_cells)
        if n_cells > self.most_cells:
            raise InputError(
                f"the sources have more than {self.most_cells:,} combinations of source and "
                "class; merge some of either"
            )
        return min(max(self.budget // n_cells, self.least_floor), self.floor)
