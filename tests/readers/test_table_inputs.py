"""Every kind of table gives the same rows, roles and frames, however large it is."""

import datetime
import uuid

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lsss_dask
from lsss_dask import InputError, labels
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import NO_SUBJECT, as_role, with_columns
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.readers import scratch
from lsss_dask.readers.inputs import open_inputs
from lsss_dask.readers.tables import parts

FORMS = ("pandas", "polars", "lazy", "arrow", "dask", "csv", "parquet", "big csv", "big parquet")


@pytest.fixture
def given(tmp_path, monkeypatch):
    """A frame in one of `FORMS`."""

    def given(frame, form):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{form.split()[-1]}"
        if form.startswith("big"):
            monkeypatch.setattr(scratch, "SENT_BYTES", 0)
            monkeypatch.setattr(scratch, "_LOADED_BYTES", 0)
            monkeypatch.setattr(parts, "PART_BYTES", 1000)
        if form.endswith("csv"):
            frame.to_csv(path, index=False)
        elif form.endswith("parquet"):
            frame.to_parquet(path, index=False, row_group_size=17)
        return {
            "pandas": lambda: frame,
            "polars": lambda: pl.from_pandas(frame),
            "lazy": lambda: pl.from_pandas(frame).lazy(),
            "arrow": lambda: pa.Table.from_pandas(frame, preserve_index=False),
            "dask": lambda: dd.from_pandas(frame, 3),
        }.get(form, lambda: path)()

    return given


def opened(*items, how=None, **options):
    named = [(f"input {i}", item) for i, item in enumerate(items)]
    return open_inputs(named, ReadOptions.of(options), **how or {})


def visits(n=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 90, n),
            "note": [f"seen {i * 7919} times" for i in range(n)],
            "ward": rng.choice(["east", "north", "west"], n),
            "dose": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n).round(3)),
            "smoker": rng.random(n) < 0.5,
            "patient_id": np.arange(n) % 12 + 10**15,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=n), "D"),
            "w": rng.integers(1, 9, n) / 4,
            "y": rng.normal(size=n).round(3),
        }
    )


@pytest.mark.parametrize("form", FORMS)
def test_labels_and_roles_arrive_as_numbers_and_are_no_features(given, form):
    table = visits()
    roles = {"subject": "Patient ID", "time": "day", "weight": "w"}
    [data] = opened(given(table, form), label="y", **roles)
    rows = data.load()
    assert data.schema.feature_names == ("age", "ward", "dose", "smoker")
    assert rows.frame is None
    np.testing.assert_array_equal(rows.y, table.y, strict=True)
    np.testing.assert_array_equal(rows.weights, table.w)
    np.testing.assert_array_equal(rows.extra["time"], [day.timestamp() for day in table.day])
    subjects = as_role("subject", table.patient_id.map(str), "")
    np.testing.assert_array_equal(rows.extra["subject"], subjects)
    assert len(set(subjects)) == 12


@pytest.mark.parametrize("form", FORMS)
def test_a_source_gives_the_frame_that_the_target_s_owner_would_have(given, form):
    target, source = visits().astype({"ward": "category"}), visits(seed=1)
    source.loc[50:, "ward"] = "annexe"
    theirs = source[source.columns[::-1]].rename(columns=str.upper).assign(OTHER=0.5)
    ours, other = opened(target, given(theirs, form), label="y", drop="w", how={"frames": True})
    columns = list(target.columns[:-2])
    pd.testing.assert_frame_equal(ours.load().frame, target[columns])
    assert [ours.schema.left_out.get(name) for name in ours.schema.frame] == [
        *(None, "identifiers", None, None, None, None, "dates")
    ]
    both = Rows.stack([ours.load(), other.load()]).frame
    assert list(both.ward.cat.categories) == ["east", "north", "west", "annexe"]
    assert [kind.kind for kind in both.dtypes] == list("iOOfbiM")
    expected = pd.concat([target, source], ignore_index=True)[columns]
    pd.testing.assert_frame_equal(both.astype(object), expected.astype(object))


@pytest.mark.parametrize("form", ["csv", "big csv"])
def test_a_text_file_s_frame_is_what_pandas_reads(given, form):
    table = visits().assign(late=pd.array([1] * 59 + [None], "Int64"))
    path = given(table, form)
    [data] = opened(path, label="y", how={"frames": True})
    pd.testing.assert_frame_equal(data.load().frame, pd.read_csv(path).drop(columns="y"))


def test_a_workbook_s_frame_has_numbers_beside_a_word_for_missing(tmp_path):
    pd.DataFrame({"m": [1.5, "NA", 2], "c": ["a", "NA", "b"]}).to_excel(
        path := tmp_path / "a.xlsx", index=False
    )
    expected = pd.DataFrame({"m": [1.5, np.nan, 2], "c": ["a", None, "b"]})
    pd.testing.assert_frame_equal(opened(path, how={"frames": True})[0].load().frame, expected)


def test_a_matrix_gets_a_frame_when_the_target_has_one(tmp_path):
    table = visits()[["age", "ward", "y"]].astype({"ward": "category"})
    store = lsss_dask.ingest(table, tmp_path / "s.zarr", label="y").out
    frame = opened(table, store, label="y", how={"frames": True})[1].load().frame
    pd.testing.assert_frame_equal(frame, table[["age", "ward"]].astype({"age": float}))


@pytest.mark.parametrize("form", ["pandas", "csv", "big csv", "big parquet"])
@pytest.mark.parametrize("values", [[10, 20, 30], ["NA", "01", "1"], ["250", "401.9", "V57"]])
def test_a_category_declared_in_one_input_is_one_in_all(given, form, values):
    plain = pd.DataFrame({"c": values * 2, "x": 0.5})
    for data in opened(plain.astype({"c": "category"}), given(plain, form), how={"frames": True}):
        rows = data.load()
        assert [data.schema.categories[0][int(c)] for c in rows.X[:, 0]] == [*map(str, plain.c)]
        assert (rows.frame.c.dtype, rows.frame.c.tolist()) == ("category", plain.c.tolist())


@pytest.mark.parametrize("form", ["pandas", "csv", "big parquet"])
def test_diagnosis_codes_are_categories_even_where_only_numbers_occur(given, form):
    codes = [*map(str, range(400, 420)), "250.01", "250.1", "V57", "V45", "E909"]
    source = pd.DataFrame({"diagnosis": codes * 3})
    for data in opened(source[:15], given(source, form)):
        assert sorted(data.schema.categories[0]) == sorted(codes)


@pytest.mark.parametrize("form", ["pandas", "dask", "csv", "big csv", "big parquet"])
def test_text_is_as_written_in_labels_groups_and_stores(given, form, tmp_path):
    table = pd.DataFrame({"x": 0.5, "y": ["042", "42", "V3", "v3"], "g": ["01", "1", "1.0", "NA"]})
    options = {"label": "y", "group": "g", "text": ["y", "g"]}
    item = given(table, form)
    for each in (item, lsss_dask.ingest(item, tmp_path / "s.zarr", **options).out):
        rows = opened(each, **options)[0].load()
        for column, written in ((rows.y, table.y), (rows.groups, table.g)):
            names, places = labels.factorise(column, "")
            assert [str(names[place]) for place in places] == written.tolist()


@pytest.mark.parametrize("form", ["pandas", "dask", "csv", "big parquet"])
@pytest.mark.parametrize("options", [{}, {"drop": "patient_id"}, {"columns": ["age", "code_id"]}])
def test_a_repeated_identifier_names_the_subject(given, form, options):
    table = visits().assign(code_id=np.arange(60) % 5, admission_type_id=np.arange(60) % 21)
    items = given(table, form), table
    target, source = opened(*items, label="y", how={"find_subject": True}, **options)
    assert target.schema.roles == source.schema.roles == {"subject": "patient_id"}
    assert "patient_id" not in source.schema.feature_names
    assert "'patient_id' are taken to be of one subject" in target.notes[0]
    np.testing.assert_array_equal(*(data.load().extra["subject"] for data in (target, source)))


@pytest.mark.parametrize("form", ["pandas", "parquet", "big parquet"])
def test_a_typed_table_s_groups_do_not_depend_on_its_size(given, form):
    table = pd.DataFrame({"x": 0.5, "y": 1, "site": ["North", "north", "NA"]})
    [data] = opened(given(table, form), label="y", group="site")
    assert data.load().groups.tolist() == table.site.tolist()


def test_codes_and_row_numbers_name_no_subject():
    n = np.arange(100)
    columns = {"admission_type_id": n % 25, "store_id": n % 8, "Unnamed: 0": n % 50}
    table = pd.DataFrame({**columns, "patient_id": n * 7 % 101, "x": 0.5})
    assert not opened(table, how={"find_subject": True})[0].schema.roles


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y", "%Y%m%d"])
def test_dates_are_put_in_order_whichever_part_of_the_file_shows_their_form(given, spelling):
    days = [datetime.date(2023, 1 + i % 12, 1 + i * 5 % 11) for i in range(200)]
    days.append(datetime.date(2022, 12, 31))
    table = pd.DataFrame({"x": 0.5, "when": [day.strftime(spelling) for day in days]})
    times = opened(given(table, "big csv"), time="when")[0].load().extra["time"]
    assert np.argsort(times, kind="stable").tolist() == sorted(range(201), key=days.__getitem__)


def test_bad_roles_and_options_are_named(given):
    table = visits()
    with pytest.raises(InputError, match="no input has a column 'wait' to be the weight"):
        opened(table, weight="wait")
    with pytest.raises(InputError, match="has a weight of -"):
        opened(table, weight="y")
    with pytest.raises(InputError, match="which is no date or number"):
        opened(table, time="ward")
    with pytest.raises(InputError, match="did you mean 'label'"):
        opened(table, lable="y")
    with pytest.raises(InputError, match=r"'other\.csv', which is none of the inputs"):
        opened(given(table, "csv"), encoding={"other.csv": "cp1252"})
    with_weights, without = opened(table, table.drop(columns="w"), weight="w")
    assert (with_weights.schema.roles, without.schema.roles) == ({"weight": "w"}, {})


@pytest.mark.parametrize("form", ["pandas", "dask"])
def test_arrays_can_be_attached_as_roles(given, form):
    [data] = opened(given(visits(3)[["age"]], form))
    extra = with_columns(data, subject=[7.0, np.nan, 7.0], weight=[1, 0, 2]).load().extra
    seven = as_role("subject", [" 7"], "")[0]
    assert extra["subject"].tolist() == [seven, NO_SUBJECT, seven]
    assert extra["weight"].tolist() == [1, 0, 2]
    with pytest.raises(InputError, match="3 rows, 2 times"):
        with_columns(data, time=[1, 2])


@pytest.mark.parametrize("apart", [False, True])
def test_shuffled_rows_keep_their_labels(apart):
    numbers = np.arange(2000)
    rows = dd.from_pandas(pd.DataFrame({"x": numbers / 2, "y": numbers, "k": numbers % 97}), 6)
    merged = rows.merge(dd.from_pandas(pd.DataFrame({"k": range(97), "e": 1.5}), 6), on="k")
    [data] = opened((merged[["x", "e"]], merged.y) if apart else merged, label="y")
    graph = Graph()
    loaded = [graph.add("reading", lambda block: block.load(), b) for b in graph.blocks(data, 300)]
    found = run(Plan(graph, graph.add("joining", Rows.stack, loaded), lambda rows: rows))
    np.testing.assert_array_equal(2 * found.X[:, 0], found.y)
    assert sorted(found.y) == numbers.tolist()


def test_arrays_from_separate_runs_of_a_shuffle_are_refused():
    rows = dd.from_pandas(pd.DataFrame({"x": np.arange(60) / 2, "y": np.arange(60)}), 3).shuffle(
        "y"
    )
    with pytest.raises(InputError, match=r"separate runs .* persist"):
        opened((rows[["x"]].values, rows.y.values))
    rows = rows.persist()
    found = opened((rows[["x"]].values, rows.y.values))[0].load()
    np.testing.assert_array_equal(2 * found.X[:, 0], found.y)


def test_a_frame_of_odd_columns_stays_as_it_is():
    odd = {3: [0.5, 1.5], 7: [b"\xff", b""], 5: [[1], [2, 3]], "y": [uuid.UUID(int=1)] * 2}
    [data] = opened(pd.DataFrame(odd), label="y", how={"frames": True})
    rows = data.load()
    assert rows.frame.to_dict("list") == {name: odd[name] for name in (3, 7, 5)}
    assert rows.y.tolist() == [str(odd["y"][0])] * 2
    assert data.stamp(0, 1) != data.stamp(1, 2)


@pytest.mark.parametrize("form", ["pandas", "polars", "parquet", "big parquet"])
def test_lists_of_one_length_are_features(given, form):
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    table = pd.DataFrame({"v": [None, *vectors[1:]], "x": 0.5, "tags": [[1], [2, 3]] * 20})
    for data in opened(table, given(table, form)):
        assert data.schema.feature_names == ("v[0]", "v[1]", "v[2]", "x")
        vectors[0] = np.nan
        np.testing.assert_array_equal(data.load().X[:, :3], vectors)


def test_a_source_may_lack_a_few_columns_but_new_data_may_not():
    table = visits()[["age", "ward", "dose", "smoker"]]
    target, source = opened(table, table[["smoker", "age"]], how={"frames": True})
    rows = source.load()
    assert np.isnan(rows.X[:, 1:3]).all()
    assert rows.frame.isna().all().tolist() == [False, True, True, False]
    np.testing.assert_array_equal(rows.X[:, [0, 3]], table[["age", "smoker"]].astype(float))
    assert "Missing in every row of input 1, which lacks them: 'ward', 'dose'." in target.notes
    with pytest.raises(InputError, match="lacks columns"):
        opened(table, table[["age"]])
    with pytest.raises(InputError, match=r"lacks columns .*: 'dose'"):
        opened(table.drop(columns="dose"), how={"like": target.schema})


@pytest.mark.parametrize("form", ["pandas", "dask", "csv", "big csv", "big parquet"])
def test_new_data_keeps_every_row_and_its_identifiers(given, form):
    [old] = opened(visits().assign(case_id=np.arange(60)), label="y")
    assert "patient_id" in old.schema.feature_names
    new = visits(seed=1).assign(y=np.nan, case_id=[f"{i:04}" for i in range(60)], ward="new")
    [data] = opened(given(new, form), how={"like": old.schema, "identifiers": True})
    rows = data.load()
    found = rows.extra["identifiers"].astype(str).to_dict("list")
    assert found == new[["patient_id", "note", "case_id"]].astype(str).to_dict("list")
    assert rows.X[:, 1].tolist() == [3] * 60


def test_a_small_range_on_a_large_offset_survives_float32():
    table = pd.DataFrame(
        {"t": 1_700_000_000 + np.arange(50) * 7 % 31, "x": np.linspace(0, 1e9, 50)}
    )
    target, source = opened(table, table.to_numpy(), how={"centre": True})
    [later] = opened(table, how={"like": target.schema})
    assert list(target.schema.offsets) == [0]
    for data in (target, source, later):
        single = data.load().X.astype(np.float32)
        np.testing.assert_array_equal(data.schema.uncentred(single)[:, 0], table.t)


@pytest.mark.parametrize("form", ["pandas", "csv", "big csv"])
@pytest.mark.parametrize("last", [0.5, 7, "x"])
def test_a_store_keeps_labels_whose_kind_the_last_row_settles(given, form, last, tmp_path):
    y = [*np.arange(400) % 3 + 4, last]
    item = given(pd.DataFrame({"x": 0.5, "w": 2.0, "y": y}), form)
    stored = lsss_dask.ingest(item, tmp_path / "s.zarr", label="y", weight="w")
    rows = opened(stored.out, weight="w")[0].load()
    assert (rows.y.tolist(), rows.weights.tolist()) == (y, [2] * 401)
    assert stored.classes == (() if last == 0.5 else (4, 5, 6, last))
