"""A result's inputs, opened again by the readers that the job used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np
from dask.task_spec import Task

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Block, Dataset, MemoryDataset
from lsss_dask.data.rows import Rows
from lsss_dask.engine.checksums import OF_BLOCKS
from lsss_dask.engine.graph import Graph, block_rows, spans
from lsss_dask.export.choosing import Chooser, arrays_by_block
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.matrices import MatrixBlock, column_types
from lsss_dask.export.naming import label_of_matrix
from lsss_dask.export.tables import OriginalTable
from lsss_dask.labels import classes_of
from lsss_dask.readers import formats, inputs
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.roles import ColumnRoles


@dataclass(frozen=True, eq=False)
class Original:
    """One input: a table with its own cells, or a data set with the job's features."""

    given: ExportedInput
    source: OriginalTable | Dataset

    @property
    def locations(self) -> list[str]:
        """The locations that workers must see."""
        read = self.source if isinstance(self.source, Dataset) else self.source.opened
        return [read.location] if read.location else []

    @property
    def label(self) -> str | None:
        if isinstance(self.source, OriginalTable):
            return self.source.label
        return label_of_matrix(self.given) if self.source.schema.labelled else None

    @property
    def types(self) -> dict[str, Any]:
        """The Arrow type of each column."""
        if isinstance(self.source, OriginalTable):
            return self.source.types
        return column_types(self.source, self.dtype)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of a data set's features, as the user gave them."""
        assert isinstance(self.source, Dataset)
        dtype: np.dtype[Any] = self.source.schema.uncentred(self._first_row.X).dtype
        return dtype

    @cached_property
    def classes(self) -> set[Label]:
        """The labels that occur; may be empty for stored numbers, which need no spelling."""
        source = self.source
        if isinstance(source, OriginalTable):
            y = None if source.whole.apart is None else source.whole.apart.y
            return source.opened.survey.labels if y is None else {*classes_of(y, self.given.name)}
        y, known = self._first_row.y, {*source.schema.label_names}
        if y is None or known or (isinstance(y, np.ndarray) and y.dtype.kind in "bif"):
            return known
        pieces = source.read_keys(0, source.n_rows)
        return {label for rows in pieces for label in classes_of(rows.y, source.name)}

    def blocks(self, graph: Graph | None) -> list[tuple[Any, int]]:
        """Return each block, and its rows that count; with a graph, as arguments for a task."""
        if isinstance(data := self.source, OriginalTable):
            return list(data.blocks())
        rows, expected = OF_BLOCKS.get(data, (block_rows(data), repeat(None)))
        ranges, in_memory = spans(data.n_rows, rows), isinstance(data, MemoryDataset)
        numbers = [data.row_numbers(*span) if in_memory else None for span in ranges]
        blocks = graph.blocks(data, rows) if graph else [Block(data, *span) for span in ranges]
        made: Any = partial(Task, None, MatrixBlock) if graph else MatrixBlock
        sizes = (stop - start for start, stop in ranges)
        return list(zip(map(made, blocks, numbers, expected), sizes, strict=True))

    def tasks(self, graph: Graph | None) -> list[tuple[Any, ...]]:
        """Return for each block: itself, the chooser and its marks."""
        blocks, sizes = zip(*self.blocks(graph), strict=True)
        marks, chooser = arrays_by_block(self.given, sizes, graph), Chooser.of(self.given)
        return [(block, chooser, own) for block, own in zip(blocks, marks, strict=True)]

    @cached_property
    def _first_row(self) -> Rows:
        assert isinstance(self.source, Dataset)
        return Block(self.source.part(0, 1), 0, 1).load()


def opened(wanted: Sequence[ExportedInput], tables: bool, how: Reading) -> list[Original]:
    """Open the inputs as data sets; or, with `tables`, as tables if that is what they are."""
    found = [as_table(each, how, len(wanted) == 1) if tables else None for each in wanted]
    others = [each for each, table in zip(wanted, found, strict=True) if not table]
    datasets = iter(as_datasets(others, how))
    return [Original(w, table or next(datasets)) for w, table in zip(wanted, found, strict=True)]


def reopened_table(given: ExportedInput) -> OpenTable | None:
    """Return a stored input before any of its rows is read, if it is a table."""
    origin = given.origin
    if not origin or formats.format_of(origin.location, given.name) in ("zarr", "npz", "svmlight"):
        return None
    table = inputs.reopen(origin)
    assert isinstance(table, OpenTable)
    return table


def as_table(given: ExportedInput, how: Reading, alone: bool) -> OriginalTable | None:
    """Open the input as a table with all of its columns; None if it is not a table."""
    if table := reopened_table(given):
        assert given.schema
        return OriginalTable.of(table, given.schema, how, alone)
    if not given.origin and isinstance(data := given.data, MemoryDataset) and data.frame:
        table = OpenTable(table=data.frame, stored=data.frame, roles=ColumnRoles.of(data.frame))
        apart = Rows(np.empty((data.n_rows, 0)), data.rows.y, data.rows.extra)
        return OriginalTable.of(table, data.schema, how, alone, apart)
    return None


def as_datasets(given: Sequence[ExportedInput], how: Reading) -> list[Dataset]:
    """Return the inputs with the job's own columns. Those with no origin have them already."""
    if not given:
        return []
    origins = [each.origin for each in given if each.origin]
    like = given[0].schema and replace(given[0].schema.without_derived(), offsets={}, frame={})
    unread = [inputs.reopen(origin) for origin in origins]
    stored = dict(
        zip(origins, inputs.read_opened(unread, how, like) if unread else [], strict=True)
    )
    found = (stored[each.origin] if each.origin else each.data for each in given)
    return [_without_derived(data) for data in found if data]


def _without_derived(data: Dataset) -> Dataset:
    """Drop the features made from dates and text.

    They mean nothing outside the job, and some are learnt from its labels.
    """
    if not data.schema.derived:
        return data
    kept = [j for j in range(data.schema.n_features) if j not in data.schema.derived]
    transform = partial(_with_features, data.transform, kept)
    return replace(data, schema=data.schema.without_derived(), transform=transform)


def _with_features(before: Callable[[Rows], Rows] | None, kept: list[int], rows: Rows) -> Rows:
    rows = before(rows) if before else rows
    return replace(rows, X=rows.X[:, kept])
