"""Whether a chunk that is not stored was left out for being empty, or was lost.

Both read as the fill value, so the stored chunks above and below it decide. It is taken as empty if
other values are so rare in them that a chunk could lack them by chance, if a run of the fill value
carries on into one of them, or if the array is sorted and the fill value belongs there.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Bools

Place: TypeAlias = tuple[int, ...]  # of a file among those of its array

_UNLIKELY = 1e-4


@dataclass(frozen=True)
class Gap:
    """A run of absent files along the first axis."""

    down: range
    across: Place

    def __contains__(self, place: Place) -> bool:
        return place[0] in self.down and place[1:] == self.across


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    tile: tuple[int, ...]
    fill: Any
    is_stored: Callable[[Place], bool]
    read: Callable[[tuple[slice, ...]], NDArray[Any]]

    @property
    def counts(self) -> list[int]:
        return [math.ceil(n / size) for n, size in zip(self.shape, self.tile, strict=True)]

    def region(self, place: Place) -> tuple[slice, ...]:
        axes = zip(place, self.tile, self.shape, strict=True)
        return tuple(slice(i * size, min((i + 1) * size, n)) for i, size, n in axes)

    def is_empty(self, values: NDArray[Any]) -> bool:
        return bool(self._is_fill(values[:1]).all() and self._is_fill(values).all())

    def plausible_gap(self, place: Place) -> Gap | None:
        """The gap that an absent file lies in, unless it looks lost."""
        above, below = self._stored_around(place)
        sides = {step: (i, *place[1:]) for step, i in ((-1, above), (1, below)) if i is not None}
        tiles = [self.read(self.region(each))[::step] for step, each in sides.items()]
        down = range(0 if above is None else above + 1, self.counts[0] if below is None else below)
        if len(self.shape) > 1 and not self._stored_beside(place):
            return None  # no table has rows with nothing in them
        if len(self.shape) > 1:
            down = range(place[0], place[0] + 1)
        plausible = (
            self._suggest_empty(place, tiles, list(sides)) if tiles else self._empty_columns(place)
        )
        return Gap(down, place[1:]) if plausible else None

    def _suggest_empty(self, place: Place, tiles: Sequence[NDArray[Any]], steps: list[int]) -> bool:
        """Whether the stored `tiles` suggest an empty gap. Each starts at it and leads away."""
        empty: list[Any] = [
            self._is_fill(tile).reshape(len(tile), -1).all(axis=1) for tile in tiles
        ]
        if any(rows.all() for rows in empty):
            return False  # this writer stores empty chunks
        own = self.region(place)[0]
        by_chance = np.concatenate(empty).mean() ** (own.stop - own.start) * self.counts[0]
        return bool(
            by_chance > _UNLIKELY or any(map(_starts_with_run, empty)) or self._sorted(tiles, steps)
        )

    def _sorted(self, tiles: Sequence[NDArray[Any]], steps: list[int]) -> bool:
        if len(self.shape) > 1 or tiles[0].dtype.kind not in "biuf":
            return False
        first, last = (self.read((slice(row, row + 1),)) for row in (0, self.shape[0] - 1))
        sides = dict(zip(steps, tiles, strict=True))
        values = np.r_[first, sides.get(-1, first)[::-1], self.fill, sides.get(1, last), last]
        return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())

    def _empty_columns(self, place: Place) -> bool:
        """Whether columns with no stored file at all are empty. Losses are not so tidy."""
        if len(self.shape) == 1 or self.counts[0] > 1:
            return len(self.shape) > 1
        beside = self.read(self.region(self._stored_beside(place) or place))
        return bool(self._is_fill(beside).mean() > 0.5)

    def _stored_beside(self, place: Place) -> Place | None:
        nearest_first = sorted(range(self.counts[1]), key=lambda column: abs(column - place[1]))
        others = ((place[0], column, *place[2:]) for column in nearest_first)
        return next(filter(self.is_stored, others), None)

    def _stored_around(self, place: Place) -> tuple[int | None, int | None]:
        """Find the stored files at the ends of the gap, by leaps: sorted labels leave long gaps."""

        def stored(down: int) -> bool:
            return self.is_stored((down, *place[1:]))

        directions = (range(place[0], -1, -1), range(place[0], self.counts[0]))
        above, below = (_galloping_search(indices, stored) for indices in directions)
        if above is None and below is None:
            above, below = (next(filter(stored, indices), None) for indices in directions)
        return above, below

    def _is_fill(self, values: NDArray[Any]) -> Bools:
        found: Bools = values == self.fill if self.fill == self.fill else values != values
        return found


def _starts_with_run(empty: Bools) -> bool:
    """Whether the empty rows at the start are too many for how rare they are after it."""
    length = int(np.argmin(empty))
    share = (empty[length:].sum() + 0.01) / (len(empty) - length)
    return bool(share**length < _UNLIKELY)


def _galloping_search(indices: range, stored: Callable[[int], bool]) -> int | None:
    """Return a stored index that follows an absent one, or None. `indices[0]` is absent."""
    low, high = 0, 1
    while low < len(indices) - 1 and not stored(indices[high]):
        low, high = high, min(2 * high, len(indices) - 1)
    if low == len(indices) - 1:
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if stored(indices[middle]) else (middle, high)
    return indices[high]
