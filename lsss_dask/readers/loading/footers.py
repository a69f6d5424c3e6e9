"""What the footers of a large Parquet table settle, so that its rows need no look."""

from collections.abc import Sequence

import pyarrow as pa

from lsss_dask.encoding.cells import is_number, is_text
from lsss_dask.encoding.kinds import Kind, is_date_name, is_identifier_name
from lsss_dask.readers import scratch
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table


def is_large(table: Table) -> bool:
    """Whether it is a Parquet table whose footers show it too large to send in a graph."""
    if not isinstance(table, ParquetTable):
        return False
    n_rows = sum(group.n_rows for group in table.row_groups)
    lists = any(pa.types.is_nested(kind) for kind in table.schema.types)  # of unknown size
    return n_rows * (len(table.names) + 256 * lists) * 8 > scratch.SENT_BYTES


def kinds_of(table: ParquetTable, names: Sequence[str]) -> dict[str, Kind]:
    """The kind of each of these columns that no values could change."""
    kinds: dict[str, Kind] = {}
    for name in names:
        dtype = table.field(name).type
        suspect = is_identifier_name(name) or is_date_name(name) or name in table.counters
        if all(table.null_count(group, name) == group.n_rows for group in table.row_groups):
            kinds[name] = "empty"
        elif is_number(dtype) and not suspect:
            kinds[name] = "numbers"
        elif pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
            kinds[name] = "dates"
    return kinds


def count_every_row(table: ParquetTable, roles: ColumnRoles) -> bool:
    """Whether no row can lack a label or a group. A float may be NaN, and text may be "NA"."""
    for name in () if roles.every_row else roles.keys:
        dtype = table.field(name).type
        plain = pa.types.is_integer(dtype) or pa.types.is_boolean(dtype)
        if roles.cells.missing or not roles.typed:
            return False
        if not (plain or (is_text(dtype) and name == roles.group)):
            return False
        if any(table.null_count(group, name) != 0 for group in table.row_groups):
            return False
    return True
