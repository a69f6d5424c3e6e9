"""What a cell means: a number, a word or nothing. Columns are Arrow arrays."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.arrays import Ints
from lsss_dask.encoding.words import MISSING_TEXT, TRUTH, missing_numbers, word_of

#: Among words these can be meant, as in "None, Mild, Severe"; among numbers they cannot.
MISSING_NUMBER = (*MISSING_TEXT, "None", "none", "na", "Na", "NAN", "Null", "-", "--", ".")

_PROBE_CELLS = 256
_CELLS_AT_ONCE = 1 << 16

_GROUPING = {".": ",' \u00a0\u202f\u2019", ",": ".' \u00a0\u202f\u2019"}  # beside each decimal mark
_DURATIONS = (  # as pandas and Python print them, and in ISO 8601
    r"^(?P<d>-?\d+) days?(?:,? \+?(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:\.\d+)?))?$",
    r"^P(?P<d>-?\d+)DT(?P<h>\d+)H(?P<m>\d+)M(?P<s>\d+(?:\.\d+)?)S$",
)
EITHER_MARK = r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$"

_SIGN = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|kr\.?|zł|Kč|USD|EUR|GBP|CHF|JPY|CNY|SEK|NOK|DKK|PLN|BRL)"
_CURRENCY = f"[ \u00a0]*{_SIGN}[ \u00a0]*"
_DIGITS = r"(?:[-(]?[\d.,' \x{a0}\x{202f}]*\d\)?|-)"  # accountants write 0 as a dash
_MONEY = rf"^[-+(]?({_CURRENCY}{_DIGITS}|{_DIGITS}{_CURRENCY}\)?)$"
_AROUND_A_NUMBER = re.compile(f"^{_CURRENCY}|(?:{_CURRENCY}| ?%)$")


class NotANumberError(ValueError):
    def __init__(self, row: int, value: str, advice: str) -> None:
        super().__init__(row, value, advice)
        self.row, self.value, self.advice = row, value, advice


def grouped_digits(mark: str) -> str:
    """The pattern of a whole number in which `mark` sets the thousands apart."""
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def without_signs(cell: str) -> str:
    """The cell without the blanks, currency or percent sign around its number."""
    cell = cell.strip()
    return cell if (cell[:1] + cell[-1:]).lstrip("-").isdigit() else _AROUND_A_NUMBER.sub("", cell)


def _with_groups(decimal: str) -> str:
    return rf"({grouped_digits(_GROUPING[decimal])}|[-+]?\d*)([{decimal}]\d+)?([eE][-+]?\d+)?"


def runs(names: Sequence[str], n_rows: int) -> list[Sequence[str]]:
    """Split the names into runs to parse as one, since short columns cost mostly call overhead."""
    step = max(_CELLS_AT_ONCE // max(n_rows, 1), 1)
    return [names[first : first + step] for first in range(0, len(names), step)]


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_number(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


@dataclass(frozen=True)
class Cells:
    """How one table spells its cells."""

    decimal: str = "."
    missing: Sequence[str] = ()
    #: 1,675 is read only beside a mark that the user gave, or as money. In doubt, 1.675 is refused.
    mark: Literal["given", "found", "assumed", "in doubt"] = "assumed"

    def numbers(self, column: Any) -> Any:
        """The column as float64, with null for missing cells."""
        if pa.types.is_duration(column.type):
            column = pc.divide(column, pa.scalar(1, pa.duration("s")))
        values = self._parsed(column) if is_text(column.type) else column.cast("f8", safe=False)
        for number in missing_numbers(self.missing, self.decimal):
            values = pc.if_else(pc.equal(values, number), None, values)
        return values

    def are_numbers(self, column: Any) -> bool:
        try:
            self.numbers(column)
        except (NotANumberError, pa.ArrowException):
            return False
        return True

    def _parsed(self, column: Any) -> Any:
        """Parse text as floats, cheapest way first. Bad cells slow a cast, so a few are probed."""
        if self.mark == "in doubt" and pc.match_substring(column, ".").true_count:
            self._require_no_groups(column)
        as_they_are = [lambda cells: cells, _without_blanks] if self.decimal == "." else []
        steps: list[Callable[[Any], Any]] = [*as_they_are, self._respelt, self._tidied]
        probe = column.take(np.arange(0, len(column), len(column) // _PROBE_CELLS + 1))
        for step in steps:
            if _as_floats(step(probe)) is not None:
                values = _as_floats(step(column))
                if values is not None:
                    return values
        first, last = 0, len(column)
        while last - first > 1:  # Arrow does not say where its cast failed
            middle = min((first + last) // 2, 2 * first + 1)
            good = _as_floats(self._tidied(column[first:middle])) is not None
            first, last = (middle, last) if good else (first, middle)
        raise self._not_a_number(column, first)

    def _require_no_groups(self, column: Any) -> None:
        either = pc.match_substring_regex(self.without_missing(column), EITHER_MARK)
        if either.true_count:
            raise self._not_a_number(column, pc.index(either, True).as_py())

    def _not_a_number(self, column: Any, row: int) -> NotANumberError:
        value = column[row].as_py()
        possible = self.decimal if self.mark == "found" else ".,"
        marks = [m for m in possible if re.fullmatch(_with_groups(m), without_signs(value))]
        if self.mark != "given" and marks:
            advice = "name the decimal mark with " + " or ".join(f'--decimal "{m}"' for m in marks)
        else:
            advice = f"read it as missing with --missing={shlex.quote(value.strip()[:200])}"
        return NotANumberError(row, value, advice)

    def without_missing(self, column: Any) -> Any:
        missing = pa.array([*MISSING_NUMBER, *self.missing], column.type)
        return pc.if_else(pc.is_in(column, missing), None, column)

    def _respelt(self, column: Any) -> Any:
        column = self.without_missing(pc.ascii_trim_whitespace(column))
        if self.decimal == ".":
            return column
        # A point beside decimal commas groups thousands, and must not pass for a decimal one.
        return pc.replace_substring(pc.replace_substring(column, ".", "_"), ",", ".")

    def _tidied(self, column: Any) -> Any:
        column = pc.replace_substring(pc.utf8_trim_whitespace(column), "\u2212", "-")
        for pattern in _DURATIONS:
            column = _with_seconds(column, pattern, self.decimal)
        column = pc.replace_substring_regex(column, r"(\d)[ \x{a0}]?%$", r"\1e-2")
        column = pc.utf8_lower(self._respelt(self._bare_amounts(column)))
        for word, digit in TRUTH.items():
            column = pc.if_else(pc.equal(column, word), digit, column)
        return column

    def _bare_amounts(self, column: Any) -> Any:
        """Remove currency signs and digit groups from each cell that can mean only one number."""
        is_money = pc.match_substring_regex(column, _MONEY)
        bare = pc.replace_substring_regex(column, _CURRENCY, "")
        bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")  # a loss in brackets
        bare = pc.if_else(pc.equal(bare, "-"), "0", bare)
        if self.mark in ("assumed", "in doubt"):
            may_be_thousands = pc.match_substring_regex(bare, f"^{grouped_digits('.')}$")
            is_money = pc.and_not(is_money, may_be_thousands)
        column = pc.if_else(is_money, bare, column)
        grouped = pc.match_substring_regex(column, f"^{_with_groups(self.decimal)}$")
        if self.mark != "given":
            shows_mark = pc.match_substring(column, self.decimal)
            grouped = pc.and_(grouped, pc.or_(is_money, shows_mark))
        ungrouped = pc.replace_substring_regex(column, f"[{_GROUPING[self.decimal]}]", "")
        return pc.if_else(grouped, ungrouped, column)

    def words(self, column: Any, literal: bool = False) -> tuple[list[str | None], Ints]:
        """The column's distinct values, with None for missing ones, and each cell's place there."""
        distinct, places = _distinct(column)
        return [word_of(value, literal, self.missing) for value in distinct], places

    def distinct_words(self, column: Any, literal: bool, most: int) -> set[str]:
        """The distinct words that occur; or over `most` of them, if there are more."""
        if not isinstance(column, pa.ExtensionArray):
            column = column.unique()[: 2 * most]
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return set(filter(None, self.words(column, literal)[0]))

    def missing_words(self, literal: bool) -> set[str]:
        return {"", *self.missing, *(() if literal else MISSING_TEXT)}


def _distinct(column: Any) -> tuple[list[Any], Ints]:
    """The distinct values, and each cell's place there. A dictionary may list unused values."""
    if pa.types.is_dictionary(column.type):
        values, places = column.dictionary.to_pylist(), column.indices
        if places.null_count:
            return [*values, None], places.cast(pa.int32()).fill_null(len(values)).to_numpy()
        return values, places.to_numpy()
    wrapped = isinstance(column, pa.ExtensionArray)  # such as UUIDs
    encoded = pc.dictionary_encode(column.storage if wrapped else column, "encode")
    distinct = column.type.wrap_array(encoded.dictionary) if wrapped else encoded.dictionary
    return distinct.to_pylist(), encoded.indices.to_numpy()


def _with_seconds(column: Any, pattern: str, decimal: str) -> Any:
    """Replace each duration that `pattern` matches by its seconds."""
    found = pc.extract_regex(column, pattern)
    if found.null_count == len(found):
        return column
    parts = (pc.utf8_lpad(pc.struct_field(found, unit), 1, "0") for unit in "dhms")
    seconds = np.dot([86_400, 3600, 60, 1], [each.cast("f8").to_numpy(False) for each in parts])
    text = [None if np.isnan(each) else f"{each:.9f}".replace(".", decimal) for each in seconds]
    return pc.coalesce(pa.array(text, column.type), column)


def _without_blanks(column: Any) -> Any:
    """Make each empty cell null. Only the validity is new: the text is not copied."""
    if column.offset or column.null_count:
        return column
    filled = pc.binary_length(column).cast(pa.bool_()).buffers()[1]
    return pa.Array.from_buffers(column.type, len(column), [filled, *column.buffers()[1:]])


def _as_floats(column: Any) -> Any:
    try:
        return column.cast("f8")
    except pa.ArrowInvalid:
        return None
