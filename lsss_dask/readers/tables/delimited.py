"""CSV and other delimited text as a table.

Arrow's streaming reader calls a Python file from threads that outlive it, which can abort the
process at exit, and it limits a row to one block. So Arrow is handed the blocks one by one.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pyarrow as pa
from pyarrow import csv

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.cells import Cells
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.tables.sniffing import MAX_ROW_CHARACTERS, Dialect, Layout, sniff_text
from lsss_dask.readers.tables.table import Table

_BLOCK_CHARACTERS = 2 << 20  # and up to four times that for wide tables


@dataclass(frozen=True, kw_only=True, eq=False)
class TextTable(Table):
    typed: ClassVar[bool] = False

    location: str
    dialect: Dialect
    layout: Layout
    span: range | None = None  # of bytes below the header; only the lines that begin there count

    @property
    def cells(self) -> Cells:
        return self.layout.cells

    def split(self, n_bytes: int) -> Sequence[Table]:
        """Split at line ends. After a cut inside quotes, reading the piece before it raises."""
        skipped = self.layout.skip_lines
        spans = formats.spans_of_lines(self.location, self.options.encoding, skipped, n_bytes)
        return [replace(self, span=span) for span in spans] or [self]

    def batches(self) -> Iterator[Any]:
        dialect, unfinished = self.dialect, ""
        for block in self._blocks():
            text = unfinished + block
            dialect = dialect.after_seeing(text)
            if self.span and dialect != self.dialect:
                raise InputError(f"{self.name} escapes quotes, which later pieces would not know")
            rows, unfinished = self._parsed(dialect.prepared(text), dialect)
            yield from filter(len, rows.to_batches())
            if len(unfinished) > MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{self.name} has a quote that is never closed, or a row of over "
                    f"{MAX_ROW_CHARACTERS:,} characters, at {unfinished[:60]!r}"
                )
        if unfinished:
            raise InputError(f"{self.name} has a quote that is never closed: {unfinished[:60]!r}")

    def _blocks(self) -> Iterator[str]:
        """The text below the header. One block is decompressed while the last is parsed."""
        size = _BLOCK_CHARACTERS * min(max(len(self.names) // 256, 1), 4)
        with (
            formats.open_text(self.location, self.name, self.options.encoding, self.span) as text,
            ThreadPoolExecutor(1) as pool,
        ):
            for _ in range(0 if self.span else self.layout.skip_lines):
                text.readline()
            ahead = pool.submit(text.read, size)
            while block := ahead.result():
                ahead = pool.submit(text.read, size)
                yield block
        yield "\n"

    def _parsed(self, text: str, dialect: Dialect) -> tuple[Any, str]:
        """The whole rows in `text`, and what is left over."""
        # Inside quotes or not, this makes the last row too wide, so that Arrow hands it back.
        ending = f'\0"{dialect.separator * len(self.names)}\0'
        uneven: list[Any] = []

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        content = pa.BufferOutputStream()  # Arrow's own memory, which any thread may free
        content.write(text.encode())
        content.write(ending.encode())
        rows = csv.read_csv(
            pa.BufferReader(buffer := content.getvalue()),
            csv.ReadOptions(column_names=self.names, block_size=len(buffer) + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=dialect.separator,
                escape_char="\\" if dialect.escaped else False,
                newlines_in_values=True,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False
            ),
        )
        for row in uneven[:-1]:
            if row.text.replace(dialect.separator, "").strip():
                raise InputError(
                    f"{self.name} has {len(self.names)} columns, but a row with "
                    f"{row.actual_columns}: {row.text[:60]!r}; mend or remove that row"
                )
        return rows, uneven[-1].text.removesuffix(ending)


def open_text(location: str, name: str, options: ReadOptions) -> Table:
    dialect, layout = sniff_text(location, name, options)
    if len(layout.names) == 1 and options.label:
        raise InputError(f"{name} seems to have one column; name its separator with --separator")
    return TextTable(
        name=name,
        names=layout.names,
        options=options,
        location=location,
        dialect=dialect,
        layout=layout,
    )
