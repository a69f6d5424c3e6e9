"""The table in a file of any format."""

from dataclasses import replace

from lsss_dask.data.origin import Origin
from lsss_dask.readers import formats
from lsss_dask.readers.tables.table import Table


def open_table(origin: Origin, name: str) -> Table | None:
    """None if the file holds a matrix. Each format's library is imported only for its files."""
    location, options = origin.location, origin.options
    table: Table
    match formats.format_of(location, name):
        case "csv":
            from lsss_dask.readers.tables.delimited import open_text

            table = open_text(location, name, options)
            if origin.format == 1 and table.cells.mark == "in doubt":  # 0.1.0 read it as a point
                table = open_text(location, name, replace(options, decimal="."))
        case "parquet":
            from lsss_dask.readers.tables.parquet import open_parquet

            table = open_parquet(location, name, options, origin.plain_listing)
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
