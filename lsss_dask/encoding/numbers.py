"""The columns of a batch that hold numbers, or lists of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.cells import NotANumberError, is_number, is_text, runs
from lsss_dask.errors import InputError
from lsss_dask.names import places_in_list


def numbers_of(batch: Batch, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each column's name and its values in NumPy, with NaN for those that are missing."""
    text = []
    for name in names:
        column = batch.columns[name]
        if is_text(column.type):
            text.append(name)
        elif _is_plain(column.type) and not batch.cells.missing:
            yield name, column.to_numpy(zero_copy_only=False)
        else:
            yield name, _converted(batch, [name], column)
    for run in runs(text, len(batch)):
        values = _converted(batch, run, pa.concat_arrays([batch.columns[name] for name in run]))
        yield from zip(run, values.reshape(len(run), len(batch)), strict=True)


def fits_float32(kind: Any) -> bool:
    kind = getattr(kind, "value_type", kind)
    return bool(kind == pa.float32() or (is_number(kind) and kind.bit_width <= 16))


def list_width(column: Any) -> int:
    """The length of a column's lists, if they hold numbers and are all as long; or else 0."""
    if not _is_list(column.type) or not is_number(column.type.value_type):
        return 0
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    return int(lengths["min"] or 0) if lengths["min"] == lengths["max"] else 0


def spread(batch: Batch, name: str, width: int) -> dict[str, Any]:
    """A column of lists as a column for each place in them."""
    column = batch.columns[name]
    matrix = np.full((width, len(column)), np.nan)
    if column.null_count < len(column):
        if not _is_list(column.type):
            raise InputError(f"column {name!r} of {batch.owner} must hold lists of {width} numbers")
        lengths = pc.list_value_length(column).fill_null(width).to_numpy()
        if len(odd := np.flatnonzero(lengths != width)):
            raise InputError(
                f"{batch.place(name, odd[0])} has a list of {lengths[odd[0]]} values where "
                f"others have {width}; mend it, or give the column to --drop"
            )
        values = _converted(batch, [name], column.flatten(), width)
        matrix[:, np.asarray(column.is_valid())] = values.reshape(-1, width).T
    single = _is_list(column.type) and fits_float32(column.type)
    columns = map(pa.array, matrix.astype(np.float32) if single else matrix)
    return dict(zip(places_in_list(name, width), columns, strict=True))


def _is_list(kind: Any) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


def _is_plain(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))


def _converted(batch: Batch, names: Sequence[str], cells: Any, width: int = 1) -> Any:
    """Convert `cells` to numbers. They are the columns `names` end to end, `width` to a row."""
    try:
        return batch.cells.numbers(cells).to_numpy(zero_copy_only=False)
    except NotANumberError as error:
        column, row = divmod(error.row // width, len(batch))
        advice = f"or {error.advice}"
        if batch.identity:  # only in training can the user change the columns
            advice = f"{error.advice}, or give the column to --text or --drop"
        raise InputError(
            f"{batch.place(names[column], row)} has {error.value[:40]!r} where numbers are "
            f"expected; mend it, {advice}"
        ) from None
    except pa.ArrowException:
        raise InputError(
            f"column {names[0]!r} of {batch.owner} holds {cells.type} where numbers are expected"
        ) from None
