"""A result's inputs, opened again in blocks and surveyed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

from dask.task_spec import Task

from lsss_dask.data.dataset import Block, Dataset, MemoryDataset
from lsss_dask.engine.checksums import OF_BLOCKS
from lsss_dask.engine.graph import Graph, block_rows, spans
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.choosing import Chooser, marks_by_block
from lsss_dask.export.finding import changed
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.matrices import MatrixBlock
from lsss_dask.export.survey import Survey
from lsss_dask.export.tables import TableBlock, without_features
from lsss_dask.readers import inputs
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.any_format import open_table


@dataclass(frozen=True, eq=False)
class Original:
    """One input, as a table or else as a data set."""

    given: ExportedInput
    table: TableBlock | None = None
    data: Dataset | None = None
    in_parts: bool = True
    survey: Survey = Survey()  # noqa: RUF009

    @cached_property
    def chooser(self) -> Chooser:
        return Chooser.of(self.given)

    @property
    def locations(self) -> list[str]:
        """What workers must see."""
        origin = self.given.origin
        location = self.data.location if self.data else origin and origin.location
        return [location] if location else []

    def blocks(self, graph: Graph | None) -> list[Any]:
        """With a graph, arguments that arrive as the blocks."""
        if self.table:
            return self.table.split() if self.in_parts else [self.table]
        assert self.data
        data, held = self.data, isinstance(self.data, MemoryDataset)
        rows, expected = OF_BLOCKS.get(data, (block_rows(data), repeat(None)))
        ranges = spans(data.n_rows, rows)
        numbers = [data.row_numbers(*span) if held else None for span in ranges]
        if graph is None:
            return list(map(MatrixBlock, (Block(data, *s) for s in ranges), numbers, expected))
        blocks = zip(graph.blocks(data, rows), numbers, expected, strict=False)
        return [Task(None, MatrixBlock, *each) for each in blocks]

    def tasks(self, graph: Graph | None) -> list[tuple[Any, ...]]:
        """For each block: itself, the chooser, its marks and its first row's number."""
        marks, first_row, tasks = marks_by_block(self.given, self.survey.counts, graph), 0, []
        for block, own, n_read in zip(self.blocks(graph), marks, self.survey.n_read, strict=True):
            tasks.append((block, self.chooser, own, first_row))
            first_row += n_read
        return tasks


def opened(wanted: Sequence[ExportedInput], tables: bool, client: Any) -> list[Original]:
    """The inputs as data sets; or, with `tables`, as tables if that is what they are."""
    found = [as_table(each) if tables else None for each in wanted]
    others = [each for each, table in zip(wanted, found, strict=True) if not table]
    datasets = iter(as_datasets(others, client))
    return [
        Original(each, table, None if table else next(datasets))
        for each, table in zip(wanted, found, strict=True)
    ]


def as_table(given: ExportedInput) -> TableBlock | None:
    if given.origin:
        assert given.schema
        table = open_table(given.origin, given.origin.location)
        return TableBlock.of(table, given.schema) if table else None
    if isinstance(given.data, MemoryDataset) and given.data.frame:
        return TableBlock.of(given.data.frame, given.data.schema, without_features(given.data.rows))
    return None


def surveyed(originals: Sequence[Original], client: Any, progress: bool | None) -> list[Original]:
    try:
        surveys = _surveys(originals, client, progress)
    except InputError:  # text may have been cut inside a quote
        if all(not each.table or each.table.table.typed for each in originals):
            raise
        originals = [replace(o, in_parts=not o.table or o.table.table.typed) for o in originals]
        surveys = _surveys(originals, client, progress)
    for each, survey in zip(originals, surveys, strict=True):
        origin = each.given.origin
        if origin and origin.piece_rows and origin.checksum not in (None, survey.checksum):
            raise changed(origin.location)
    return [replace(each, survey=survey) for each, survey in zip(originals, surveys, strict=True)]


def _surveys(originals: Sequence[Original], client: Any, progress: bool | None) -> list[Survey]:
    graph, totals = Graph(), []
    for each in originals:
        blocks = [graph.add("surveying", _survey, b) for b in each.blocks(graph)]
        totals.append(graph.reduce("merging", Survey.total, blocks))
    seen = tuple(location for each in originals for location in each.locations)
    return run(Plan(graph, graph.add("merging", list, totals), list, inputs=seen), client, progress)


def _survey(block: TableBlock | MatrixBlock) -> Survey:
    return block.survey()


def as_datasets(given: Sequence[ExportedInput], client: Any) -> list[Dataset]:
    """The inputs with the job's own columns. Those that it still holds have them already."""
    if not given:
        return []
    origins = [each.origin for each in given if each.origin]
    like = given[0].schema and replace(given[0].schema, offsets={}, frame={})
    begun = [inputs.begin_again(origin) for origin in origins]
    read = inputs.finish(begun, Reading(client=client), like) if begun else []
    stored = {
        # A checksum is of pieces of the size that the job read.
        origin: replace(data, chunk_rows=origin.piece_rows, origin=origin)
        if origin.piece_rows
        else data
        for origin, data in zip(origins, read, strict=True)
    }
    return [data for each in given if (data := stored[each.origin] if each.origin else each.data)]
