"""CSV and other delimited text as a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.tables.cells import Cells
from lsss_dask.readers.tables.sniffing import Layout, find_layout, wrong_encoding
from lsss_dask.readers.tables.table import Table, named_columns


@dataclass(frozen=True, kw_only=True, eq=False)
class TextTable(Table):
    location: str
    layout: Layout

    @property
    def cells(self) -> Cells:
        return Cells(self.layout.decimal, self.options.missing)

    def batches(self) -> Iterator[Any]:
        block_size = min(max(2 << 20, 8192 * len(self.names)), 8 << 20)
        read = csv.ReadOptions(
            column_names=self.names,
            skip_rows=self.layout.skip_lines,
            block_size=block_size,
            encoding=self.options.encoding,
        )
        parse = csv.ParseOptions(
            delimiter=self.layout.separator,
            escape_char=self.layout.escape or False,
            newlines_in_values=True,
            invalid_row_handler=self._skip_if_blank,
        )
        convert = csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))
        last = ""
        with formats.open_bytes(self.location) as stream:
            try:
                with csv.open_csv(stream, read, parse, convert) as reader:
                    for batch in filter(len, map(_without_empty_rows, reader)):
                        last = batch.columns[-1][-1].as_py()
                        yield batch
            except (pa.ArrowInvalid, UnicodeError) as error:
                raise self._explained(error) from None
        if last.endswith("\n"):  # Arrow takes all that follows an open quote for one cell
            raise InputError(f"{self.name} has a quote that is never closed, at {last[:40]!r}")

    def _skip_if_blank(self, row: Any) -> str:
        return "error" if row.text.replace(self.layout.separator, "").strip() else "skip"

    def _explained(self, error: Exception) -> InputError:
        message = str(error)
        if isinstance(error, UnicodeError) or "invalid UTF8" in message:
            return wrong_encoding(self.name, self.options)
        if "Empty CSV" in message or "Could not skip" in message:
            return InputError(f"{self.name} has no rows")
        if ragged := re.search(r"Expected (\d+) columns, got (\d+): (.{0,60})", message):
            return InputError(
                f"{self.name} has {ragged[1]} columns, but a row with {ragged[2]}: {ragged[3]!r}; "
                "mend or remove that row"
            )
        if "straddl" in message:
            return InputError(
                f"{self.name} has a quote that is never closed, or a row of over 1 MB"
            )
        return InputError(f"{self.name} cannot be read: {message.splitlines()[0]}")


def _without_empty_rows(batch: Any) -> Any:
    empty = None
    for column in batch.columns:
        blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return batch
    return batch.filter(pc.invert(empty))


def open_text(location: str, name: str, options: ReadOptions) -> Table:
    layout = find_layout(location, options)
    if layout.width == 1 and options.label:
        raise InputError(f"{name} seems to have one column; name its separator with --separator")
    names = named_columns(layout.header or [""] * layout.width)
    return TextTable(name=name, names=names, options=options, location=location, layout=layout)
