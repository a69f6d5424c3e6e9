"""The layout of delimited text: its separator, decimal mark and header, from its first lines."""

import csv
import io
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.names import key
from lsss_dask.readers.formats import open_bytes
from lsss_dask.readers.tables.cells import MISSING_NUMBER

MAX_LINE_CHARACTERS = 1 << 20
_SAMPLE_CHARACTERS = 1 << 17
_MAX_TITLE_ROWS = 30

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_POINT_NUMBER = re.compile(r"[-+]?\d*\.\d+")
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Layout:
    separator: str
    escape: str | None  # what stands before a quote inside quotes, unless that is another quote
    decimal: str
    skip_lines: int  # before the first row of data
    width: int
    header: tuple[str, ...] | None


def find_layout(location: str, options: ReadOptions) -> Layout:
    lines = _first_lines(location, options)
    separator, escape = _find_dialect(lines, location, options)
    reader = csv.reader(lines, delimiter=separator, escapechar=escape)
    try:
        numbered = [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise InputError(f"{location} is not a table: line {reader.line_num}: {error}") from None
    rows = {line: row for line, row in numbered if "".join(row).strip()}
    if not rows:
        raise InputError(f"{location} is empty")
    widths = [len(row) for row in reversed(rows.values())]
    width = max(dict.fromkeys(widths), key=widths.count)
    decimal = options.decimal or _find_decimal(list(rows.values()))
    header_line = options.header_line
    if header_line is None:
        header_line = _find_header(rows, width, decimal, options)
    if header_line == 0:
        titles = min(line for line, row in rows.items() if len(row) > width // 2) - 1
        return Layout(separator, escape, decimal, titles, width, None)
    if header_line not in rows:
        raise InputError(f"{location} has no header on line {header_line}")
    header = tuple(rows[header_line])
    return Layout(separator, escape, decimal, header_line, len(header), header)


def _first_lines(location: str, options: ReadOptions) -> list[str]:
    lines: list[str] = []
    size, least = 0, 2 * _MAX_TITLE_ROWS + (options.header_line or 0)
    with open_bytes(location) as stream:
        text = io.TextIOWrapper(stream, options.encoding)
        try:
            while (size < _SAMPLE_CHARACTERS or len(lines) < least) and (
                line := text.readline(MAX_LINE_CHARACTERS)
            ):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"{location} has a line of over {len(line):,} characters")
                lines.append(line if lines else line.removeprefix("\ufeff"))
                size += len(line)
        except UnicodeError:
            raise wrong_encoding(location, options) from None
    return lines


def wrong_encoding(location: str, options: ReadOptions) -> InputError:
    return InputError(
        f"{location} is not {options.encoding} text; "
        "name its encoding, such as --encoding cp1252 or --encoding utf-16"
    )


def _sniff(lines: Sequence[str], **known: object) -> tuple[str, str, bool]:
    """DuckDB's view of the lines: their separator, their escape and whether they have a header."""
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    arguments = "".join(f", {name} = ${name}" for name in known)
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={**settings, "threads": 1}) as connection,
    ):
        sample = Path(folder, "sample.csv")
        sample.write_text("".join(lines), "utf-8", newline="")
        [(separator, escape, has_header)] = connection.execute(
            f"SELECT Delimiter, Escape, HasHeader FROM sniff_csv($sample{arguments})",
            {"sample": str(sample), **known},
        ).fetchall()
    return separator, escape, has_header


def _find_dialect(lines: list[str], location: str, options: ReadOptions) -> tuple[str, str | None]:
    filled = [line for line in lines if line.strip()]
    if not filled:
        raise InputError(f"{location} is empty")
    given = {"delim": options.separator} if options.separator else {}
    try:
        separator, escape, _ = _sniff(
            filled, quote='"', all_varchar=True, null_padding=True, strict_mode=False, **given
        )
    except duckdb.Error:
        raise InputError(f"{location} has no clear separator; name it with --separator") from None
    if not given and not any(separator in line for line in filled):
        # A stray quote makes the sniffer give up, and the reader will have a better message.
        separator = max(",;\t", key=filled[-1].count)
    if separator == "," and not given:
        # With decimal commas and no header, commas too give each line the same number of cells.
        rivals = [r for r in ";\t" if r in filled[0] and len({s.count(r) for s in filled}) == 1]
        separator = rivals[0] if rivals else separator
    return separator, "\\" if escape == "\\" else None


def _find_decimal(rows: list[list[str]]) -> str:
    """A comma only on evidence. Cells such as 1,234 alone are then refused, as ambiguous."""
    cells = {cell.strip() for row in rows for cell in row}
    commas = sum(bool(_COMMA_NUMBER.fullmatch(c) and not _THOUSANDS.fullmatch(c)) for c in cells)
    points = sum(bool(_POINT_NUMBER.fullmatch(cell)) for cell in cells)
    return "," if commas > points else "."


def _find_header(rows: dict[int, list[str]], width: int, decimal: str, options: ReadOptions) -> int:
    """The header's line, or 0. Titles may be padded to full width, which misleads the sniffer."""
    used = len({j for row in rows.values() for j, cell in enumerate(row[:width]) if cell.strip()})
    filled = {line: sum(bool(cell.strip()) for cell in row) for line, row in rows.items()}
    candidates = [line for line in list(rows)[:_MAX_TITLE_ROWS] if 2 * filled[line] > used]
    if not candidates:
        return 0
    asked = {key(name) for name in (options.label, options.group) if name and not _is_number(name)}
    for line in candidates:
        if asked & set(map(key, rows[line])):
            return line
    line = max(candidates[:3], key=lambda line: min(filled[line], used - 1))
    below = [row for after, row in rows.items() if after > line and len(row) == width]
    return line if _is_header(rows[line], below[:200], decimal) else 0


def _is_header(row: list[str], below: list[list[str]], decimal: str) -> bool:
    recurring = sum(cell in column for cell, *column in zip(row, *below, strict=False))
    if below and 2 * recurring > len(row):
        return False  # the sniffer takes any first row for a header when all columns are text
    if len(row) != len(below[0] if below else ()):
        return not any(map(_is_number, row))
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([c.strip() for c in r] for r in [row, *below])
    known = {"delim": ";", "skip": 0, "decimal_separator": decimal, "nullstr": list(MISSING_NUMBER)}
    return _sniff([text.getvalue()], **known, auto_type_candidates=["DOUBLE", "VARCHAR"])[2]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None
