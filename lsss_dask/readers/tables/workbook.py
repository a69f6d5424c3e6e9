"""A sheet of an Excel or OpenDocument workbook as a table. It is read whole."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import pyarrow as pa
import python_calamine as calamine

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.arrow import column_of
from lsss_dask.encoding.cells import Cells
from lsss_dask.errors import InputError
from lsss_dask.names import Names, key, listing
from lsss_dask.readers import formats
from lsss_dask.readers.tables.formulas import uncalculated_columns
from lsss_dask.readers.tables.sniffing import Layout, find_layout
from lsss_dask.readers.tables.table import Table

_SAMPLE_ROWS = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class SheetTable(Table):
    rows: Any
    layout: Layout
    notes: tuple[str, ...]
    uncalculated: frozenset[int]  # the places of the columns that have such formulas

    @property
    def cells(self) -> Cells:
        return self.layout.cells

    @property
    def untyped(self) -> Sequence[str]:
        """The text columns, since one cell such as NA makes a column of numbers text."""
        kinds = zip(self.names, self.rows.schema.types, strict=True)
        return [name for name, kind in kinds if kind == pa.string()]

    def notes_on(self, columns: Sequence[str]) -> tuple[str, ...]:
        return self.notes

    def require_values(self, columns: Sequence[str]) -> None:
        if names := [
            n for j, n in enumerate(self.names) if j in self.uncalculated and n in columns
        ]:
            raise InputError(
                f"{self.name} has formulas that were never calculated in {listing(names)}; open "
                "it in a spreadsheet and save it, or give those columns to --drop"
            )

    def batches(self) -> Iterator[Any]:
        for start in range(0, len(self.rows), self.batch_rows):
            yield self.rows.slice(start, self.batch_rows).rename_columns(self.names)


def open_workbook(location: str, name: str, options: ReadOptions) -> Table:
    with formats.open_bytes(location) as stream:
        content = stream.read()
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, others = _chosen_sheet(book, name, options)
        rows, merged = _values(sheet), _merged_ranges(sheet)
    except calamine.CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    for (top, left), (bottom, _) in merged:
        _fill(rows, range(top, bottom + 1), range(left, left + 1))
    layout = _layout(rows, name, options)
    for (top, left), (bottom, right) in merged:  # above the header and across all, it is a title
        if top >= layout.skip_lines and right + 1 - left < len(layout.names):
            _fill(rows, range(top, bottom + 1), range(left, right + 1))
    data = rows[layout.skip_lines :]
    while data and all(cell is None for cell in data[-1]):
        data.pop()
    columns = [
        column_of([row[j] for row in data], decimal=layout.cells.decimal)
        for j in range(len(layout.names))
    ]
    note = f"Read sheet {sheet.name!r} of {name}, and not {listing(others)}."
    return SheetTable(
        name=name,
        names=layout.names,
        options=options,
        rows=pa.record_batch(columns, layout.names),
        layout=layout,
        notes=(note,) if others else (),
        uncalculated=frozenset(
            j - sheet.start[1] for j in uncalculated_columns(content, sheet.name)
        ),
    )


def _chosen_sheet(book: Any, name: str, options: ReadOptions) -> tuple[Any, list[str]]:
    """The sheet that is named, has cells, or has the label; and the names of those passed over."""
    if options.sheet and (wanted := Names(book.sheet_names, name).match(options.sheet)):
        return _sheet(book, wanted), []
    shown = [
        _sheet(book, each.name)
        for each in book.sheets_metadata
        if each.typ == calamine.SheetTypeEnum.WorkSheet
        and each.visible == calamine.SheetVisibleEnum.Visible
    ]
    filled = found = [sheet for sheet in shown if sheet.height]
    if not filled:
        raise InputError(f"{name} is empty")
    if len(filled) > 1:
        label = None if options.sheet else options.label
        found = [sheet for sheet in filled if label and _mentions(sheet, label)]
    if len(found) != 1:
        names = listing([sheet.name for sheet in filled])
        raise InputError(f"{name} has the sheets {names}; name one of them with --sheet")
    others = [sheet.name for sheet in filled if sheet is not found[0]]
    return found[0], [options.sheet] if options.sheet else others


def _sheet(book: Any, name: str) -> Any:
    with suppress(calamine.MergedCellsNotSupported):  # in OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=True)
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _mentions(sheet: Any, label: str) -> bool:
    cells = {cell for row in sheet.to_python(nrows=_SAMPLE_ROWS) for cell in row}
    return key(label) in {key(cell) for cell in cells if isinstance(cell, str)}


def _values(sheet: Any) -> list[list[Any]]:
    """The sheet's values from its first row, so that --header-line counts as the sheet does."""
    stored = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    first = sheet.start[1] if sheet.start else 0
    return [[_value(cell) for cell in row[first:]] for row in stored]


def _merged_ranges(sheet: Any) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """The corners of each merged range, with columns counted from the first that is used."""
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        first = sheet.start[1] if sheet.start else 0
        corners = (((a, b - first), (c, d - first)) for (a, b), (c, d) in sheet.merged_cell_ranges)
        return [each for each in corners if 0 <= each[0][1] < sheet.width]
    return []


def _fill(rows: list[list[Any]], down: range, across: range) -> None:
    """Give every cell of a merged range the value that it shows."""
    for row in rows[down.start : down.stop]:
        for column in across[: len(row) - across.start]:
            row[column] = rows[down.start][across.start]


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1 << 53 else cell
    if isinstance(cell, str):
        return cell if cell.strip() else None
    if isinstance(cell, calamine.CellError):
        return cell.value  # #DIV/0! is not an empty cell
    return datetime.combine(cell, time()) if type(cell) is date else cell


def _layout(rows: Sequence[Sequence[Any]], name: str, options: ReadOptions) -> Layout:
    """Find the sheet's layout. Floats are shown with no decimal mark, so only text decides it."""
    first = rows[: _SAMPLE_ROWS + (options.header_line or 0)]
    spelt = [[_shown(cell) for cell in row] for row in first]
    return find_layout(dict(enumerate(spelt, 1)), name, options, separator="\t")


def _shown(cell: Any) -> str:
    return "" if cell is None else f"{cell:.0e}" if isinstance(cell, float) else str(cell)
