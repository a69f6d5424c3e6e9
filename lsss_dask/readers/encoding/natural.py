"""A file's columns as pandas would hold them, for the user's own models."""

from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.readers.tables.cells import TRUTH, Cells, is_number, is_text

#: Each holds what those before it do.
NATURAL_TYPES = (pa.bool_(), pa.int64(), pa.float64(), pa.string())


def natural_rank(cells: Cells, column: Any) -> int:
    """The first of `NATURAL_TYPES` that holds this text."""
    text = pc.utf8_trim_whitespace(column)
    if pc.match_substring_regex(text, f"(?i)^({'|'.join(TRUTH)})$").true_count == len(text):
        return 0
    if pc.match_substring_regex(text, r"^-?\d{1,18}$").true_count == len(text):
        return 1
    return 2 if cells.are_numbers(column) else 3


def natural_frame(
    batch: Any,
    cells: Cells,
    types: Mapping[str, Any],
    literal: Collection[str],
    categorical: Collection[str],
) -> Any:
    """`types` has a natural type for each column that was stored as text for want of types."""
    names = batch.schema.names
    columns = [
        _from_text(column, cells, types[name], name in literal)
        if name in types
        else _without_missing(column, cells)
        for name, column in zip(names, batch.columns, strict=True)
    ]
    frame = pa.record_batch(columns, names).to_pandas()
    return frame.astype({name: "category" for name in names if name in categorical})


def _from_text(column: Any, cells: Cells, kind: Any, literal: bool) -> Any:
    if is_text(kind):
        missing = pa.array(list(cells.missing_words(literal)))
        return pc.if_else(pc.is_in(column, missing), None, column)
    if kind == pa.int64() and not cells.missing:
        try:
            return pc.utf8_trim_whitespace(column).cast(kind)  # a float would round long ones
        except pa.ArrowInvalid:  # other rows have "true" and "false"
            pass
    return cells.numbers(column).cast(kind)


def _without_missing(column: Any, cells: Cells) -> Any:
    """Without the values that the user called missing."""
    if not cells.missing:
        return column
    if is_text(column.type):
        return pc.if_else(pc.is_in(column, pa.array(cells.missing)), None, column)
    if is_number(column.type):
        return pc.if_else(pc.is_null(cells.numbers(column)), None, column)
    return column
