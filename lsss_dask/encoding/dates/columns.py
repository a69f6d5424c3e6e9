"""The features of a date: where it falls in time, in the year, in the week and in the day."""

from collections.abc import Callable, Mapping

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.dates import MINUTES_A_DAY
from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.columns import Column
from lsss_dask.encoding.dates.clock import Clock
from lsss_dask.errors import InputError

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAYS_A_YEAR = 365.2425


def _day_within(days: Floats, unit: str) -> Floats:
    whole = np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]")
    return np.where(np.isnan(days), np.nan, (whole - whole.astype(f"M8[{unit}]")).astype(int) + 1)


#: From days since 1970. A cycle's sine and cosine join its two ends, for the smooth learners.
PARTS: Mapping[str, Callable[[Floats], Floats]] = {
    "date": lambda days: days,
    "day of the year": lambda days: _day_within(days, "Y"),
    "sine of the year": lambda days: np.sin(2 * np.pi * (days / _DAYS_A_YEAR % 1)),
    "cosine of the year": lambda days: np.cos(2 * np.pi * (days / _DAYS_A_YEAR % 1)),
    "day of the month": lambda days: _day_within(days, "M"),
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "hour": lambda days: np.rint(days % 1 * MINUTES_A_DAY) / 60,
    "sine of the day": lambda days: np.sin(2 * np.pi * (days % 1)),
    "cosine of the day": lambda days: np.cos(2 * np.pi * (days % 1)),
}


class Date(Column, frozen=True):
    """A column of dates. One beyond training's range is clipped in time, but not in any cycle."""

    clock: Clock
    kept: tuple[str, ...]  # of `PARTS`
    first: float  # days since 1970
    last: float
    is_time: bool = False  # then a row without a date is taken to be of the last

    @property
    def absent(self) -> float | Floats:
        return np.array([self.last if self.is_time and p == "date" else np.nan for p in self.kept])

    @property
    def parts(self) -> tuple[str, ...]:
        return ("order",) if self.clock.counts else self.kept

    @property
    def categories(self) -> Mapping[int, tuple[str, ...]]:
        return {self.kept.index("weekday"): _WEEKDAYS} if "weekday" in self.kept else {}

    def transform(self, batch: Batch) -> Floats:
        days = _days(batch, self.name, self.clock)
        values = [
            np.clip(days, self.first, self.last) if part == "date" else PARTS[part](days)
            for part in self.kept
        ]
        found = np.where(np.isnan(days)[:, None], self.absent, np.column_stack(values))
        return found.astype(np.float32)


class Interval(Column, frozen=True):
    """The days since the date in another column, within the range that training had."""

    clock: Clock
    since: str
    since_clock: Clock
    least: float
    most: float

    @property
    def parts(self) -> tuple[str, ...]:
        return (f"gap in days from {self.since!r}",)

    def transform(self, batch: Batch) -> Floats:
        gaps = _days(batch, self.name, self.clock) - _days(batch, self.since, self.since_clock)
        return np.clip(gaps, self.least, self.most).astype(np.float32)[:, None]


def _days(batch: Batch, name: str, clock: Clock) -> Floats:
    if name not in batch.columns:
        return np.full(len(batch), np.nan)
    if clock.counts and not batch.cells.are_numbers(batch.columns[name]):
        raise InputError(f"column {name!r} of {batch.owner} must be numbers, as it was in training")
    if not batch.identity and len(batch) > 1 and clock.misreads(batch.columns[name], batch.cells):
        raise InputError(
            f"column {name!r} of {batch.owner} has its days and months in an order that the model "
            "did not learn, so it would misread dates such as 03/04/2024; write them as 2024-04-03"
        )
    number = batch.identity.input if batch.identity else None
    return clock.minutes(batch.columns[name], batch.cells, number) / MINUTES_A_DAY
