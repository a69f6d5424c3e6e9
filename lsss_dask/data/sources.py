"""Which source each row is from: its input, or in a grouped input, its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Ints, Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError

MOST_SOURCES = 1_000


@dataclass(frozen=True)
class SourceInput:
    """One input's place in a job. Its groups are found as it is read."""

    number: int
    name: str
    offset: int  # the rows in the inputs before it

    @classmethod
    def of_each(cls, datasets: Sequence[Dataset]) -> list[Self]:
        offsets = np.cumsum([0, *(data.n_rows for data in datasets)]).tolist()
        return [cls(i, data.name, offsets[i]) for i, data in enumerate(datasets)]

    def sources_of(self, rows: Rows) -> tuple[tuple[Label, ...], Ints]:
        """The groups that occur, or else this input's number, and each row's place among them."""
        if rows.groups is None:
            return (self.number,), np.zeros(len(rows), np.intp)
        sources, places = distinct_in_order(rows.groups, f"the group column of {self.name}")
        require_few(sources)
        return sources, places


def distinct_in_order(column: Any, name: str) -> tuple[tuple[Label, ...], Ints]:
    """The labels that occur, and each row's place among them."""
    found, places = labels.factorise(column, name)
    occurring = labels.in_order([found[place] for place in np.flatnonzero(np.bincount(places))])
    return occurring, places_in(occurring, found)[places]


def places_in(known: Sequence[Label], labels: Sequence[Label]) -> Ints:
    """Each label's place in `known`, or -1."""
    place = {label: number for number, label in enumerate(known)}
    return np.array([place.get(label, -1) for label in labels], np.intp)


def require_few(sources: Sequence[Label], most: int = MOST_SOURCES) -> None:
    """Raise if there are more than `most` sources."""
    if len(sources) > most:
        raise InputError(f"there are more than {most:,} groups; is it the right column?")
