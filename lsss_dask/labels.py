"""Labels and groups of any type get one spelling here, and become class numbers."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label
from lsss_dask.errors import InputError

MOST_NAMES = 1_000  # of the labels or groups that a schema lists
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


def as_written(text: str) -> Label:
    """A label that keeps its spelling: "42" is still the number, but "042" is not."""
    label = _whole_number_or_text(text)
    return label if str(label) == text else text


def factorise(y: "Column", name: str) -> tuple[list[Label], Ints]:
    """The canonical form of each distinct value in `y`, and every row's place in that list."""
    if isinstance(y, Coded):
        y = y.compact()
        found = [canonical(None, name) if value is None else value for value in y.values]
        return found, y.places
    if y.dtype.kind in "iub" and len(y):
        low, high = int(y.min()), int(y.max())
        if high - low < _COUNTABLE_SPAN and high < 1 << 63:
            offsets = y.astype(np.intp, copy=False) - low
            if high - low <= 1:  # both ends occur, so there is nothing to count
                return list(range(low, high + 1)), offsets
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


def classes_of(y: "Column", name: str) -> tuple[Label, ...]:
    return in_order(factorise(y, name)[0])


def encode(y: "Column", classes: Sequence[Label], name: str) -> tuple[Ints, Counter[Label]]:
    """Each row's place in `classes`, or `len(classes)`; and the rows of each label not there."""
    labels, places = factorise(y, name)
    number = {label: code for code, label in enumerate(classes)}
    codes = np.array([number.get(label, len(classes)) for label in labels], np.int32)
    unknown: Counter[Label] = Counter()
    if (codes == len(classes)).any():
        for label, count in zip(labels, np.bincount(places).tolist(), strict=True):
            if label not in number:
                unknown[label] += count
    return codes.take(places), unknown


def whole_if_so(values: NDArray[Any]) -> NDArray[Any]:
    """Return floats as int64 if all are whole and none is missing, or else as they are."""
    whole = (values == np.floor(values)).all() and (abs(values) < 1 << 63).all()
    return values.astype(np.int64) if whole else values


def as_array(labels: Sequence[Label | None]) -> NDArray[Any]:
    whole = all(isinstance(label, int) and abs(label) < 1 << 63 for label in labels)
    return np.array(labels, np.int64 if whole else object)


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its values, each already in its one spelling, and each row's place among them.

    It indexes and converts like an array. A value may be unused or repeated; None is missing.
    """

    values: Sequence[Label | None]
    places: Ints

    @classmethod
    def of(cls, y: "Column", name: str) -> "Coded":
        return y if isinstance(y, Coded) else cls(*factorise(y, name))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        places = self.places[index]
        return Coded(self.values, places) if np.ndim(places) else self.values[places]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.decoded(), dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return as_array(self.compact().values).dtype

    def take(self, rows: Ints) -> "Coded":
        return Coded(self.values, self.places[rows]).compact()

    def compact(self) -> "Coded":
        """Return the column with only the values that occur, each listed once."""
        used = np.bincount(self.places, minlength=len(self.values)) > 0
        number: dict[Label | None, int] = {}
        new = [
            number.setdefault(value, len(number)) if occurs else 0
            for value, occurs in zip(self.values, used.tolist(), strict=True)
        ]
        if len(number) == len(self.values):
            return self
        return Coded(list(number), np.array(new, np.intp)[self.places])

    def decoded(self) -> NDArray[Any]:
        used = self.compact()
        return as_array(used.values)[used.places]

    def tolist(self) -> list[Any]:
        return list(self.decoded().tolist())


Column: TypeAlias = NDArray[Any] | Coded


def stack_columns(parts: Sequence[Column], name: str = "the data") -> Column:
    """Concatenate columns. The result is `Coded` if any part is."""
    if not any(isinstance(part, Coded) for part in parts):
        return np.concatenate(parts)
    vocabulary = Vocabulary()
    codes = np.concatenate([vocabulary.encode(Coded.of(part, name).compact()) for part in parts])
    if (codes < 0).any():
        return Coded([*vocabulary, None], np.where(codes < 0, len(vocabulary), codes))
    return Coded(list(vocabulary), codes)


class Vocabulary(dict[Label, int]):
    """Codes for values, in the order that they are first seen."""

    def codes(self, values: Sequence[Label | None]) -> Ints:
        found = [-1 if value is None else self.setdefault(value, len(self)) for value in values]
        return np.array(found, np.int64)

    def encode(self, column: Coded) -> Ints:
        return self.codes(column.values)[column.places]
