"""Files as Spark, pandas, Polars and spreadsheets write them keep their values."""

import datetime
import json
import subprocess
import sys
import zipfile

import dask.array as da
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lsss_dask import InputError
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.roles import with_arrays
from lsss_dask.readers.inputs import open_inputs
from lsss_dask.readers.tables.any_format import open_table

LONG = [2**53 + 1, 2**53 + 3]


def cells(path):
    table = open_table(Origin(str(path), "", ReadOptions()), path.name)
    return pa.Table.from_batches(table.batches())


def opened(*items, how=None, **options):
    named = [(f"input {i}", item) for i, item in enumerate(items)]
    return open_inputs(named, ReadOptions(**options), **how or {})


def write_parts(folder, *columns):
    for number, column in enumerate(columns):
        pq.write_table(
            pa.table({"c": column, "x": [0.5] * len(column)}), folder / f"{number}.parquet"
        )


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    never = pa.table({"to": [datetime.datetime(9999, 12, 31)]})
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(never, tmp_path / "a.parquet", **spark)
    assert cells(tmp_path / "a.parquet").to_pydict() == never.to_pydict()


@pytest.mark.parametrize("kind", ["f8", "str"])
def test_a_part_of_nulls_decides_no_type(tmp_path, kind):
    write_parts(tmp_path, pa.nulls(1, kind), LONG)
    assert cells(tmp_path)["c"].to_pylist() == [None, *LONG]


@pytest.mark.parametrize(
    "columns",
    [
        (LONG, [0.5]),
        (pa.array([2**63], "u8"), [-1]),
        ([datetime.datetime(9999, 1, 1)], pa.array([0], "timestamp[ns]")),
    ],
)
def test_values_that_the_parts_common_type_would_change_are_refused(tmp_path, columns):
    write_parts(tmp_path, *columns)
    with pytest.raises(InputError, match=r"'c' is .* cannot hold its values in .*0.parquet"):
        opened(tmp_path)
    assert opened(tmp_path, drop="c")[0].schema.feature_names == ("x",)


def test_a_delta_table_has_the_columns_of_its_log(tmp_path):
    pytest.importorskip("deltalake").write_deltalake(tmp_path, pa.table({"a": [1], "b": [2]}))
    [part] = tmp_path.glob("*.parquet")
    pq.write_table(pa.table({"_change_type": ["insert"], "a": [1]}), part)
    assert cells(tmp_path).to_pydict() == {"a": [1], "b": [None]}


def test_linked_partitions_are_read_once(tmp_path):
    root = tmp_path / "table"
    for folder in (root / "site=a", tmp_path / "archive"):
        folder.mkdir(parents=True)
        write_parts(folder, [1])
    (root / "site=b").symlink_to(tmp_path / "archive")
    (root / "latest").symlink_to(root / "site=a")
    (root / "site=a" / "up=1").symlink_to(root)
    assert cells(root)["site"].to_pylist() == ["a", "b"]
    (root / "site=c").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="site=c is a link to a partition that does not exist"):
        cells(root)


def test_periods_are_their_text_in_a_process_that_has_not_met_one(tmp_path):
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    program = """
import sys
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.readers.tables.any_format import open_table
[batch] = open_table(Origin(sys.argv[1], "", ReadOptions()), "").batches()
assert batch["month"].to_pylist() == ["2024-01", "2024-02"], batch
"""
    for name in ("a.parquet", "a.feather"):
        subprocess.run([sys.executable, "-c", program, tmp_path / name], check=True)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_a_duration_is_its_seconds(tmp_path, unit):
    frame = pd.DataFrame({"stay": pd.to_timedelta([90_000, -3], "s").as_unit(unit)})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in opened(frame, tmp_path / "a.parquet", tmp_path / "a.csv", pl.from_pandas(frame)):
        assert data.load().X.tolist() == [[90_000], [-3]]


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", None])
def test_nested_text_from_polars_can_be_picked_from(tmp_path, name):
    columns = {"tags": [["a"], ["b", "c"]], "place": [{"town": "x"}, {"town": "y"}], "y": [None, 1]}
    frame = pl.DataFrame(columns).with_columns(
        kinds=pl.col("tags").cast(pl.List(pl.Categorical)), x=0.5
    )
    if name:
        getattr(frame, "write_ipc" if name == "a.arrow" else "write_parquet")(tmp_path / name)
        assert cells(tmp_path / name).take([1]).to_pylist() == frame[1].to_dicts()
    [data] = opened(tmp_path / name if name else frame, how={"frames": True})
    assert data.load().frame.place.tolist() == columns["place"]


@pytest.mark.parametrize("form", ["arrow", "polars", "pandas", "parquet", "json", "csv"])
def test_long_identifiers_survive_beside_a_null(tmp_path, form):
    table = pa.table({"order_id": [*LONG, None], "x": [0.5] * 3})
    frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    pq.write_table(table, tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "a.json").write_text("\n".join(map(json.dumps, table.to_pylist())))
    held = {"arrow": table, "polars": pl.from_arrow(table), "pandas": frame}
    [data] = opened(held.get(form, tmp_path / f"a.{form}"), how={"identifiers": True})
    assert [int(value) for value in data.load().extra["identifiers"].order_id[:2]] == LONG


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_row_of_blanks_keeps_its_number(tmp_path, name):
    frame = pd.DataFrame({"x": [0.5, None, 2.5], "y": [0, None, 1]})
    (frame.to_csv if name == "a.csv" else frame.to_excel)(tmp_path / name, index=False)
    assert opened(tmp_path / name, label="y")[0].row_numbers(0, 2).tolist() == [0, 2]


@pytest.mark.parametrize("labels", [["01", "02"], [False, True], [3, 4], ["no", "yes"]])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_classes_are_remembered_as_they_were_written(tmp_path, labels, name):
    frame = pd.DataFrame({"x": 0.5, "y": labels})
    (frame.to_csv if name == "a.csv" else frame.to_parquet)(tmp_path / name, index=False)
    [data] = opened(tmp_path / name, label="y")
    assert repr([data.written_labels.get(y, y) for y in data.load().y.tolist()]) == repr(labels)


def sheet(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(path)
    return path


def test_a_merged_value_stands_for_all_of_its_cells_but_a_title_does_not(tmp_path):
    rows = [["Doses"], ["am", "pm", "y"], [5, None, 0], [None, None, 1], [1, 2, 0], ["A note"]]
    path = sheet(tmp_path / "a.xlsx", rows, ["A1:C1", "A3:B4", "A6:C6"])
    assert opened(path, label="y")[0].load().X.tolist() == [[5, 5], [5, 5], [1, 2]]


@pytest.mark.parametrize(("value", "refused"), [("", True), ("0", True), ("3", False)])
def test_formulas_that_were_never_calculated_are_refused(tmp_path, value, refused):
    made = sheet(tmp_path / "made.xlsx", [[], [None, "a", "b"], [None, 1.5, "=B3*2"]])
    with zipfile.ZipFile(made) as old, zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            new.writestr(name, text.replace("<v></v>", f"<v>{value}</v>"))
    assert opened(path, drop="b")[0].load().X.tolist() == [[1.5]]
    if refused:
        with pytest.raises(InputError, match="never calculated in 'b'"):
            opened(path)
    else:
        assert opened(path)[0].load().X.tolist() == [[1.5, 3]]


DAYS = pd.Series(pd.to_datetime(["2023-01-05", "2022-12-31", "2023-02-01"]))
SPELLINGS = {
    "digits": DAYS.dt.strftime("%Y%m%d").astype(int),
    "digits as text": DAYS.dt.strftime("%Y%m%d"),
    "digits with a time": DAYS.dt.strftime("%Y%m%d%H%M%S").astype(int),
    "day first": DAYS.dt.strftime("%d/%m/%Y"),
    "month first": DAYS.dt.strftime("%m/%d/%Y"),
    "words": DAYS.dt.strftime("%b %d, %Y"),
    "German": pd.Series(["5. Januar 2023", "31. Dez. 2022", "1. Februar 2023"]),
    "weekday first": DAYS.dt.strftime("%a %d/%m/%y 12:00:00 AM"),
    "weeks": DAYS.dt.strftime("%G-W%V-%u"),
    "dates": DAYS.dt.date,
    "UTC": DAYS.dt.tz_localize("UTC"),
    "seconds": DAYS.dt.as_unit("s").astype("int64"),
    "milliseconds": DAYS.dt.as_unit("ms").astype("int64"),
}


def times(*columns):
    datasets = opened(*(pd.DataFrame({"x": 0.5, "day": each}) for each in columns), time="day")
    return [data.load().extra["time"].tolist() for data in datasets]


@pytest.mark.parametrize("column", SPELLINGS.values(), ids=SPELLINGS)
def test_times_mean_the_same_instant_however_they_are_spelt(column):
    assert times(DAYS, column) == [[day.timestamp() for day in DAYS]] * 2


def test_zones_are_allowed_for():
    utc = DAYS.dt.tz_localize("UTC")
    ours, typed, text = times(utc, tokyo := utc.dt.tz_convert("Asia/Tokyo"), tokyo.astype(str))
    assert ours == typed == text


def test_dates_that_do_not_show_their_order_follow_the_other_inputs():
    few, every = times(SPELLINGS["day first"][::2], SPELLINGS["day first"])
    assert few == every[::2]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([44931, 44926], "dates in input 0, but plain numbers in input 1"),
        ([2023, 2022], "plain numbers"),
        (DAYS.dt.tz_localize("Asia/Tokyo"), "with a zone in input 1, but times without one"),
        (["2023-01-05T00:00+09:00"], "with a zone"),
        (["13/01/2023", "01/13/2023"], "the day before the month"),
    ],
)
def test_times_that_cannot_be_compared_are_refused(column, message):
    with pytest.raises(InputError, match=f"time column 'day' .*{message}"):
        times(DAYS, column)


@pytest.mark.parametrize(
    "spelling", ["%d.%m.%Y %H:%M:%S,%f", "%B %d %Y, %I:%M:%S.%f %p", "%Y%m%d_%H%M%S.%f"]
)
def test_times_keep_their_seconds(spelling):
    instants = DAYS + pd.to_timedelta([47_103.25, 59.5, 86_399], "s")
    expected = [each.timestamp() for each in instants]
    np.testing.assert_allclose(times(instants.dt.strftime(spelling))[0], expected, 0, 1e-5)


@pytest.mark.parametrize("spelling", ["%d%m%Y", "%m%d%Y"])
def test_digits_that_end_in_the_year_are_not_taken_for_an_order(spelling):
    with pytest.raises(InputError, match="write them as 2023-01-31"):
        times(DAYS.dt.strftime(spelling).astype(int))
    assert times([1_012_023, 5, 17]) == [[1_012_023, 5, 17]]


def test_a_named_zone_moves_a_time():
    eastern = pd.Series(["Jan 4 2023 7:00 PM EST", "Dec 30 2022 19:00 EST", "Feb 1 2023 1:00 CET"])
    assert times(eastern) == [[day.timestamp() for day in DAYS]]
    with pytest.raises(InputError, match="with a zone in input 1"):
        times(DAYS, eastern)


def test_the_order_of_day_and_month_is_one_for_all_arrays_and_their_chunks():
    days = np.array(["01/02/1970", "03/02/1970", "25/02/1970", "26/02/1970"])
    datasets = opened(np.ones((2, 1)), da.ones((4, 1), chunks=2))
    ours, theirs = with_arrays(datasets, {"time": [days[:2], da.from_array(days, chunks=2)]})
    assert (ours.load().extra["time"] / 86_400).tolist() == [31, 33]
    assert (theirs.load().extra["time"] / 86_400).tolist() == [31, 33, 55, 56]


def test_only_the_last_of_several_inputs_may_have_weights():
    *others, last = with_arrays(opened(*[np.ones((2, 1))] * 3), {"weight": [None, None, [2, 3]]})
    assert [each.load().weights for each in others] == [None, None]
    assert last.load().weights.tolist() == [2, 3]


def test_times_given_as_arrays_are_compared_too():
    datasets = opened(np.ones((3, 1)), np.ones((3, 1)))
    ours, theirs = with_arrays(datasets, {"time": [DAYS, SPELLINGS["digits"]]})
    np.testing.assert_array_equal(ours.load().extra["time"], theirs.load().extra["time"])
    with pytest.raises(InputError, match="plain numbers"):
        with_arrays(datasets, {"time": [DAYS, np.arange(3)]})
