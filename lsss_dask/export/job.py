"""Export as a job: find the inputs, open them again, and write each block's kept rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from lsss_dask.data.schema import DERIVED_FROM
from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.export import format_1
from lsss_dask.export.columns import Columns
from lsss_dask.export.finding import found_again, places_of, require_unchanged
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.originals import Original, opened
from lsss_dask.export.writing.destination import FOLDER, Destination
from lsss_dask.export.writing.file_format import FileFormat, Written
from lsss_dask.names import listing
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.scratch import Scratch
from lsss_dask.store.files import PathLike
from lsss_dask.store.replacing import require_apart


def kept_rows(inputs: Sequence[ExportedInput], out: str | None, with_target: bool) -> Any:
    originals = _originals(inputs, out, with_target, True, Reading(), None)
    columns = Columns.of(originals, for_text=False)
    tasks = _tasks(originals, None)

    def batches() -> Iterator[Any]:
        for task in tasks:
            yield from columns.kept(*task)
        require_unchanged({each.given.origin for each in originals})

    return pa.RecordBatchReader.from_batches(columns.schema, batches())


def write_rows(
    inputs: Sequence[ExportedInput],
    out: str | None,
    with_target: bool,
    to: PathLike,
    overwrite: bool,
    client: Any,
    progress: bool | None,
) -> Written:
    destination = Destination.at(to, _protected_locations(inputs, out), overwrite)
    how = Reading(Scratch(destination.state.scratch), client)
    try:
        tables = destination.suffix != ".zarr"
        originals = _originals(inputs, out, with_target, tables, how, progress)
        return _write(originals, destination, client, progress)
    finally:
        destination.clean_up()


def _write(
    originals: Sequence[Original], destination: Destination, client: Any, progress: bool | None
) -> Written:
    origins = {each.given.origin for each in originals}
    require_apart(destination.location, [origin.location for origin in origins if origin])
    layout: Any
    file_format: FileFormat
    if destination.suffix == ".zarr":
        from lsss_dask.export.rows_store import RowsStore

        layout = file_format = RowsStore.of(originals)
    else:
        layout = Columns.of(originals, for_text=destination.suffix not in (".parquet", FOLDER))
        file_format = destination.format_for(layout.schema)
    graph, seen = Graph(), [place for each in originals for place in each.locations]
    shared, check = graph.constant(layout), partial(require_unchanged, origins)
    blocks = [(shared, *task) for task in _tasks(originals, graph)]
    written = destination.write(
        graph, file_format, type(layout).kept, blocks, client, progress, seen, check
    )
    schema = originals[0].given.schema
    if destination.suffix == ".zarr" and schema:
        lost = [n for n, why in schema.without_derived().left_out.items() if why == DERIVED_FROM]
        note = f"A store holds no dates or text, so it lacks {listing(lost)}; Parquet keeps them."
        written = written._replace(notes=(note,) * bool(lost))
    return written


def _tasks(originals: Sequence[Original], graph: Graph | None) -> list[tuple[Any, ...]]:
    return [(i, *task) for i, each in enumerate(originals) for task in each.tasks(graph)]


def _protected_locations(inputs: Sequence[ExportedInput], out: str | None) -> list[str]:
    """List the locations not to overwrite: the result, and its inputs' old and new places."""
    places = [out, *(each.data.location for each in inputs if each.data and not each.origin)]
    for origin in {replace(each.origin, group=None) for each in inputs if each.origin}:
        places += [origin.location, next(places_of(origin, out), None)]
    return list(filter(None, places))


def _originals(
    inputs: Sequence[ExportedInput],
    out: str | None,
    with_target: bool,
    tables: bool,
    how: Reading,
    progress: bool | None,
) -> list[Original]:
    target = [each for each in inputs if each.mask is None]
    if with_target and not target:
        raise InputError("this result has no target to export")
    wanted = [each for each in inputs if with_target or each.mask is not None]
    if any(each.origin and each.origin.format == 1 for each in inputs):
        return format_1.opened(wanted, target, out, tables, how)
    return opened(found_again(wanted, out, how.client, progress), tables, how)
