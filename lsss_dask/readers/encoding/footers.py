"""What the footers of a large Parquet table settle, so that its rows need no look."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lsss_dask.readers import scratch
from lsss_dask.readers.encoding.encoder import Encoder
from lsss_dask.readers.encoding.survey import Survey, Surveyor
from lsss_dask.readers.tables.cells import is_number, is_text
from lsss_dask.readers.tables.kinds import Kind, is_date_name, is_identifier_name
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table
from lsss_dask.store import files


def is_large(table: Table) -> bool:
    if not isinstance(table, ParquetTable):
        return False
    n_rows = sum(group.n_rows for group in table.row_groups)
    lists = any(pa.types.is_nested(kind) for kind in table.schema.types)  # of unknown size
    return n_rows * (len(table.names) + 256 * lists) * 8 > scratch.SENT_BYTES


def settled(table: ParquetTable, columns: ColumnRoles) -> ColumnRoles:
    """With the kind of each column that no values could change."""
    kinds: dict[str, Kind] = {}
    counters = _possible_counters(table)
    for name in unsettled(table, columns):
        held = table.field(name).type
        suspect = is_identifier_name(name) or is_date_name(name) or name in counters
        if name in columns.literal and not pa.types.is_nested(held):
            kinds[name] = "text"
        elif is_number(held) and (columns.chosen or not suspect):
            kinds[name] = "numbers"
        elif (pa.types.is_timestamp(held) or pa.types.is_date(held)) and not columns.chosen:
            kinds[name] = "dates"
    return columns.with_kinds(kinds)


def unsettled(table: ParquetTable, columns: ColumnRoles) -> list[str]:
    """The columns of no kind yet, but for those that hold only nulls."""
    return [
        name
        for name in columns.of_kind("empty")
        if any(table.null_count(group, name) != group.n_rows for group in table.row_groups)
    ]


def survey(table: ParquetTable, surveyor: Surveyor) -> Survey | None:
    """None if rows must be read: for text, or where a label may be NaN, "NA" or the like."""
    columns = surveyor.columns
    if not columns.typed or columns.of_kind("text") or unsettled(table, columns):
        return None
    if surveyor.dates and is_text(table.field(surveyor.dates).type):
        return None
    for name in columns.keys:
        held = table.field(name).type
        plain = pa.types.is_integer(held) or pa.types.is_boolean(held)
        if columns.cells.missing or not (plain or (is_text(held) and name == columns.group)):
            return None
        if any(table.null_count(group, name) != 0 for group in table.row_groups):
            return None
    return Survey([group.n_rows for group in table.row_groups])


def empty_frame(table: ParquetTable, encoder: Encoder) -> Any:
    if not encoder.frame:
        return None
    held = [pa.array([], table.field(name).type) for name in encoder.frame]
    return encoder.natural(pa.record_batch(held, encoder.frame))


def _possible_counters(table: ParquetTable) -> set[str]:
    """The columns whose range in the first row group is just that of row numbers."""
    first = table.row_groups[0]
    fs, path = files.filesystem(first.file.location)
    with fs.open(path, "rb") as stream:
        group = pq.read_metadata(stream).row_group(first.number)
    found = set()
    for chunk in map(group.column, range(group.num_columns)):
        known = chunk.statistics if chunk.is_stats_set else None
        if known is None or not known.has_min_max:
            counts = chunk.physical_type.startswith("INT")
        else:
            counts = (
                isinstance(known.min, int | float) and known.max - known.min == first.n_rows - 1
            )
        if counts:
            found.add(chunk.path_in_schema.strip())
    return found
