"""What a column holds, judged by its name and some of its cells."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.readers.tables.cells import (
    EITHER_MARK,
    Cells,
    NotANumberError,
    is_number,
    is_text,
    runs,
)

Kind = Literal["empty", "numbers", "text", "dates", "identifiers", "free text", "nested values"]

_FEW_NUMBERS = 10  # up to this many can be levels beside words, as in "2, 3, 4, more"
_LEAST_IDENTIFIERS = 20  # fewer values can all differ by chance

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d?/){2}\d\d|\d{4}-[01]\d|\d\d?:\d\d"
    rf"|([a-z]{{3}},? )?(\d\d?[-. ]+{_MONTH}[-., ]+|{_MONTH}\.? \d\d?,? )\d\d(\d\d)?)"
    r"([ T:,].*)?$"
)
#: A number, with any currency, unit or grouping of digits that people add.
_AMOUNT = (
    r"^[-+(\x{2212}]?[$€£¥]? ?-?[.,]?\d[\d.,'\x{a0} ]*([eE][-+]?\d+)?[-)]?"
    r"( ?[%$€£a-zµ°/]{1,5}| [°A-Za-z/]{1,5})?$"
)
#: Diagnoses and the like mix such codes with plain numbers. One or two may be a sensor's errors.
_CODE, _FEWEST_CODES = r"^[A-Z]\d{2,}(\.\d+)?$", 3
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|row|rownames?)\W*$|^unnamed|^__.*index)|[a-z]I[dD]$"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)([\W_]|$)|_at$")


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME.search(name) is not None


def is_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


def kinds_of(cells: Cells, columns: Mapping[str, Any]) -> dict[str, Kind]:
    """What each holds. Text is tried as numbers in runs, since a wide table has many columns."""
    found: dict[str, Kind] = {}
    text = [name for name, column in columns.items() if column.type == pa.string()]
    for names in runs(text, max(map(len, columns.values()), default=0)):
        if len(names) > 1:
            with suppress(NotANumberError):
                numbers = cells.numbers(pa.concat_arrays([columns[name] for name in names]))
                by_column = numbers.to_numpy(zero_copy_only=False).reshape(len(names), -1)
                for name, values in zip(names, by_column, strict=True):
                    found[name] = _kind_of_numbers(name, values[~np.isnan(values)])
    return {name: found.get(name) or _kind(cells, name, c) for name, c in columns.items()}


def _kind(cells: Cells, name: str, column: Any) -> Kind:
    """What a column holds, judged by some of its cells."""
    if column.null_count == len(column):
        return "empty"
    if pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type):
        return "dates"
    if pa.types.is_nested(column.type):
        return "nested values"
    if not (is_text(column.type) or is_number(column.type) or pa.types.is_temporal(column.type)):
        return "free text"
    try:
        values = cells.numbers(column).to_numpy(zero_copy_only=False)
    except NotANumberError:
        return _kind_of_text(cells, name, column)
    return _kind_of_numbers(name, values[~np.isnan(values)])


def _kind_of_text(spelling: Cells, name: str, column: Any) -> Kind:
    cells = pc.drop_null(spelling.without_missing(pc.utf8_trim_whitespace(column)))
    distinct = pc.unique(cells)
    all_differ = len(distinct) > 0.9 * len(cells)
    if 2 * _count(distinct, _DATE) > len(distinct):
        return "dates"
    if all_differ and is_identifier_name(name):
        return "identifiers"
    amounts = _count(distinct, _AMOUNT)
    codes = _count(distinct, _CODE)
    if codes >= _FEWEST_CODES and amounts + codes == len(distinct) and not all_differ:
        return "text"
    marked = _count(distinct, r"[.,]\d") > 1 or (
        amounts == len(distinct) and _count(distinct, EITHER_MARK)
    )
    if 2 * amounts > len(distinct) and (amounts > _FEW_NUMBERS or marked):
        return "numbers"  # so the stray cell is refused, and no amount is made a category
    return "identifiers" if all_differ and len(cells) >= _LEAST_IDENTIFIERS else "text"


def _kind_of_numbers(name: str, values: Any) -> Kind:
    if not len(values):
        return "empty"
    if is_date_name(name) and values.min() > 10_000:  # day numbers, 20240131, Unix time
        return "dates"
    if len(values) > 1 and np.array_equal(values, np.floor(values)):
        if is_identifier_name(name) and len(np.unique(values)) > 0.9 * len(values):
            return "identifiers"
        if (
            len(values) >= _LEAST_IDENTIFIERS
            and (values[1:] == values[:-1] + 1).all()
            and values[0] != values[1]
        ):
            return "identifiers"
    return "numbers"


def _count(column: Any, pattern: str) -> int:
    return int(pc.match_substring_regex(column, pattern).true_count)
