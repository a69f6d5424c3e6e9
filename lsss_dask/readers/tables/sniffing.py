"""A table's layout, from its first lines: the separator, the decimal mark and the header.

One set of options serves all of a job's files, so an option yields to a file that plainly differs.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import NamedTuple

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.cells import MISSING_NUMBER, Cells, grouped_digits, without_signs
from lsss_dask.errors import InputError
from lsss_dask.names import key
from lsss_dask.readers.formats import not_text, open_text
from lsss_dask.readers.tables.table import named_columns

MAX_ROW_CHARACTERS = 1 << 24
_SAMPLE_CHARACTERS = 1 << 17
_SEPARATORS = ",|;\t"  # each wins a tie with those before it
_EVEN = 0.9
_MAX_TITLE_ROWS = 30

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_SHOW_MARKS = [
    re.compile(
        rf"(?!{grouped_digits(mark)}$)([-+]?\d*|{grouped_digits(other)})[{mark}]\d+"
        r"([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
]

Rows = Mapping[int, Sequence[str]]  # those that are not blank, by the line that each ends on


class Dialect(NamedTuple):
    separator: str
    escaped: bool  # a quote inside quotes stands after a backslash, as in a database's dump

    def after_seeing(self, text: str) -> "Dialect":
        """Return the dialect, as escaped if `text` has an escaped quote. The first may come late.

        A quote after a backslash is escaped if its cell goes on after it.
        """
        late = "\\" in text and re.search(rf'\\" *[^ "\r\n{re.escape(self.separator)}]', text)
        return self._replace(escaped=True) if late else self

    def prepared(self, text: str) -> str:
        r"""Double each backslash that escapes nothing, as in \N, since parsers drop them all."""
        if not self.escaped:
            return text
        escapable = f'\\"\r\n{self.separator}'
        return re.sub(r"(?s)\\(.)", lambda m: m[0] if m[1] in escapable else f"\\{m[0]}", text)


class Layout(NamedTuple):
    names: tuple[str, ...]
    skip_lines: int  # before the first row of data
    cells: Cells


def sniff_text(location: str, name: str, options: ReadOptions) -> tuple[Dialect, Layout]:
    sample, whole = _first_lines(location, name, options)
    if not sample.strip():
        raise InputError(f"{name} is empty")
    if "\0" in sample[:2]:  # UTF-16 with no byte-order mark is also valid UTF-8
        raise not_text(location, name, options.encoding)
    dialect = _find_dialect(sample, options.separator).after_seeing(sample)
    csv.field_size_limit(max(csv.field_size_limit(), len(sample)))
    reader = csv.reader(
        io.StringIO(dialect.prepared(sample), newline=""),
        delimiter=dialect.separator,
        escapechar="\\" if dialect.escaped else None,
    )
    rows = [(reader.line_num, row) for row in reader]
    rows = rows if whole else rows[:-1] or rows  # the sample may end inside a cell
    return dialect, find_layout(dict(rows), name, options, dialect.separator)


def find_layout(sample: Rows, name: str, options: ReadOptions, separator: str = ",") -> Layout:
    rows = {line: row for line, row in sample.items() if "".join(row).strip()}
    if not rows:
        raise InputError(f"{name} is empty")
    [(width, _)] = Counter(len(row) for row in reversed(rows.values())).most_common(1)
    cells = _find_decimal(list(rows.values()), separator, options)
    line = _find_header(rows, width, options)
    if line == 0:
        first = min(line for line, row in rows.items() if len(row) > width // 2)
        above = max((line for line in sample if line < first), default=0)
        return Layout(named_columns([""] * width), above, cells)
    if line not in rows:
        raise InputError(f"{name} has no header on line {line}")
    return Layout(named_columns(rows[line]), line, cells)


def _first_lines(location: str, name: str, options: ReadOptions) -> tuple[str, bool]:
    """The file's first lines, and whether they are the whole file."""
    lines: list[str] = []
    size, least = 0, 2 * _MAX_TITLE_ROWS + (options.header_line or 0)
    with open_text(location, name, options.encoding) as text:
        while size < (MAX_ROW_CHARACTERS if len(lines) < least else _SAMPLE_CHARACTERS):
            if not (line := text.readline(MAX_ROW_CHARACTERS)):
                return "".join(lines), True
            if len(line) == MAX_ROW_CHARACTERS:
                raise InputError(f"{name} has a line of over {len(line):,} characters")
            lines.append(line)
            size += len(line)
    return "".join(lines), False


def _find_dialect(sample: str, given: str | None) -> Dialect:
    """Find the separator and escaping. Quoted text may hold separators, so it is ignored."""
    edge = re.escape(f"{_SEPARATORS}{given or ''}\r\n ")
    plain, escaped = (
        re.sub(rf'(?s)(?<![^{edge}])"(?:{inside})*+("(?![^{edge}])|\Z)', _stand_in, sample)
        for inside in ('[^"]++|""', r'[^"\\]++|\\.|""')
    )
    is_escaped = escaped.count('"') < plain.count('"')  # those left over belong to no cell
    bare = (escaped if is_escaped else plain).replace('"', "")
    lines = [line for line in re.split("[\r\n]", bare) if line.strip()]
    return Dialect(_find_separator(lines or ["x"], given), is_escaped)


def _stand_in(cell: re.Match[str]) -> str:
    return "x" if cell[1] else 'x"'


def _find_separator(lines: Sequence[str], given: str | None) -> str:
    evenness = {each: _evenness(lines, each) for each in _SEPARATORS}
    if given and (_evenness(lines, given) > _EVEN or max(evenness.values()) <= _EVEN):
        return given
    # Decimal commas too can give each line the same number of cells.
    found = max(reversed(_SEPARATORS), key=evenness.__getitem__)
    return found if evenness[found] else ","


def _evenness(lines: Sequence[str], separator: str) -> float:
    """The largest share of lines that have it equally often."""
    counts = Counter(line.count(separator) for line in lines if separator in line)
    return max(counts.values(), default=0) / len(lines)


def _find_decimal(rows: Sequence[Sequence[str]], separator: str, options: ReadOptions) -> Cells:
    """Find the decimal mark. 1,675 and 1.675 show nothing, since either may group thousands."""
    texts = set(map(without_signs, chain.from_iterable(rows)))
    marked = [[text for text in texts if mark in text] for mark in ".,"]
    count = sum if all(marked) else any  # how many show a mark matters only beside the other
    points, commas = (
        count(map(bool, map(shows.fullmatch, some)))
        for shows, some in zip(_SHOW_MARKS, marked, strict=True)
    )
    if options.decimal:
        own = "." if points and not commas else "," if commas and not points else None
        if (own, separator) in ((".", ","), (",", ";")) and own != options.decimal:
            return Cells(str(own), options.missing, "found")
        return Cells(options.decimal, options.missing, "given")
    if commas or points:
        return Cells("," if commas > points else ".", options.missing, "found")
    doubt = separator == ";" or (separator != "," and _thousands_beside_units(rows))
    return Cells(".", options.missing, "in doubt" if doubt else "assumed")


def _thousands_beside_units(rows: Sequence[Sequence[str]]) -> bool:
    def columns_with(pattern: str) -> set[int]:
        return {j for row in rows for j, c in enumerate(row) if re.fullmatch(pattern, c.strip())}

    return bool(columns_with(grouped_digits(".")) & columns_with(r"-?\d{1,3}"))


def _find_header(rows: Rows, width: int, options: ReadOptions) -> int:
    """The header's line, or 0. Titles above it may be padded to full width."""
    nonblank = {
        line: list(compress(range(len(row)), map(str.strip, row))) for line, row in rows.items()
    }
    used = len({*chain.from_iterable(nonblank.values())} & {*range(width)})
    filled = {line: len(columns) for line, columns in nonblank.items()}
    comments = {line for line, row in rows.items() if len(row) != width and row[0].startswith("#")}
    first = [line for line in rows if line not in comments][:_MAX_TITLE_ROWS]
    candidates = [line for line in first if 2 * filled[line] > used]
    asked = {key(name) for name in (options.label, options.group) if name and not _is_number(name)}

    def has_asked(line: int) -> bool:
        return bool(asked & set(map(key, rows.get(line, ()))))

    named, given = next(filter(has_asked, candidates), None), options.header_line
    if given is not None and (given == 0 or named is None or has_asked(given)):
        return given
    if named or not candidates:
        return named or 0
    line = max(candidates[:3], key=lambda line: min(filled[line], used - 1))
    below = [row for after, row in rows.items() if after > line and len(row) == width]
    return line if _is_header(rows[line], below[:200]) else 0


def _is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row is a header: words above numbers, or above words where they do not recur."""
    if not below or len(row) != len(below[0]):
        return not any(map(_is_number, row))
    columns = [
        [c for c in map(str.strip, cells) if c not in MISSING_NUMBER]
        for cells in zip(*below, strict=True)
    ]
    # pandas labels nameless columns 0, 1, 2, ...
    if {*map(str.strip, row)} == {*map(str, range(len(row)))}:
        return len(row) > 4 or sum(not any(map(str.isdecimal, cells)) for cells in columns) > 1
    if 2 * sum(cell in column for cell, *column in zip(row, *below, strict=True)) > len(row):
        return False
    above = [
        c.strip()
        for c, cells in zip(row, columns, strict=True)
        if cells and all(map(_is_number, cells))
    ]
    return not above or not all(_is_number(cell) or cell in MISSING_NUMBER for cell in above)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None
