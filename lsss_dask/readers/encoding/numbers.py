"""The columns of a batch that hold numbers, as columns that Arrow can lay out as a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Ints
from lsss_dask.errors import InputError
from lsss_dask.readers.tables.cells import NotANumberError, is_number, is_text, runs
from lsss_dask.readers.tables.roles import ColumnRoles


def numbers_of(columns: ColumnRoles, cells: Any, row: Ints) -> dict[str, Any]:
    """Each column of plain numbers. `row` numbers the batch's rows, for messages."""
    found, text = {}, []
    for name in columns.of_kind("numbers"):
        column = cells[name]
        if name in columns.widths:
            continue
        if is_text(column.type):
            text.append(name)
        elif is_plain(column.type) and not columns.cells.missing:
            found[name] = column
        else:
            found[name] = _converted(columns, [name], column, row)
    n_rows = len(cells)
    for names in runs(text, n_rows):
        values = _converted(columns, names, pa.concat_arrays([cells[name] for name in names]), row)
        found |= {name: values.slice(i * n_rows, n_rows) for i, name in enumerate(names)}
    return found


def embedding(columns: ColumnRoles, name: str, column: Any, row: Ints) -> Any:
    """A column of lists as a matrix, with NaN in the rows that have none."""
    width = columns.widths[name]
    if column.null_count == len(column):
        return np.full((len(column), width), np.nan, np.float32)
    lengths = column.cast(pa.large_list(column.type.value_type)).value_lengths().fill_null(width)
    if len(odd := np.flatnonzero(lengths.to_numpy() != width)):
        raise InputError(
            f"{place(columns, name, row[odd[0]])} has a list of {lengths[odd[0]]} values where "
            f"others have {width}; mend it, or give the column to --drop"
        )
    values = columns.cells.numbers(column.flatten()).to_numpy(zero_copy_only=False)
    matrix = np.full((len(column), width), np.nan)
    matrix[np.asarray(column.is_valid())] = values.reshape(-1, width)
    return matrix


def is_plain(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))


def fits_float32(kind: Any) -> bool:
    kind = getattr(kind, "value_type", kind)
    return bool(kind == pa.float32() or (is_number(kind) and kind.bit_width <= 16))


def place(columns: ColumnRoles, name: str, row: int) -> str:
    return f"column {name!r} of {columns.owner}, in data row {row + 1:,},"


def _converted(columns: ColumnRoles, names: Sequence[str], cells: Any, row: Ints) -> Any:
    """`cells` holds the columns `names`, one after another."""
    try:
        return columns.cells.numbers(cells)
    except NotANumberError as error:
        column, at = divmod(error.row, len(row))
        raise InputError(
            f"{place(columns, names[column], row[at])} has {error.value[:40]!r} where numbers are "
            f"expected; mend it, {error.advice}, or give the column to --text or "
            "--drop"
        ) from None
    except pa.ArrowException:
        raise InputError(
            f"column {names[0]!r} of {columns.owner} holds {cells.type} where numbers are expected"
        ) from None
