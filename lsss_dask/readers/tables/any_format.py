"""The table in a file of any format."""

from dataclasses import replace

from lsss_dask.data.origin import Origin
from lsss_dask.readers import formats
from lsss_dask.readers.tables.table import Table


def open_table(origin: Origin, name: str) -> Table | None:
    """Open the table; None if the file holds a matrix. Only its format's library is imported."""
    location, options = origin.location, origin.options
    table: Table
    match formats.format_of(location, name):
        case "csv":
            from lsss_dask.readers.tables.delimited import open_text

            table = open_text(location, name, options)
        case "parquet":
            from lsss_dask.readers.tables.parquet import open_parquet

            table = open_parquet(origin, name)
        case "feather":
            from lsss_dask.readers.tables.feather import open_feather

            table = open_feather(location, name, options)
        case "jsonl":
            from lsss_dask.readers.tables.json_lines import open_json_lines

            table = open_json_lines(location, name, options)
        case "excel":
            from lsss_dask.readers.tables.workbook import open_workbook

            table = open_workbook(location, name, options)
        case _:
            return None
    return replace(table, names=origin.names) if origin.names else table
