"""Which parts of each date become features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Self

import numpy as np
import pyarrow as pa
from msgspec import structs

from lsss_dask.arrays import Floats
from lsss_dask.data.dates import MINUTES_A_DAY
from lsss_dask.encoding.dates.clock import Clock
from lsss_dask.encoding.dates.columns import PARTS, Date, Interval
from lsss_dask.encoding.kinds import Sample
from lsss_dask.encoding.learning.pool import Pool, share_matching

#: The parts that go with each, and the days that the dates must span before it means anything.
_CYCLES = {
    "day of the year": (("sine of the year", "cosine of the year"), 400),
    "day of the month": ((), 80),
    "weekday": ((), 10),
    "hour": (("sine of the day", "cosine of the day"), 0),
}
_LEAST_DISTANCE = 0.2  # Kolmogorov-Smirnov, from which a part tells the target from its sources
_TAIL = 0.001  # of the dates, at each end, which may be codes such as 9999-12-31
_MOST_PAIRS = 15
_LEAST_PARSED = 0.7  # of a column's cells; the others are taken to be missing
_DATED = (
    r"^(\D{0,25}\d\d?\D{1,16}|\D{3,12})(\d\d?\D{1,3})?(1[89]|2[01])\d\d(\D|$)"
    r"|^(1[89]|2[01])\d\d(\D{1,2}\d\d?(\D|$)|\d{4}t)|^(\S+ +){0,3}\d\d?:\d\d"
)


@dataclass(frozen=True, eq=False)
class Dates:
    """One column's dates in the pool."""

    name: str
    clock: Clock
    days: Floats  # since 1970

    @classmethod
    def of(cls, name: str, pool: Pool, counts: bool = False) -> Self:
        having = [each for each in pool.samples if name in each.columns]
        inputs = {each.identity.input: (each.columns[name], each.cells) for each in having}
        clock = Clock(counts=True) if counts else Clock.of(inputs)

        def read(sample: Sample) -> Floats:
            return clock.minutes(sample.columns[name], sample.cells, sample.identity.input)

        return cls(name, clock, np.concatenate(pool.stacked(name, read, np.nan)) / MINUTES_A_DAY)

    @property
    def has_days(self) -> bool:
        """Whether they are dates, and not only times of day or counts."""
        return bool(np.ptp(_range(self.days)) > 1) and not self.clock.counts


def dates_in(name: str, pool: Pool) -> Dates | None:
    """The column's dates, if that is what it holds."""
    kind = pool.kinds[name]
    columns = [each.columns[name] for each in pool.samples if name in each.columns]
    column = next((each for each in columns if each.null_count < len(each)), None)
    if column is None or kind == "numbers" or pa.types.is_duration(column.type):
        return None
    if pa.types.is_temporal(column.type):
        return Dates.of(name, pool)
    text = pool.text(name)
    if kind != "dates":  # small numbers only count, and codes such as 1.2.10 are no dates
        counts = kind == "the time" and all(map(pool.samples[0].cells.are_numbers, columns))
        pattern = _DATED + r"|^\d{8}|/" if kind == "the time" else _DATED
        if share_matching(text, r"^\d{8}" if counts else pattern) < _LEAST_PARSED:
            return Dates.of(name, pool, counts=True) if counts else None
    found = Dates.of(name, pool)
    n_read = np.count_nonzero(~np.isnan(found.days))
    return found if n_read > _LEAST_PARSED * (len(text) - text.null_count) else None


def fit_dates(found: Sequence[Dates], pool: Pool, are_needed: bool) -> list[Date | Interval]:
    """The features of the dates that say something about the label, alone or as a pair."""
    dates = {each.name: date for each in found if (date := _date(each, pool))}
    with_days = [each for each in found if each.name in dates and each.has_days]
    pairs = islice(combinations(with_days, 2), _MOST_PAIRS)
    intervals = [
        Interval(second.name, second.clock, first.name, first.clock, *_limits(gaps, pool))
        for first, second in pairs
        if pool.predicts(gaps := second.days - first.days)
    ]
    paired = {name for each in intervals for name in (each.name, each.since)}
    useful = []
    for each in (each for each in found if each.name in dates):
        date = dates[each.name]
        if are_needed or each.name in paired or _predicts(date, each.days, pool):
            useful.append(date)
        elif pool.supervision.keeps_dates and "date" in date.kept:
            useful.append(structs.replace(date, kept=("date",)))
    return [*useful, *intervals]


def _date(dates: Dates, pool: Pool) -> Date | None:
    """Return a `Date` of the parts that are safe, or None if there are none.

    The time column's own date is one if the label drifts: later rows then get the latest level,
    where a model without it would put the drift down to any column that wanders too.
    """
    days, kept = dates.days, []
    span = np.ptp(_range(days))
    is_time = pool.kinds[dates.name] == "the time"
    if (
        (span > 1 or dates.clock.counts)
        and _is_safe(days, pool)
        and (not is_time or pool.supervision.keeps_dates or _predicts_anywhere(days, pool))
    ):
        kept.append("date")
    for part, (smooth, least_span) in () if dates.clock.counts else _CYCLES.items():
        values = PARTS[part](days)
        if span >= least_span and _is_safe(values, pool):
            predicts = pool.predicts(values)
            kept += [part] * (predicts or part != "day of the month") + [*smooth] * predicts
    limits = _limits(days, pool)
    return Date(dates.name, dates.clock, tuple(kept), *limits, is_time) if kept else None


def _predicts(date: Date, days: Floats, pool: Pool) -> bool:
    parts = [np.isnan(days) * 1.0, *(PARTS[part](days) for part in date.kept)]
    return any(_predicts_anywhere(values, pool) for values in parts)


def _is_safe(values: Floats, pool: Pool) -> bool:
    """Whether they vary, and do more than tell the target from its sources."""
    varies = len(np.unique(values[~np.isnan(values)])) > 1
    return varies and (not _separates(values, pool) or _predicts_anywhere(values, pool))


def _predicts_anywhere(values: Floats, pool: Pool) -> bool:
    return pool.predicts(values) or pool.predicts(values, in_target=True)


def _separates(values: Floats, pool: Pool) -> bool:
    target, sources = (
        np.sort(values[side & ~np.isnan(values)]) for side in (pool.is_target, ~pool.is_target)
    )
    if not (len(target) and len(sources)):
        return False
    points = np.r_[target, sources]
    below = [np.searchsorted(side, points, "right") / len(side) for side in (target, sources)]
    by_chance = 1.63 * np.sqrt(1 / len(target) + 1 / len(sources))  # at the 1% level
    return bool(np.abs(below[0] - below[1]).max() > min(max(_LEAST_DISTANCE, by_chance), 0.9))


def _limits(values: Floats, pool: Pool) -> tuple[float, float]:
    """The range that is learnt.

    A target that lies beyond its sources counts as their last day, unless its own labels drift.
    """
    only_tells_apart = _separates(values, pool) and not pool.predicts(values, in_target=True)
    return _range(values[~pool.is_target] if only_tells_apart else values)


def _range(values: Floats) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest") if len(known) else (0, 0)
    return float(low), float(high)
