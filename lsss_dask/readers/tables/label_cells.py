"""A table's labels and groups: numbers where they are numbers, and otherwise coded."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lsss_dask.arrays import Bools, Floats, Ints, Label
from lsss_dask.encoding.cells import Cells, NotANumberError, is_number, is_text, without_signs
from lsss_dask.encoding.words import TRUTH
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, Column, as_array, as_written, canonical, whole_if_so

BLANK_GROUP = "(blank)"

_DASHES = ("-", "--", ".")
_FEW = 100  # distinct values, which are worth looking at one by one
_EXACT = 1 << 53


def present(column: Column) -> Bools | None:
    """Which rows have a value, unless they all do."""
    if isinstance(column, Coded):
        known = np.array([value is not None for value in column.values], bool)
        return None if known.all() else known[column.places]
    return ~np.isnan(column) if column.dtype.kind == "f" else None


@dataclass(frozen=True)
class LabelCells:
    """Reads one column of labels or groups."""

    place: str  # what messages call it
    cells: Cells
    literal: bool
    typed: bool  # the table has nulls of its own, so a group "NA" is a group
    in_memory: bool  # text is what it says, and never a number to be parsed

    def groups(self, column: Any) -> Coded:
        if self.typed and not self.in_memory and not self.cells.missing and _is_words(column.type):
            words, places = self.cells.words(column, True)
            values = [None if word is None else self._plain(word) for word in words]
            if None in values:  # footers count only nulls, so a blank is a group like any other
                places = np.where(column.is_valid(), places, len(values))
                values = [*(BLANK_GROUP if value is None else value for value in values), None]
            return Coded(values, places)
        words, places = self._words(column)
        return Coded(self._without_dashes([w and self._plain(w) for w in words]), places)

    def labels(self, column: Any) -> Column:
        """Return the labels: int64 if all are whole, float64 with NaN for none, or else coded."""
        if not self.literal and (numbers := self._as_numbers(column)) is not None:
            return numbers
        words, places = self._words(column)
        if self.literal or self.in_memory:
            return Coded([word and self._plain(word) for word in words], places)
        values = self._without_dashes([word and self._parsed(word) for word in words])
        if any(isinstance(value, float) for value in values):
            return self._fractions(column)
        return (
            as_array(values)[places] if set(map(type, values)) == {int} else Coded(values, places)
        )

    def _as_numbers(self, column: Any) -> Column | None:
        """The column as numbers; or None if its values must be looked at one by one."""
        if pa.types.is_integer(column.type) and not (column.null_count or self.cells.missing):
            values: NDArray[Any] = column.to_numpy()
            return values if values.dtype == np.uint64 else values.astype(np.int64, copy=False)
        if is_text(column.type):
            if self.in_memory or len(pc.unique(column[: 10 * _FEW])) <= _FEW:
                return None
        elif not (is_number(column.type) or pa.types.is_duration(column.type)):
            return None
        try:
            values = self.cells.numbers(column).to_numpy(zero_copy_only=False)
        except NotANumberError:
            return None
        if (abs(values) >= _EXACT).any():
            return self._finite(values) if pa.types.is_floating(column.type) else None
        return whole_if_so(values)

    def _fractions(self, column: Any) -> Column:
        try:
            numbers = self.cells.numbers(column.cast(pa.string()))
        except NotANumberError as error:
            raise InputError(
                f"{self.place} has {error.value[:40]!r} among continuous labels; mend it, use "
                "--missing, or if they are all classes give the column to --text"
            ) from None
        return self._finite(numbers.to_numpy(zero_copy_only=False))

    def _finite(self, values: Floats) -> Floats:
        if len(infinite := values[np.isinf(values)]):
            raise InputError(
                f"{self.place} has an infinite label; mend it, or use --missing={infinite[0]}"
            )
        return values

    def _words(self, column: Any) -> tuple[list[str | None], Ints]:
        if pa.types.is_nested(column.type):
            raise InputError(f"{self.place} has several values in a cell")
        words, places = self.cells.words(column, self.literal or self.in_memory)
        for word in () if self.typed else words:
            if word and "\n" in word:
                raise InputError(f"{self.place} has a quote that is not closed, at {word[:40]!r}")
        return words, places

    def _plain(self, word: str) -> Label | None:
        if self.literal:
            return as_written(word)
        return canonical(word) if word.strip() else None

    def _parsed(self, word: str) -> Label | float:
        try:
            number = float(TRUTH.get(word.lower(), word.replace(self.cells.decimal, ".")))
        except ValueError:
            may_be_amount = "," in word or without_signs(word.lstrip("-(")) != word.lstrip("-(")
            return self._amount(word) if may_be_amount else word
        if word.lstrip("+-").isdecimal() or not math.isfinite(number) or "_" in word:
            return canonical(word)
        return int(number) if number.is_integer() else number

    def _amount(self, word: str) -> Label | float:
        """The number in a cell such as $1,200.50 or 12%; any other is a class as it stands."""
        try:
            number: float | None = self.cells.numbers(pa.array([word]))[0].as_py()
        except NotANumberError:
            return word
        return word if number is None else int(number) if number.is_integer() else number

    def _without_dashes(self, values: list[Any]) -> list[Any]:
        """Replace dashes by None among whole numbers. Beside "+", a dash is a class."""
        others = {type(value) for value in values if value not in (None, *_DASHES)}
        if others != {int} or self.literal or self.in_memory:
            return values
        return [None if value in _DASHES else value for value in values]


def _is_words(kind: Any) -> bool:
    return is_text(kind) or bool(pa.types.is_dictionary(kind))
