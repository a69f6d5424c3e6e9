"""A column of labels on its way into a store."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Label
from lsss_dask.errors import InputError
from lsss_dask.labels import (
    MOST_NAMES,
    Coded,
    Column,
    Vocabulary,
    as_array,
    classes_of,
    factorise,
    in_order,
    whole_if_so,
)

_SPOOLED_BYTES = 1 << 17  # in memory, before a temporary file takes over


class LabelSpool:
    """A buffer of labels or groups, since only the last of them settles how all are stored."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115
        self._coded: list[bool] = []  # for each piece
        self._vocabulary = Vocabulary()
        self._whole: set[Label] = set()
        self._fractional = False

    def append(self, column: Column) -> None:
        values = _as_numbers(column)
        self._coded.append(values is None)
        if values is None:
            values = self._vocabulary.encode(Coded(*factorise(column, "the data")))
        elif values.dtype.kind == "f":
            self._fractional = True
        elif len(self._whole) <= MOST_NAMES:
            self._whole.update(classes_of(values, "the data"))
        np.save(self._file, values)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """Yield each piece: as codes if any value is text, or else as the numbers themselves."""
        self._file.seek(0)
        for coded in self._coded:
            values = np.load(self._file)
            if coded or not self._vocabulary:
                yield values.astype(np.float64) if self._fractional else values
            else:
                yield self._vocabulary.encode(Coded.of(values, "the data"))

    @property
    def names(self) -> tuple[Label, ...]:
        """What the codes stand for, once they have been read; or the whole numbers, if few."""
        few = not self._fractional and len(self._whole) <= MOST_NAMES
        return tuple(self._vocabulary) or (in_order(list(self._whole)) if few else ())

    def close(self) -> None:
        self._file.close()


def _as_numbers(column: Column) -> NDArray[Any] | None:
    """Return the column as int64 or finite float64, or None if it has text."""
    if not isinstance(column, Coded) and column.dtype == object and float in set(map(type, column)):
        column = np.array(column.tolist())
    if not isinstance(column, Coded) and column.dtype.kind == "f":
        if not np.isfinite(column).all():
            raise InputError("the data has missing labels; drop those rows or fill them in")
        return whole_if_so(column.astype(np.float64))
    if not isinstance(column, Coded) and np.can_cast(column.dtype, np.int64):
        return column.astype(np.int64)
    names, places = factorise(column, "the data")
    values = as_array(names)
    return None if values.dtype == object else values[places]
