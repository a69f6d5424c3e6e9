"""One date or time, as people write it or pack it into a number."""

import math
import re
import unicodedata
from datetime import date
from functools import lru_cache

import numpy as np

from lsss_dask.arrays import Floats

MINUTES_A_DAY = 1440
#: The beginning of a date such as 03/04/24, perhaps after its time or its weekday.
DAY_AND_MONTH = (
    r"^(?:\d\d?:[\d:]+,? )?(?:\D{2,12} )?"
    r"(?P<first>\d\d?)(?P<mark>[-/. ]+)(?P<second>\d\d?)[-/. ]+\d\d"
)
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH, _SPREADSHEET_2100 = 25_569, 73_051  # the serial numbers of 1970 and 2100
_LONGEST, _MOST_WORDS = 80, 5

#: How each month begins in English, French, German, Spanish, Italian, Portuguese, Dutch, the
#: Scandinavian languages and Russian, without accents.
_MONTHS = re.compile(
    r"\b(?:(jan|ene|gen|янв)|(feb|fev|фев)|(mar|mrz|maa|mrt|мар)|(apr|avr|abr|апр)"
    r"|(may|mai|mag|mei|maj|ма[ия])|(jun|juin|giu|июн)|(jul|juil|lug|июл)|(aug|aou|ago|авг)"
    r"|(sep|set|сен)|(oct|okt|ott|out|окт)|(nov|ноя)|(dec|dez|dic|дек))[^\W\d]{0,7}\b"
)
ZONES = {
    **dict.fromkeys(["z", "utc", "gmt", "wet"], 0),
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "jst": 9,
    "aest": 10,
    "edt": -4,
    "est": -5,
    "cdt": -5,
    "cst": -6,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
}
_CLOCK = re.compile(
    r"(?<![\d+])(?P<hour>\d\d?)"
    r"(?:[:h時时](?P<minute>\d\d)(?:[:分](?P<second>\d\d(?:[.,]\d+)?))?"
    r"|(?= ?[ap]\.? ?m\b))"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?)?"
    rf" ?(?P<zone>{'|'.join(ZONES)})?(?![a-z])"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b)?(?: ?[\[(].*)?"
)
_RESPELLINGS = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"(?<=\d{4}) \(\D+\)$", ""),  # JavaScript adds the zone's name
        (r"^(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d)", r"\1-\2-\3 \4:\5"),
        (r"(?<= \d\d:\d\d)(?=\d\d)", ":"),
        (r"(?<=\d )(\d\d?)\.(\d\d)\.(?=[\d.]+ ?[ap]m$)", r"\1:\2:"),  # Oracle
        (r"(?:上午|午前|오전) ?([\d:]+)", r" \1 am"),
        (r"(?:下午|午後|오후) ?([\d:]+)", r" \1 pm"),
    )
]
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e\+?\d+)?")
_WEEK = re.compile(r"(\d{4})-?w(\d\d)(?:-?(\d))?")
_QUARTER = re.compile(r"(?=.*(\d{4}))(?:\d{4}\W?)?q([1-4])(?:\W?\d{4})?")
_NO_TIME = (math.nan, math.nan)


@lru_cache(1 << 17)
def parse(text: str, day_first: bool | None, spreadsheet: bool = False) -> tuple[float, float]:
    """Minutes since 1970 on the wall clock, and that clock's minutes ahead of UTC.

    The first is NaN if this is no date, and the second if it has no zone. A time alone falls on the
    first day of 1970. `day_first` only settles dates that can be read both ways; if it is None,
    only those with slashes begin with the month.
    """
    text = text[: 2 * _LONGEST].strip().casefold()
    for pattern, usual in _RESPELLINGS:
        text = pattern.sub(usual, text)
    letters = unicodedata.normalize("NFKD", text)
    text = "".join(each for each in letters if unicodedata.category(each) != "Mn")
    if len(text) > _LONGEST or len(re.findall(r"[^\W\d]{2,}", text)) > _MOST_WORDS:
        return _NO_TIME
    if _NUMBER.fullmatch(text):
        minutes, offsets = from_numbers(np.array([float(text)]), spreadsheet)
        return float(minutes[0]), float(offsets[0])
    day_first = "/" not in text if day_first is None else day_first
    try:
        if not (clock := _CLOCK.search(text)):
            return _calendar_minutes(text, day_first), math.nan
        rest = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
        day = _calendar_minutes(rest, day_first) if rest else 0
        return day + _clock_minutes(clock), _offset(clock)
    except (ValueError, OverflowError):
        return _NO_TIME


def are_spreadsheet_days(numbers: Floats) -> bool:
    """Whether some are day numbers that would lie after 2040 if they counted from 1970."""
    return bool(((numbers >= _SPREADSHEET_EPOCH) & (numbers < _SPREADSHEET_2100)).any())


def from_numbers(numbers: Floats, spreadsheet: bool) -> tuple[Floats, Floats]:
    """Return what `parse` does, for day numbers, digits such as 20240131, and any Unix time.

    A small day number counts from 1970, as in R and Spark, unless it is from a `spreadsheet`.
    """
    minutes, offsets = np.full((2, len(numbers)), np.nan)
    days = (numbers > (366 if spreadsheet else 10_000)) & (numbers < 100_000)
    from_1900 = spreadsheet | (numbers[days] >= _SPREADSHEET_EPOCH)
    serials = numbers[days] - _SPREADSHEET_EPOCH * from_1900
    minutes[days] = np.floor(serials * MINUTES_A_DAY + 1e-3)
    for ticks, least in ((1, 1e5), (1e3, 1e10), (1e6, 1e13), (1e9, 1e16)):
        # Before 1973 only whole minutes count, which tells a birthday from a code such as 99999999.
        with np.errstate(invalid="ignore"):
            likely = (numbers >= 1e8 * ticks) | (numbers % (60 * ticks) == 0)
        unix = likely & (abs(numbers) >= least) & (abs(numbers) < 1e10 * ticks)
        minutes[unix], offsets[unix] = numbers[unix] // (60 * ticks), 0
    for scale in (1e6, 1e4, 1, 0.01):  # as YYYYMMDDhhmm
        digits = np.floor(numbers * scale + 1e-3)
        packed = (digits >= 1900e8) & (digits < 2101e8)
        whole = digits[packed].astype(np.int64)
        year, month, day, hour, minute = (
            whole // 10**8,
            *(whole // 100**k % 100 for k in (3, 2, 1, 0)),
        )
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        first = months.astype("M8[m]").astype(np.int64)
        found = first + np.maximum(day - 1, 0) * MINUTES_A_DAY + hour * 60 + minute
        in_month = found < (months + 1).astype("M8[m]").astype(np.int64)
        valid = (month >= 1) & (month <= 12) & in_month & (hour < 24) & (minute < 60)
        packed[packed] = valid
        minutes[packed], offsets[packed] = found[valid], np.nan
    return minutes, offsets


def _clock_minutes(clock: re.Match[str]) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    if hour > 24 or minute > 59:
        raise ValueError(clock[0])
    hour = hour % 12 + 12 * (clock["half"] == "p") if clock["half"] else hour
    return 60 * hour + minute + float((clock["second"] or "0").replace(",", ".")) / 60


def _offset(clock: re.Match[str]) -> float:
    if clock["sign"]:
        return int(f"{clock['sign']}1") * (60 * int(clock["hours"]) + int(clock["minutes"] or 0))
    return 60 * ZONES.get(clock["zone"], math.nan)


def _calendar_minutes(text: str, day_first: bool) -> int:
    """Minutes since 1970 of a day, week, month or quarter. Raises ValueError if it is none."""
    fields, hour, minute = re.findall(r"\d+", text), 0, 0
    if week := _WEEK.fullmatch(text):
        day = date.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 1))
    elif quarter := _QUARTER.fullmatch(text):
        day = date(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
    elif months := [found.lastindex or 0 for found in _MONTHS.finditer(re.sub(r"\d", " ", text))]:
        *days, year = sorted(fields, key=lambda field: len(field) == 4)
        # The last is the month, since a weekday may begin as one does.
        (day_of_month,) = days or ["1"]
        day = date(_year(year), months[-1], int(day_of_month))
    elif len(fields) == 2 and max(map(len, fields)) == 4:
        month, year = sorted(fields, key=len)
        day = date(int(year), int(month), 1)
    else:
        first, second, third = fields[:3]
        day = _numeric_day(first, second, third, day_first)
        if len(fields) > 3 and len(fields[3]) <= 2:  # a clock with dots; or else a period's end
            hour, minute = map(int, [*fields[3:], "0"][:2])
    return (day.toordinal() - _EPOCH) * MINUTES_A_DAY + 60 * hour + minute


def _numeric_day(first: str, second: str, third: str, day_first: bool) -> date:
    if len(first) == 4:
        return date(int(first), int(second), int(third))
    a, b = int(first), int(second)
    return (
        date(_year(third), b, a) if a > 12 or (day_first and b <= 12) else date(_year(third), a, b)
    )


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    year = int(digits)
    century = 2000 if year < 40 else 1900  # two-digit years are most often of births
    return year if len(digits) == 4 else century + year
