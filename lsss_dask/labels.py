"""Labels of any type become class numbers here, and nowhere else."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label
from lsss_dask.errors import InputError

_COUNTABLE_SPAN = 1 << 16  # integers this close together are counted, not sorted


def canonical(value: object, name: str = "the data") -> Label:
    """The one spelling of a label: 1, 1.0, True and " 1" are all 1, and text is stripped."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str):
        value = _whole_number_or_text(value.strip())
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str) and value:
        return value
    if isinstance(value, float) and not math.isnan(value):
        raise InputError(f"{name} has continuous labels, such as {value}; labels must be classes")
    if isinstance(value, float | str | None) or str(value) in ("<NA>", "NaT"):
        raise InputError(f"{name} has missing labels; drop those rows or fill them in")
    return str(value)


def _whole_number_or_text(text: str) -> Label:
    whole, _, fraction = text.partition(".")
    digits = whole[1:] if whole.startswith(("+", "-")) else whole
    return int(whole) if digits.isdecimal() and not fraction.strip("0") else text


def factorise(y: NDArray[Any], name: str) -> tuple[list[Label], Ints]:
    """The canonical form of each distinct value in `y`, and every row's place in that list."""
    if y.dtype.kind in "iub" and len(y):
        low, high = int(y.min()), int(y.max())
        if high - low < _COUNTABLE_SPAN and high < 1 << 63:
            offsets = y.astype(np.intp, copy=False) - low
            present = np.bincount(offsets) > 0
            labels: list[Label] = [low + int(offset) for offset in np.flatnonzero(present)]
            return labels, offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    y = y if y.dtype.isnative else y.astype(y.dtype.newbyteorder("="))
    import pandas as pd  # hashes text and objects of mixed type, where np.unique would sort

    places, distinct = pd.factorize(y.astype(object) if y.dtype.kind in "ST" else y, False, False)
    return [canonical(value, name) for value in distinct], places


def in_order(labels: Sequence[Label]) -> tuple[Label, ...]:
    """The distinct labels: numbers ascending, then text."""
    return tuple(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))


def classes_of(y: NDArray[Any], name: str) -> tuple[Label, ...]:
    return in_order(factorise(y, name)[0])


def encode(y: NDArray[Any], classes: Sequence[Label], name: str) -> tuple[Ints, Counter[Label]]:
    """Each row's place in `classes`, or `len(classes)`; and the rows of each label not there."""
    labels, places = factorise(y, name)
    number = {label: code for code, label in enumerate(classes)}
    codes = np.array([number.get(label, len(classes)) for label in labels], np.int32)
    unknown: Counter[Label] = Counter()
    if (codes == len(classes)).any():
        for label, count in zip(labels, np.bincount(places).tolist(), strict=True):
            if label not in number:
                unknown[label] += count
    return codes[places], unknown


def as_array(labels: Sequence[Label | None]) -> NDArray[Any]:
    whole = all(isinstance(label, int) and abs(label) < 1 << 63 for label in labels)
    return np.array(labels, np.int64 if whole else object)


class Coded(NamedTuple):
    """A column as its distinct values and each row's place among them. None is missing."""

    values: Sequence[Label | None]
    places: Ints

    @classmethod
    def of(cls, y: NDArray[Any], name: str) -> "Coded":
        return cls(*factorise(y, name))

    def take(self, rows: Ints) -> "Coded":
        used, places = np.unique(self.places[rows], return_inverse=True)
        return Coded([self.values[place] for place in used], places)

    def decoded(self) -> NDArray[Any]:
        return as_array(self.values)[self.places]


class Vocabulary(dict[Label, int]):
    """Codes for values, in the order that they are first seen."""

    def codes(self, values: Sequence[Label | None]) -> Ints:
        found = [-1 if value is None else self.setdefault(value, len(self)) for value in values]
        return np.array(found, np.int64)

    def encode(self, column: Coded) -> Ints:
        return self.codes(column.values)[column.places]
