"""Times as numbers that mean the same in every input: seconds since 1970, unless they only count.

How a value is read depends on the forms that its column takes, which add up over a table's parts.
"""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.dates import DAY_AND_MONTH, ZONES, parse
from lsss_dask.data.spelling import PLAIN_NUMBER
from lsss_dask.errors import InputError

_ZONE = rf"(?i)\d:\d\d[:.\d]*(?: ?[ap]m)? ?({'|'.join(ZONES)}|[-+]\d\d(?::?\d\d)?)$"
_UTC = "(?i)[-+][0:]+|" + "|".join(name for name, hours in ZONES.items() if not hours)
_ORDERS = frozenset({"day first", "month first"})
#: Dates written as one number, such as 20230105, by the factor that the time of day adds.
_DIGITS = {"%Y%m%d": 1, "%Y%m%d%H%M": 10**4, "%Y%m%d%H%M%S": 10**6}
_YEAR_LAST = "year last"  # as in 31012023, whose order as a number is not that in time
_TICKS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_UNIX_YEARS = (4.7e8, 4.1e9)  # 1985 to 2100, in which no two units overlap


def time_forms(column: Any) -> set[str]:
    """The forms that the values of a pandas Series take."""
    if column.dtype.kind == "M":
        zone = getattr(column.dtype, "tz", None)
        utc = str(zone) in ("UTC", "+00:00", "Etc/UTC")
        return {"dates", "no zone" if zone is None else "UTC" if utc else "zone"}
    if column.dtype.kind == "m":
        return {"counts"}
    numbers, text, _ = _split(column)
    forms = _forms_of_numbers(numbers[~np.isnan(numbers)])
    if not len(text):
        return forms
    parts, zones = text.str.extract(DAY_AND_MONTH).dropna(), text.str.extract(_ZONE)[0]
    shown = {
        "day first": parts["first"].astype(int).gt(12),
        "month first": parts["second"].astype(int).gt(12),
        "no zone": zones.isna(),
        "zone": ~zones.dropna().astype(str).str.fullmatch(_UTC),
    }
    return {"dates", *forms, *(form for form, values in shown.items() if values.any())}


def agreed_forms(forms: Mapping[str, Set[str]], column: str) -> dict[str, frozenset[str]]:
    """Each input's forms, with the others' order of day and month if it shows none itself.

    Raises an `InputError` if the inputs' times cannot be compared.
    """
    units = {name: _unit(own) for name, own in forms.items()}
    if unordered := [name for name in forms if units[name] == _YEAR_LAST]:
        raise InputError(
            f"the time column {column!r} of {unordered[0]} seems to have dates such as 31012023, "
            "which may begin with the day or the month; write them as 2023-01-31"
        )
    dated = [n for n in forms if "dates" in forms[n] or units[n] not in (None, "counts", "seconds")]
    naive = [name for name, own in forms.items() if "no zone" in own or units[name] in _DIGITS]
    zoned = [name for name, own in forms.items() if "zone" in own]
    counted = [name for name in forms if units[name] == "counts"]
    both = [name for name, own in forms.items() if own >= _ORDERS]
    for ones, one, others, other in (
        (dated, "dates", counted, "plain numbers"),
        (zoned, "times with a zone", naive, "times without one"),
        (both, "the day before the month", both, "the month before the day"),
    ):
        if ones and others:
            raise InputError(
                f"the time column {column!r} has {one} in {ones[0]}, but {other} in {others[0]}; "
                "write all times in one way"
            )
    shown = _ORDERS & {form for own in forms.values() for form in own}
    usual = shown if len(shown) == 1 else frozenset()
    return {n: frozenset(own if own & _ORDERS else {*own, *usual}) for n, own in forms.items()}


def seconds(column: Any, name: str, forms: Set[str]) -> Floats:
    """Convert a pandas Series of times to seconds, or NaN. A time with no zone is in UTC."""
    import pandas as pd

    if column.dtype.kind == "m":
        return np.asarray(column.dt.total_seconds(), np.float64)
    if column.dtype.kind == "M":
        return _since_1970(pd.to_datetime(column, utc=True))
    numbers, text, places = _split(column)
    if (unit := _unit(forms)) in _DIGITS:
        numbers = _dates_in_digits(numbers, str(unit))
    numbers = numbers / _TICKS.get(str(unit), 1)
    if len(text):
        numbers[text.index] = _written_dates(text, name, forms)
    return np.asarray(np.append(numbers, np.nan)[places])


def _split(column: Any) -> tuple[Floats, Any, Any]:
    """The distinct values as numbers, the text of those that are none, and each row's place."""
    import pandas as pd

    places, distinct = pd.factorize(column)
    if distinct.dtype.kind in "biuf":
        return distinct.to_numpy(np.float64), (), places
    text = pd.Series(distinct.map(str), dtype=str).str.strip()
    numeric = text.str.fullmatch(PLAIN_NUMBER).to_numpy(bool)
    numbers = np.full(len(text), np.nan)
    numbers[numeric] = text[numeric].astype(float)
    return numbers, text[~numeric & (text != "")], places


def _unit(forms: Set[str]) -> str | None:
    """What the column's numbers are, if it has any. They only count unless they all agree."""
    found = forms & {*_DIGITS, *_TICKS, _YEAR_LAST, "counts"}
    return "counts" if len(found) > 1 else next(iter(found), None)


def _forms_of_numbers(numbers: Floats) -> set[str]:
    fits = {form: ~np.isnan(_dates_in_digits(numbers, form)) for form in _DIGITS}
    for form, ticks in _TICKS.items():
        fits[form] = (numbers >= _UNIX_YEARS[0] * ticks) & (numbers <= _UNIX_YEARS[1] * ticks)
    with np.errstate(invalid="ignore"):
        month, day = np.sort([numbers // 10**6, numbers // 10**4 % 100], axis=0)
        in_years = abs(numbers % 10**4 - 2000) < 100
    fits[_YEAR_LAST] = (month >= 1) & (month <= 12) & (day <= 31) & in_years
    fits["counts"] = ~np.any(list(fits.values()), axis=0)
    return {form for form, fitting in fits.items() if fitting.any()}


def _dates_in_digits(numbers: Floats, form: str) -> Floats:
    """Seconds since 1970 of numbers that spell a date in that form, and NaN for the others."""
    import pandas as pd

    day, found = numbers / _DIGITS[form], np.full(len(numbers), np.nan)
    if (likely := (day >= 1900_00_00) & (day < 2100_00_00) & (numbers % 1 == 0)).any():
        text = pd.Series(numbers[likely].astype(np.int64).astype(str))
        found[likely] = _since_1970(pd.to_datetime(text, format=form, errors="coerce", utc=True))
    return found


def _written_dates(text: Any, name: str, forms: Set[str]) -> Floats:
    import pandas as pd

    found = _since_1970(pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True))
    if (rest := np.isnan(found)).any():
        day_first = "day first" in forms if forms & _ORDERS else None
        minutes, offsets = np.transpose([parse(each, day_first) for each in text[rest]])
        found[rest] = np.round(60 * (minutes - np.nan_to_num(offsets)), 6)
    if len(bad := text[np.isnan(found)]):
        raise InputError(
            f"the time column of {name} has {bad.iloc[0][:40]!r}, which is no date or number"
        )
    return found


def _since_1970(dates: Any) -> Floats:
    values = dates.dt.tz_localize(None).to_numpy()
    return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
