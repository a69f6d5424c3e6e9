import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lsss_dask.data.dates import from_numbers, parse
from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.cells import Cells
from lsss_dask.encoding.dates.clock import Clock
from lsss_dask.encoding.memory import encode
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.readers.inputs import fit_inputs


def times(n, seed, start="2021-01-01", days=900):
    minutes = np.random.default_rng(seed).integers(days * 1440, size=n)
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(minutes, "min"))


def minutes_of(stamps):
    return ((stamps - pd.Timestamp(0)) // pd.Timedelta("1min")).to_numpy()


def read(column, like=None):
    clock = Clock.of({0: (pa.array(column if like is None else like), Cells())})
    return clock.minutes(pa.array(column), Cells())


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S+05:30",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H.%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y at %I:%M%p",
        "%a, %d %b %Y %H:%M:%S -0800",
        "%a %b %d %H:%M:%S EST %Y",
        "%d/%b/%Y:%H:%M:%S +0100",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%Y年%m月%d日 %H時%M分",
    ],
)
def test_a_spelling_gives_back_what_strftime_was_given(spelling):
    stamps = times(200, 0)
    np.testing.assert_array_equal(read(stamps.dt.strftime(spelling)), minutes_of(stamps))


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize(
    ("day_zero", "start", "years"),
    [("1899-12-30", "1920-01-01", 85), ("1970-01-01", "2015-01-01", 10)],
)
def test_day_numbers_count_from_one_day_in_the_whole_column(day_zero, start, years, kind):
    days = times(200, 0, start, 365 * years).dt.normalize().sort_values()
    numbers = (days - pd.Timestamp(day_zero)).dt.days.astype(kind)
    np.testing.assert_array_equal(read(numbers), minutes_of(days))
    np.testing.assert_array_equal(read(numbers[:1], like=numbers), minutes_of(days[:1]))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("mardi 5 février 2024 14h30", "2024-02-05 14:30"),
        ("3. März 2023", "2023-03-03"),
        ("mar, 9 de enero de 2024", "2024-01-09"),
        ("15 января 2020", "2020-01-15"),
        ("March 1st 2022, 3 pm", "2022-03-01 15:00"),
        ("Tue Jun 20 2023 08:21:00 GMT+0100 (Central European Time)", "2023-06-20 08:21"),
        ("20-JUN-23 08.21.00.000000 PM", "2023-06-20 20:21"),
        ("2023/6/20 下午08:21", "2023-06-20 20:21"),
        ("2023. 6. 20. 오전 12:21", "2023-06-20 00:21"),
        ("Sept 2019", "2019-09-01"),
        ("2024-07", "2024-07-01"),
        ("2024Q3", "2024-07-01"),
        ("2024-W02", "2024-01-08"),
        ("2024-01-01/2024-01-07", "2024-01-01"),
        ("12:05 AM", "1970-01-01 00:05"),
        ("45292.75", "2024-01-01 18:00"),
        ("20240229", "2024-02-29"),
        ("1704067200000", "2024-01-01"),
        ("-315619200000", "1960-01-01"),
        ("31536000", "1971-01-01"),
        ("199756800000", "1976-05-01"),
        ("7 May 55", "1955-05-07"),
        ("99999999", None),
        ("2023-02-30", None),
        ("unknown", None),
        ("12", None),
        ("", None),
    ],
)
def test_single_dates(text, meant):
    expected = np.nan if meant is None else pd.Timestamp(meant).timestamp() / 60
    np.testing.assert_equal(parse(text, False)[0], expected)


def test_the_order_of_day_and_month_is_that_of_training():
    assert read(["03/04/2024"], like=["25/12/2023"]) == read(["2024-04-03"])
    assert read(["03/04/2024"], like=["12/25/2023"]) == read(["2024-03-04"])


def test_one_instant_has_one_hour_however_it_is_given():
    local = times(300, 0).dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    wall = minutes_of(local.dt.tz_localize(None))
    elsewhere = local.dt.tz_convert("Asia/Kolkata")
    for given in (local, elsewhere, elsewhere.astype(str), local.dt.tz_localize(None)):
        np.testing.assert_array_equal(read(given, like=local), wall)
    np.testing.assert_array_equal(read(local.astype(str)), wall)


def table(n, seed, trend=0, **when):
    rng, stamps = np.random.default_rng(seed), times(n, seed, **when)
    y = trend * minutes_of(stamps) / 1e5 + (stamps.dt.hour > 17) + rng.normal(size=n)
    return pd.DataFrame({"when": stamps, "a": rng.normal(size=n), "y": y})


def fitted(target, source, **options):
    named, options = [("target", target), ("source", source)], ReadOptions(label="y", **options)
    return fit_inputs(named, options, supervision=Supervision.of(True))[0]


def features(encoder, rows):
    return pd.DataFrame(encode(encoder, rows), columns=encoder.schema.feature_names)


def test_the_parts_are_those_that_pandas_gives():
    rows = table(2000, 1)
    found, when = features(fitted(rows[:200], rows[200:]), rows), rows.when.dt
    np.testing.assert_array_equal(found["when (weekday)"], when.day_of_week)
    np.testing.assert_array_equal(found["when (day of the year)"], when.day_of_year)
    np.testing.assert_allclose(found["when (hour)"], when.hour + when.minute / 60, atol=1e-5)


def test_a_date_that_only_tells_the_target_from_the_source_gives_its_cycles_alone():
    names = fitted(table(200, 0, start="2024-01-01", days=40), table(2000, 1)).schema.feature_names
    assert {"when (hour)", "when (weekday)"} <= set(names)
    assert not {"when (date)", "when (day of the year)"} & set(names)


def test_a_date_that_says_nothing_is_left_out():
    rows = table(2000, 0).assign(when=times(2000, 1))
    assert fitted(rows[:200], rows[200:]).names == ("a",)


def test_a_trend_stops_where_training_did():
    source = table(2000, 1, trend=1)
    encoder = fitted(table(200, 0, 1, start="2024-01-01", days=40), source)
    days = features(encoder, table(50, 2, start="2090-01-01"))["when (date)"]
    np.testing.assert_allclose(days, minutes_of(source.when).max() / 1440, atol=3)


def test_new_rows_may_lack_the_time_column_and_are_then_of_the_last_day():
    source = table(2000, 1, 1)
    found = features(fitted(table(200, 0, 1), source, time="when"), table(5, 2)[["a"]])
    np.testing.assert_allclose(found["when (date)"], minutes_of(source.when).max() / 1440, atol=3)
    assert found["when (hour)"].isna().all()


def test_a_time_column_of_plain_numbers_gives_its_order_if_the_label_drifts():
    rows = table(2000, 0).assign(when=np.arange(2000) % 50)
    assert fitted(rows[:200], rows[200:], time="when").names == ("a",)
    rows["y"] += rows.when / 20
    found = features(fitted(rows[:200], rows[200:], time="when"), rows[:2].assign(when=[7, 99]))
    assert found["when (order)"].tolist() == [7, 49]


def test_the_days_between_two_dates():
    rows = table(2000, 0)
    wait = np.random.default_rng(1).integers(30, size=2000)
    rows = rows.assign(sent=rows.when + pd.to_timedelta(wait, "D"), y=rows.y + wait / 5)
    encoder = fitted(rows[:200], rows[200:])
    name = "sent (gap in days from 'when')"
    np.testing.assert_allclose(features(encoder, rows)[name], wait, atol=1e-3)
    assert features(encoder, rows.iloc[7].to_dict())[name][0] == pytest.approx(wait[7])


def test_digits_that_spell_no_day_are_no_date():
    minutes, _ = from_numbers(np.array([20240229, 20230229, 20230431], float), False)
    assert minutes[0] == minutes_of(pd.Series([pd.Timestamp("2024-02-29")]))[0]
    assert np.isnan(minutes[1:]).all()


def test_the_order_of_day_and_month_shows_after_a_time_too():
    assert read(["08:21 03/04/2024"], like=["09:00 25/12/2023"]) == read(["2024-04-03 08:21"])
