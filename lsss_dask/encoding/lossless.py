"""Types in which columns lose nothing: neither the zero of 02134 nor the last of 16 digits."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.encoding.cells import Cells, NotANumberError, is_number, is_text

ReadAs: TypeAlias = Literal["numbers", "text", "unknown"]

#: Numbers that would not survive being read as numbers: 007, a telephone's, or very long ones.
_CODE = r"^\s*(0\d+|\+\d{7,}|[-+]?\d{16,}([.,]0*)?)\s*$"
_LONG_DIGITS = 16
_EXACT = 1 << 53


def has_codes(column: Any) -> bool:
    """Whether any cell is a code such as 007. A scan of the bytes spares most the slow pattern."""
    _, offsets, content = column.buffers()
    if content is None or not content.size:
        return False
    edges = np.frombuffer(offsets, np.int32)[column.offset :][: len(column) + 1]
    text, starts, lengths = np.frombuffer(content, np.uint8), edges[:-1], np.diff(edges)

    def is_digit(places: Any) -> Any:
        return text.take(places, mode="clip") - np.uint8(ord("0")) < 10

    first = text.take(starts, mode="clip")
    suspect = (lengths > 1) & ((first <= ord("+")) | ((first == ord("0")) & is_digit(starts + 1)))
    long = np.flatnonzero(lengths >= _LONG_DIGITS)
    for place in range(1, _LONG_DIGITS):
        long = long[is_digit(starts[long] + place)]
    suspect[long] = True
    return bool(
        suspect.any() and pc.match_substring_regex(column.filter(suspect), _CODE).true_count
    )


def lossless_type(column: Any, reading: Cells, read_as: ReadAs) -> Any:
    """Return the narrowest type for some cells, which a job may already have read."""
    if not is_text(column.type) or read_as == "text":
        return column.type
    if read_as == "numbers":
        return pa.string() if has_codes(column) else pa.float64()
    try:
        numbers = reading.numbers(column)
    except NotANumberError:
        return pa.string()
    if has_codes(column):
        return pa.string()
    if numbers.null_count == len(column):
        return pa.null()
    values = pc.drop_null(numbers).to_numpy()
    if (
        not np.isfinite(values).all()
        or pc.match_substring_regex(column, r"^\d+[eE]\d+$").true_count
    ):
        return pa.string()  # a name, or a code such as 12E345
    whole = (values == np.floor(values)).all() and (abs(values) < _EXACT).all()
    return pa.int64() if whole else pa.float64()


def is_large(column: Any) -> bool:
    """Return whether float64 could not hold the column's numbers."""
    if pa.types.is_decimal(column.type):
        return bool(column.type.precision >= _LONG_DIGITS)
    if not pa.types.is_integer(column.type):
        return False
    return any(abs(end or 0) > _EXACT for end in pc.min_max(column).as_py().values())


def common_type(kinds: Iterable[Any], large: bool = False) -> Any:
    """Return a type that holds all of these. Say if any number is too `large` for float64."""
    distinct = set(kinds) - {pa.null()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else pa.null()
    if all(map(pa.types.is_integer, distinct)) and pa.uint64() not in distinct:
        return pa.int64()
    if all(map(is_number, distinct)):
        return pa.string() if large else pa.float64()
    with suppress(pa.ArrowException):
        schemas = [pa.schema([("column", kind)]) for kind in distinct]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return pa.string()
