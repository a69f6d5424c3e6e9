"""A table's columns as pandas would hold them, for the user's own models."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.encoding.cells import Cells, NotANumberError, is_number, is_text
from lsss_dask.encoding.words import TRUTH


@dataclass(frozen=True)
class FrameMaker:
    names: tuple[str, ...]
    cells: Cells
    untyped: frozenset[str]  # stored as text only for want of a type
    text: frozenset[str]  # stay text, whatever they look like
    literal: frozenset[str]  # "NA" is a value
    categorical: frozenset[str]

    def __call__(self, batch: Any) -> Any:
        columns = [self._column(name, batch[name]) for name in self.names]
        frame = pa.record_batch(columns, self.names).to_pandas()
        return frame.astype({name: "category" for name in self.names if name in self.categorical})

    def _column(self, name: str, column: Any) -> Any:
        cells = self.cells
        if name in self.untyped and name not in self.text:
            with suppress(NotANumberError):
                return _narrowest(column, cells)
        if is_text(column.type):
            words = cells.missing_words(name in self.literal) if name in self.untyped else None
            missing = pa.array(list(words or cells.missing), column.type)
            return pc.if_else(pc.is_in(column, missing), None, column)
        if cells.missing and is_number(column.type):
            return pc.if_else(pc.is_null(cells.numbers(column)), None, column)
        return column


def _narrowest(column: Any, cells: Cells) -> Any:
    """Text as booleans, whole numbers or floats."""
    numbers, text = cells.numbers(column), pc.utf8_trim_whitespace(column)
    if numbers.null_count:
        return numbers
    if pc.is_in(pc.utf8_lower(text), pa.array(list(TRUTH))).true_count == len(text):
        return numbers.cast(pa.bool_())
    whole = pc.match_substring_regex(text, r"^-?\d{1,18}$").true_count == len(text)
    return text.cast(pa.int64()) if whole else numbers  # a float would round long ones
