"""Values from any container as Arrow arrays, in which text has one type."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.cells import Cells, grouped_digits


def plain(column: Any) -> Any:
    """The same values in one piece, and as their `plain_type`."""
    if isinstance(column, pa.ChunkedArray):
        parts = [plain(chunk) for chunk in column.chunks] or [pa.nulls(0, plain_type(column.type))]
        return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
    if pa.types.is_primitive(column.type):
        return column
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    if _is_period(column.type):
        return _periods(column)
    for coded in (True, False):  # Arrow cannot decode a dictionary of views in one step
        if (kind := plain_type(column.type, coded)) != column.type:
            column = column.cast(kind)
    return column


def plain_type(kind: Any, coded: bool = False) -> Any:
    """The type without views, which many Arrow functions lack, or dictionaries unless `coded`."""

    def inner(field: Any) -> Any:
        return field.with_type(plain_type(field.type, coded))

    if pa.types.is_dictionary(kind):
        values = plain_type(kind.value_type)
        return pa.dictionary(kind.index_type, values, kind.ordered) if coded else values
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field))
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    if kind == pa.binary_view():
        return pa.binary()
    text = kind in (pa.large_string(), pa.string_view()) or _is_period(kind)
    return pa.string() if text else kind


def _is_period(kind: Any) -> bool:
    return getattr(kind, "extension_name", None) in ("pandas.period", "pandas.interval")


def register_pandas_types(schema: Any) -> bool:
    """Register pandas' periods and intervals with Arrow; return whether the schema needed it.

    They read as bare numbers until the process has once converted some from pandas.
    """
    names = ((field.metadata or {}).get(b"ARROW:extension:name", b"") for field in schema)
    if unknown := any(name.startswith(b"pandas.") for name in names):
        import pandas as pd

        pa.array(pd.period_range("2000", periods=1).array)
    return unknown


def _periods(column: Any) -> Any:
    return from_pandas(pa.table([column], ["periods"]).to_pandas()["periods"])


def from_pandas(column: Any) -> Any:
    """A pandas Series as a plain array. Periods and intervals become their text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":  # fast, for wide frames
        return pa.array(column.to_numpy(), from_pandas=True)
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if str(getattr(column.dtype, "categories", column).dtype).startswith(("interval", "period")):
        column = column.astype("string")
    with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):  # mixed objects
        found = plain(pa.array(column, from_pandas=True))
        if column.dtype != object or not pa.types.is_temporal(found.type):
            return found
    return column_of(column.tolist())


def column_of(values: Sequence[Any], kind: Any = None, decimal: str = ".") -> Any:
    """Python's values as a column, which is of text if no other type holds them all."""
    values = [_python_value(value) for value in values]
    types = set(map(type, values)) - {type(None)}
    alike = len(types) < 2 or types in ({int, float}, {list, np.ndarray})
    if any(issubclass(each, datetime) for each in types):  # Arrow moves all to the first's zone
        alike &= len({str(getattr(v, "tzinfo", None)) for v in values if v is not None}) == 1
    if kind != pa.string() and alike:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            column = pa.array(values, kind if types & {list, dict} else None, from_pandas=True)
            return column if kind is None else column.cast(kind)
    return pa.array([_as_text(value, decimal) for value in values], pa.string())


def batch_of(
    columns: Mapping[str, Sequence[Any]], missing: Sequence[str], owner: str = "the new data"
) -> Batch:
    arrays = {name: column_of(values) for name, values in columns.items()}
    rows = np.arange(len(next(iter(columns.values()))))
    return Batch(arrays, Cells(missing=missing), owner, rows)


def _python_value(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        value = value.item()
    elif isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    absent = type(value).__name__ in ("NAType", "NaTType") or (
        isinstance(value, float) and value != value
    )
    return None if absent else value


def _as_text(value: Any, decimal: str) -> str | None:
    if not isinstance(value, float):
        # JSON can hold half of an emoji, which UTF-8 cannot.
        return None if value is None else str(value).encode(errors="replace").decode()
    text = str(value)  # with a fourth decimal, 1.675 cannot be taken for thousands
    return (text + "0" * bool(re.fullmatch(grouped_digits("."), text))).replace(".", decimal)
