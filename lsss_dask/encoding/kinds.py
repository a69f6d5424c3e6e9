"""What a column holds, judged by its name and a sample of its cells in every input."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.data.dates import from_numbers
from lsss_dask.encoding.batch import Identity
from lsss_dask.encoding.cells import EITHER_MARK, Cells, NotANumberError, is_number, is_text, runs
from lsss_dask.errors import InputError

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
PERSON = re.compile(
    r"(?i)(patient|subject|participant|person|customer|client|user|member|student|employee|"
    r"respondent|speaker|household|account)[\W_]?(id|key|no|nr|nbr|num|number)\W*$"
    r"|^\W*(patient|participant|respondent|mrn|u?subjid)\W*$"
)
#: These may name a person, or else a browser, a school subject or an e-mail's heading.
MAYBE_PERSON = re.compile(
    r"(?i)^\W*(subject|person|customer|client|user|member|student|employee|speaker|household|"
    r"account)\W*$"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)([\W_]|$)|_at$")


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME.search(name) is not None


def is_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of one table's labelled rows."""

    columns: Mapping[str, Any]  # Arrow arrays
    cells: Cells
    y: Any
    identity: Identity


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one input shows of a column."""

    owner: str
    kind: Kind  # "text" if any cell is not a number; never "identifiers"
    column: Any = None  # the sample, unless the column's type was enough
    cells: Cells = field(default_factory=Cells)
    n_values: int = 0
    distinct: bool = False  # its values differ as those of an identifier do
    quoted: bool = False  # its writer stored it as text, though it had other types
    declared: bool = False  # its writer or the user said that it holds categories


def evidence_of(owner: str, cells: Cells, columns: Mapping[str, Any]) -> dict[str, Evidence]:
    """The evidence on each column. Text is tried as numbers in runs, for wide tables' sake."""
    numbers: dict[str, Any] = {}
    text = [name for name, column in columns.items() if column.type == pa.string()]
    for names in runs(text, max(map(len, columns.values()), default=0)):
        if len(names) > 1:
            with suppress(NotANumberError):
                parsed = cells.numbers(pa.concat_arrays([columns[name] for name in names]))
                by_column = np.split(parsed.to_numpy(zero_copy_only=False), len(names))
                numbers |= zip(names, by_column, strict=True)
    return {
        name: _judged(Evidence(owner, "empty", column, cells), name, numbers.get(name))
        for name, column in columns.items()
    }


def reason_to_leave_out(name: str, evidence: Sequence[Evidence], chosen: bool) -> Kind | None:
    """Why the column is neither numbers nor categories, if it is not. `chosen` ones must be."""
    kinds = {each.kind: each.owner for each in evidence}
    if "nested values" in kinds and chosen:
        raise InputError(
            f"column {name!r} of {kinds['nested values']} has several values in a cell"
        )
    if "nested values" in kinds:
        return "nested values"
    if chosen or any(each.declared for each in evidence):
        return None
    if "dates" in kinds or "free text" in kinds:
        return "dates" if "dates" in kinds else "free text"
    most = max((each.n_values for each in evidence), default=0)
    votes = [e for e in evidence if e.distinct and e.n_values >= min(_LEAST_IDENTIFIERS, most)]
    # A few rows of a code with many levels all differ too, so a larger input can overrule them.
    outweighs = 2 * sum(each.n_values for each in votes) >= sum(e.n_values for e in evidence)
    plainly = is_identifier_name(name) or any(each.kind == "numbers" for each in votes)
    return "identifiers" if votes and (plainly or outweighs) else None


def numbers_or_text(name: str, evidence: Sequence[Evidence]) -> Kind:
    """The kind of a column that is a feature, by all inputs' values together."""
    seen = [each for each in evidence if each.kind != "empty"]
    words = [each for each in seen if not _are_numbers(each)]
    if not words:
        return "numbers" if seen else "empty"
    numeric = [each for each in seen if each not in words and not each.quoted]
    if any(each.column is None or not is_text(each.column.type) for each in words):
        return "text"
    if _are_amounts([e for e in (*words, *numeric) if e.column is not None]):
        return "numbers"  # so the stray cell is refused, and no amount is made a category
    if numeric and (any(e.column is None for e in numeric) or not any(map(_has_levels, words))):
        example = max(_values(words[0]).to_pylist(), key=lambda w: sum(map(str.isalpha, w)))
        raise InputError(
            f"column {name!r} has numbers in {numeric[0].owner}, but text such as "
            f"{example[:40]!r} in {words[0].owner}; use --missing, or give the column to --text "
            "or --drop"
        )
    return "text"


def _judged(blank: Evidence, name: str, numbers: Any) -> Evidence:
    column = blank.column
    if column.null_count == len(column):
        return blank
    if pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type):
        return replace(blank, kind="dates")
    if pa.types.is_nested(column.type):
        return replace(blank, kind="nested values")
    if not (is_text(column.type) or is_number(column.type) or pa.types.is_temporal(column.type)):
        return replace(blank, kind="free text")
    try:
        if numbers is None:
            numbers = blank.cells.numbers(column).to_numpy(zero_copy_only=False)
    except NotANumberError:
        return _judged_text(blank, name)
    return _judged_numbers(blank, name, numbers[~np.isnan(numbers)])


def _judged_text(blank: Evidence, name: str) -> Evidence:
    values = _values(blank)
    distinct = pc.unique(values)
    if 2 * _count(distinct, _DATE) > len(distinct):
        return replace(blank, kind="dates")
    differ = len(distinct) > 0.9 * len(values) and (
        is_identifier_name(name)
        or (len(values) >= _LEAST_IDENTIFIERS and not _are_amounts([blank]))
    )
    return replace(blank, kind="text", n_values=len(values), distinct=differ)


def _judged_numbers(blank: Evidence, name: str, values: Any) -> Evidence:
    if not len(values):
        return blank
    if is_date_name(name) and values.min() > 10_000:  # day numbers, 20240131, Unix time
        return replace(blank, kind="dates")
    if _are_packed_times(values):
        return replace(blank, kind="dates")
    differ = len(values) > 1 and np.array_equal(values, np.floor(values))
    if differ and is_identifier_name(name):  # float64 would round long ones together
        differ = pc.count_distinct(blank.column).as_py() > 0.9 * len(values)
    elif differ:  # row numbers rise by 1, except between the runs of a sample
        differ = len(values) >= _LEAST_IDENTIFIERS and np.mean(np.diff(values) == 1) > 0.98
    return replace(blank, kind="numbers", n_values=len(values), distinct=bool(differ))


def _are_packed_times(values: Any) -> bool:
    """Whether all are times like 20240131083000, as other numbers of that size seldom are."""
    if not 1900e10 < values.min() < values.max() < 2100e10:
        return False
    return bool((values % 100 < 60).all() and np.isfinite(from_numbers(values, False)[0]).all())


def _are_numbers(evidence: Evidence) -> bool:
    if evidence.kind in ("numbers", "text") or evidence.column is None:
        return evidence.kind == "numbers"
    return evidence.cells.are_numbers(evidence.column)  # dates, which the user chose


def _are_amounts(evidence: Sequence[Evidence]) -> bool:
    """Whether these cells, not all of which are numbers, were meant to be."""
    values = pa.concat_arrays([_values(each) for each in evidence])
    distinct = pc.unique(values)
    amounts, codes = _count(distinct, _AMOUNT), _count(distinct, _CODE)
    repeat = len(distinct) <= 0.9 * len(values)
    if codes >= _FEWEST_CODES and amounts + codes == len(distinct) and repeat:
        return False
    marked = _count(distinct, r"[.,]\d") > 1 or (
        amounts == len(distinct) and _count(distinct, EITHER_MARK) > 0
    )
    dates = 2 * _count(distinct, _DATE) > len(distinct)
    return 2 * amounts > len(distinct) and (amounts > _FEW_NUMBERS or marked) and not dates


def _has_levels(evidence: Evidence) -> bool:
    """Whether it has numbers beside words, as in "2, 4, more", and not just one stray word."""
    values = _values(evidence)
    return 0 < _count(values, _AMOUNT) < len(values) - 1


def _values(evidence: Evidence) -> Any:
    """The cells that are not missing, as text."""
    text = pc.utf8_trim_whitespace(evidence.column.cast(pa.string()))
    return pc.drop_null(evidence.cells.without_missing(text))


def _count(column: Any, pattern: str) -> int:
    return int(pc.match_substring_regex(column, pattern).true_count)
