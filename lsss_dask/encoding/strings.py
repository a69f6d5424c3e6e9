"""Any column as Arrow strings, in which the same value is spelt the same in every container."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.encoding.arrow import plain
from lsss_dask.encoding.cells import Cells, is_text


def strings(column: Any, cells: Cells) -> Any:
    """The cells without surrounding space, and with null for those that are missing."""
    column = plain(column)
    if not (is_text(column.type) or pa.types.is_integer(column.type)):
        words, places = cells.words(column)
        return pa.array(words, pa.string()).take(places)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    missing = pa.array(sorted(cells.missing_words(literal=False)), pa.string())
    return pc.if_else(pc.is_in(text, missing), None, text)


def spelt_numbers(numbers: Any) -> Any:
    """Floats as text, with null for NaN."""
    return pa.array(numbers, from_pandas=True).cast(pa.float64()).cast(pa.string())
