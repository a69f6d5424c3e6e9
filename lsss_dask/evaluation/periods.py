"""Times cut into a few round periods, such as months."""

import math
from collections.abc import Iterator

import numpy as np

from lsss_dask.arrays import Floats, Ints

_MOST_PERIODS, _FEWEST_ROWS = 13, 100
#: Readers give dates as seconds since 1970. Numbers of this size are seldom anything else.
_DATES = (1e8, 1e10)
_CALENDAR = (("m", 1), ("m", 10), ("h", 1), ("h", 6), ("D", 1), ("D", 7), ("M", 1), ("M", 3))
_MONDAY = 4  # days after the first of 1970


def periods_of(times: Floats) -> tuple[list[str], Ints]:
    """Return the start of each period that has rows, in order, and each row's period.

    Periods are the shortest round ones that are few, and have enough rows on average.
    """
    most = min(max(len(times) // _FEWEST_ROWS, 2), _MOST_PERIODS)
    distinct, places = np.unique(times, return_inverse=True)
    is_date = _DATES[0] < np.median(times) < _DATES[1] and abs(distinct).max() < 1e12
    for starts in (_in_calendar if is_date else _in_numbers)(distinct):
        if np.count_nonzero(starts[1:] != starts[:-1]) < most:
            break
    starts, periods = np.unique(starts, return_inverse=True)
    if starts.dtype == "datetime64[h]":
        starts = starts.astype("datetime64[m]")
    names = [str(start).replace("T", " ") if is_date else f"{start:z.12g}" for start in starts]
    return names, periods[places]


def _in_calendar(seconds: Floats) -> Iterator[Floats]:
    moments = seconds.astype("datetime64[s]")
    for unit, step in (*_CALENDAR, *(("Y", step) for step in (1, 2, 5, 10, 100, 1000))):
        starts, origin = moments.astype(f"datetime64[{unit}]"), _MONDAY * (step == 7)
        if unit not in "mh" or (seconds % 86_400).any():
            yield starts - (starts.astype(np.int64) - origin) % step


def _in_numbers(times: Floats) -> Iterator[Floats]:
    yield times
    unit = 10.0 ** math.floor(math.log10(np.ptp(times) / _MOST_PERIODS))
    for step in (1, 2, 5, 10, 20, 50, 100, 200):
        yield np.floor(times / (step * unit)) * (step * unit)
