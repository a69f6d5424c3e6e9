"""How a column's dates are read: the order of day and month, and whose wall clock counts."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec import Struct

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.dates import (
    DAY_AND_MONTH,
    MINUTES_A_DAY,
    are_spreadsheet_days,
    from_numbers,
    parse,
)

if TYPE_CHECKING:
    from lsss_dask.encoding.cells import Cells

_MINUTES = r"(?P<hour>(?:^|[^-+:\d])\d\d?):(?P<minute>[0-5]\d)(?::\d\d(?:[.,]\d+)?)?"
_PROBED_CELLS = 1024
_TICKS_A_MINUTE = {"s": 60, "ms": 60 * 10**3, "us": 60 * 10**6, "ns": 60 * 10**9}


class Clock(Struct, frozen=True):
    """How one column's dates are read.

    A time with a zone is moved to `zone`, unless its offset is a local one. Others stay.
    """

    day_first: bool | None = None  # None if no training input showed the order
    other_order: tuple[int, ...] = ()  # the training inputs that show the opposite
    zone: str | None = None
    local_offsets: tuple[int, ...] = ()  # in minutes
    counts: bool = False  # its plain numbers only give an order, and each stands for a day
    spreadsheet: bool = False  # all of its day numbers count from 1900

    @classmethod
    def of(cls, inputs: Mapping[int, tuple[Any, "Cells"]]) -> Self:
        """The clock for a column, from its sample in each input. The first has most say."""
        import pyarrow as pa

        shown = {number: _day_first_shown(*each) for number, each in inputs.items()}
        day_first = next((own for own in shown.values() if own is not None), None)
        other_order = tuple(n for n, own in shown.items() if own not in (None, day_first))
        spreadsheet = any(
            are_spreadsheet_days(cells.numbers(column).to_numpy(zero_copy_only=False))
            for column, cells in inputs.values()
            if not pa.types.is_temporal(column.type) and cells.are_numbers(column)
        )
        zones, offsets = [], Counter[int]()
        for column, cells in inputs.values():
            own = _written(column, cells, day_first, spreadsheet)[1]
            if len(own := own[~np.isnan(own)].astype(int)):
                zones.append(getattr(column.type, "tz", None) if own.any() else "UTC")
                # UTC beside other zones says how times were stored, not where they happened.
                offsets.update(own.tolist() if own.any() else ())
        local = [zone for zone in dict.fromkeys(zones) if zone != "UTC"] or zones[:1]
        if not local or (len(local) == 1 and local[0]):
            return cls(day_first, other_order, next(iter(local), None), spreadsheet=spreadsheet)
        usual = offsets.most_common(1)[0][0]
        fixed = f"{'-' if usual < 0 else '+'}{abs(usual) // 60:02}:{abs(usual) % 60:02}"
        return cls(
            day_first,
            other_order,
            local[0] or fixed,
            tuple(sorted(offsets)),
            spreadsheet=spreadsheet,
        )

    def minutes(self, column: Any, cells: "Cells", number: int | None = None) -> Floats:
        """Minutes since 1970 on the wall clock, or NaN. `number` is that of a training input."""
        import pyarrow as pa

        if self.counts:
            return np.asarray(cells.numbers(column).to_numpy(zero_copy_only=False) * MINUTES_A_DAY)
        day_first = not self.day_first if number in self.other_order else self.day_first
        minutes, offsets = _written(column, cells, day_first, self.spreadsheet)
        foreign = ~(np.isnan(minutes + offsets) | np.isin(offsets, self.local_offsets))
        if self.zone and foreign.any():
            seconds = (60 * (minutes - offsets)[foreign]).astype(np.int64)
            minutes[foreign] = _typed(pa.array(seconds, pa.timestamp("s", self.zone)))[0]
        return minutes

    def misreads(self, column: Any, cells: "Cells") -> bool:
        """Whether these dates plainly have the other order, and some would be taken for others."""
        step = len(column) // _PROBED_CELLS + 1
        first, second, slashes = _days_and_months(
            column.take(np.arange(0, len(column), step)), cells
        )
        day_first = ~slashes if self.day_first is None else self.day_first
        day, month = np.where(day_first, [first, second], [second, first])
        return bool((month > 12).any() and (day <= 12).all() and (day != month)[month <= 12].any())


def _day_first_shown(column: Any, cells: "Cells") -> bool | None:
    """Whether days come first, or None if no day over 12 shows it."""
    first, second = (np.count_nonzero(each > 12) for each in _days_and_months(column, cells)[:2])
    return bool(first > second) if first or second else None


def _days_and_months(column: Any, cells: "Cells") -> tuple[Ints, Ints, Bools]:
    """Return the first two numbers of each distinct date like 03/04/24, and if it has slashes."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from lsss_dask.encoding.cells import is_text
    from lsss_dask.encoding.strings import strings

    text = strings(column, cells).unique() if is_text(column.type) else pa.array([], pa.string())
    found = pc.extract_regex(text, DAY_AND_MONTH).drop_null()
    first, second = (found.field(name).cast("i4").to_numpy() for name in ("first", "second"))
    return first, second, np.asarray(pc.equal(found.field("mark"), "/"))


def _written(
    column: Any, cells: "Cells", day_first: bool | None, spreadsheet: bool
) -> tuple[Floats, Floats]:
    """Each cell's own wall clock and offset from UTC, in minutes."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from lsss_dask.encoding.cells import is_number
    from lsss_dask.encoding.strings import strings

    if is_number(column.type):
        return from_numbers(cells.numbers(column).to_numpy(zero_copy_only=False), spreadsheet)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _typed(column)
    text = strings(column.cast(pa.string()) if pa.types.is_time(column.type) else column, cells)
    with suppress(pa.ArrowInvalid):
        text[:16].cast(pa.timestamp("us"))  # each bad cell slows a cast
        return _typed(text.cast(pa.timestamp("us")))
    # Without its minutes a column has few distinct values, and each is parsed once.
    past = pc.struct_field(pc.extract_regex(text, _MINUTES), "minute").cast("i4").fill_null(0)
    hours = pc.replace_substring_regex(text, _MINUTES, r"\1:00").fill_null("").dictionary_encode()
    parsed = np.array(
        [parse(each, day_first, spreadsheet) for each in hours.dictionary.to_pylist()]
    )
    minutes, offsets = parsed.reshape(-1, 2)[hours.indices.to_numpy()].T
    return np.floor(minutes) + past.to_numpy(), offsets


def _typed(column: Any) -> tuple[Floats, Floats]:
    import pyarrow as pa
    import pyarrow.compute as pc

    def minutes(times: Any) -> Floats:
        ticks = times.cast(pa.int64()).fill_null(0).to_numpy()
        known = times.is_valid().to_numpy(zero_copy_only=False)
        return np.where(known, ticks // _TICKS_A_MINUTE[times.type.unit], np.nan)

    column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
    if column.type.tz is None:
        return minutes(column), np.full(len(column), np.nan)
    wall = minutes(pc.local_timestamp(column))
    return wall, wall - minutes(column)
