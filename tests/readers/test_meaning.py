"""Columns, categories and labels mean the same in every input."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers.inputs import open_inputs


@pytest.fixture
def csv(tmp_path):
    def write(**columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return path

    return write


def opened(*items, like=None, **options):
    named = [(f"input {i}", item) for i, item in enumerate(items)]
    return open_inputs(named, ReadOptions(**options), like=like)


def decoded(data, column):
    words = data.schema.categories[column]
    return [None if np.isnan(code) else words[int(code)] for code in data.load().X[:, column]]


@pytest.mark.parametrize("seed", range(4))
def test_every_kind_of_table_gives_the_same_rows(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            "count": pd.array(rng.choice([1, 5, None], 60), "Int64"),
            "colour": rng.choice(["red", 'a "b",\nc', "grün", None], 60),
            "ripe": rng.random(60) < 0.5,
            "picked": pd.date_range("2024-01-01", periods=60),
            "y": rng.choice([3, -1], 60),
        }
    )
    mixed = frame[rng.permutation(frame.columns)]
    mixed.to_csv(tmp_path / "a.csv", index=False)
    mixed.astype({"colour": "category"}).to_parquet(tmp_path / "a.parquet")
    dd.from_pandas(mixed, 3).to_parquet(tmp_path / "folder")
    others = [tmp_path / name for name in ("a.csv", "a.parquet", "folder")]
    others += [dd.from_pandas(mixed, 4), (mixed.drop(columns="y"), mixed["y"])]
    for data in opened(frame, *others, label="y"):
        rows = data.load()
        assert data.schema.feature_names == ("size", "count", "colour", "ripe")
        numbers = frame[["size", "count", "ripe"]].astype(float)
        np.testing.assert_array_equal(rows.X[:, [0, 1, 3]], numbers)
        assert decoded(data, 2) == [None if pd.isna(word) else word for word in frame["colour"]]
        assert rows.y.tolist() == frame["y"].tolist()


def test_categories_have_one_code_in_all_inputs(csv):
    a, b = opened(csv(c=["pear", "Fig", "pear"], x=1), csv(c=["apple", " PEAR", "fig"], x=1))
    assert a.schema.categories == b.schema.categories == {0: ("apple", "Fig", "pear")}
    assert (a.load().X[:, 0].tolist(), b.load().X[:, 0].tolist()) == ([2, 1, 2], [0, 2, 1])
    assert any(note.startswith("In column 'c', ") and "(2 respelt)" in note for note in a.notes)


def test_short_codes_that_differ_in_case_stay_apart(csv):
    [data] = opened(csv(gene=["AA", "Aa", "aa"], y=["a", "A", "a"]), label="y")
    assert decoded(data, 0) == ["AA", "Aa", "aa"]
    assert data.load().y.tolist() == ["a", "A", "a"]


def test_labels_are_the_same_class_however_they_are_spelt(csv):
    spelt = (["1", "0"], ["1.0", " 0 "], ["TRUE", "false"], ["+1", "0e0"])
    for data in opened(*(csv(x=[0.5, 1.5], y=y) for y in spelt), label="y"):
        assert data.load().y.tolist() == [1, 0]


def test_rows_without_a_label_are_left_out_and_counted(csv):
    [data] = opened(csv(x=[1, 2, 3, 4], y=["a", "", "NA", "b"]), label="y")
    assert data.load().X.ravel().tolist() == [1, 4]
    assert data.row_numbers(0, 2).tolist() == [0, 3]
    assert data.notes == ("Rows of input 0 with no 'y' were left out: 2.",)


def test_a_dash_is_a_missing_label_only_among_numbers(csv):
    numbers, signs = opened(*(csv(x=0.5, y=[y, "-"]) for y in "1+"), label="y")
    assert (numbers.load().y.tolist(), signs.load().y.tolist()) == ([1], ["+", "-"])


def test_binned_columns_are_categories():
    [data] = opened(pd.DataFrame({"age": pd.cut([5, 50, 5], [0, 18, 99])}))
    assert decoded(data, 0) == ["(0, 18]", "(18, 99]", "(0, 18]"]


def test_text_takes_cells_as_they_are_written(csv):
    path = csv(zip=["01234", "99", "1234"], region=["NA", "EU", "None"])
    [data] = opened(path, text=["zip", "region"])
    assert (decoded(data, 0), decoded(data, 1)) == (["01234", "99", "1234"], ["NA", "EU", "None"])


def test_identifiers_and_dates_are_left_out_of_every_input(csv):
    n = np.arange(40)
    columns = {"patient_id": n * 37 % 101, "no": n + 1, "name": [f"p{i}" for i in n]}
    columns |= {"date": 20240101 + n % 9, "store_id": n % 4, "grid": n * 37 % 101}
    target, source = opened(csv(**{name: v[:8] for name, v in columns.items()}), csv(**columns))
    assert target.schema.feature_names == source.schema.feature_names == ("store_id", "grid")
    assert target.notes == (
        "Left out as identifiers: 'patient_id', 'no', 'name'.",
        "Left out as dates: 'date'.",
    )
    [chosen] = opened(csv(**columns), columns=["no", "Patient ID"])
    np.testing.assert_array_equal(chosen.load().X, np.c_[n + 1, n * 37 % 101])


def test_drop_works_by_name_or_position_and_catches_a_misspelling(csv):
    path, X = csv(a=[1, 2], leak=[3, 4], c=[5, 6]), np.array([[1, 3, 5], [2, 4, 6]])
    for items, drop in [((path, X[:, ::2]), "Leak"), ((path, X), "2"), ((X, X), "-2")]:
        for data in opened(*items, drop=drop):
            assert data.load().X.tolist() == [[1, 5], [2, 6]]
    with pytest.raises(InputError, match="no input has a column 'leek'"):
        opened(path, drop="leek")


def test_a_column_with_no_values_agrees_with_text_and_with_numbers(csv):
    empty, full = opened(csv(c=["", ""], n=["", ""], x=1), csv(c=["b", "a"], n=[1, 2], x=1))
    assert np.isnan(empty.load().X[:, :2]).all()
    assert full.load().X[:, :2].tolist() == [[1, 1], [0, 2]]


def test_none_is_a_word_among_words_and_missing_among_numbers(csv):
    a, b = opened(csv(pain="None", dose=["None", "2"]), csv(pain=["Mild", "None"], dose=1))
    np.testing.assert_array_equal(a.load().X, [[1, np.nan], [1, 2]])
    assert decoded(b, 0) == ["Mild", "None"]


def test_new_data_takes_an_earlier_job_s_codes(csv):
    [old] = opened(csv(x=[1.5, 2], c=["m", "z"], y=[0, 1]), label="y")
    [new] = opened(csv(y=[1, 1], C=["Z", "a"], x=[3, 4]), like=old.schema)
    assert new.load().X.tolist() == [[3, 1], [4, 2]]
    counting = pd.DataFrame({"x": np.arange(30), "c": 7})  # alone, a row number and a number
    [new] = opened(counting, like=old.schema)
    assert new.load().X.tolist() == [[x, 2] for x in range(30)]


def test_svmlight_files_of_different_widths_line_up(tmp_path):
    (tmp_path / "a.svm").write_bytes(b"\xef\xbb\xbf+1 1:2 # one\r\n\r\n-1 2:3\r\n")
    (tmp_path / "b.svm").write_text("1.0 0:4 3:5\n")
    a, b = opened(tmp_path / "a.svm", tmp_path / "b.svm")
    assert a.load().X.toarray().tolist() == [[0, 2, 0, 0], [0, 0, 3, 0]]
    assert b.load().X.toarray().tolist() == [[4, 0, 0, 5]]
    assert (a.load().y.tolist(), b.load().y.tolist()) == ([1, -1], [1])
    with pytest.raises(InputError, match="feature counts differ"):
        opened(np.ones((2, 3)), tmp_path / "b.svm")


@pytest.mark.parametrize(("width", "sparse"), [(5, False), (1001, True)])
def test_dense_and_sparse_inputs_become_one_kind(width, sparse):
    X = np.eye(3, width)
    for data in opened(X, sp.coo_array(X)):
        found = data.load().X
        assert sp.issparse(found) == data.schema.sparse == sparse
        np.testing.assert_array_equal(found.toarray() if sparse else found, X)


def test_a_parquet_folder_gives_its_partition_columns_and_later_files_columns(tmp_path):
    for site, frame in {"a": {"x": [1], "y": [0]}, "b": {"x": [2.5], "z": [7], "y": [1]}}.items():
        (tmp_path / f"site={site}").mkdir()
        pd.DataFrame(frame).to_parquet(tmp_path / f"site={site}" / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    [data] = opened(tmp_path, label="y", group="site")
    np.testing.assert_array_equal(data.load().X, [[1, np.nan], [2.5, 7]])
    assert data.load().groups.tolist() == ["a", "b"]


def test_a_dask_frame_may_have_empty_partitions_and_late_categories():
    frame = pd.DataFrame(
        {"x": [0.5, 1, 2, 3, 4, 5], "c": [None] * 4 + ["b", "a"], "y": ["n", "p"] * 3}
    )
    lazy = dd.from_pandas(frame, 3)
    [data] = opened(lazy[lazy["x"] > 1], label="y")
    assert decoded(data, 1) == [None, None, "b", "a"]
    assert data.load().y.tolist() == ["n", "p", "n", "p"]


@pytest.mark.parametrize("name", ["a.npz", "a.parquet", "a.svm", "a.csv.gz", "a.zip", "a.xlsx"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    (tmp_path / name).write_text("this is no table")
    with pytest.raises(InputError, match=f"input 0|{name}"):
        opened(tmp_path / name)


def test_pickles_in_npz_files_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[{}]]), y=[1])
    with pytest.raises(InputError, match="allow_pickle"):
        opened(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("target", "source"),
    [
        (["2", "4"], ["2", "4", "more"] * 5),
        ([*range(400, 420), "V57"], [*range(400, 420), "V57", "V58", "E88"] * 5),
        ([f"shop {i}" for i in range(30)], [f"shop {i}" for i in range(60)] * 5),
    ],
    ids=["levels", "diagnoses", "many levels"],
)
def test_a_small_target_does_not_decide_a_column_s_kind_alone(csv, target, source):
    ours, theirs = opened(csv(c=target, x=0.5), csv(c=source, x=0.5))
    assert decoded(ours, 0) + decoded(theirs, 0) == list(map(str, target + source))


def test_codes_that_one_input_has_as_numbers_are_the_same_categories():
    declared = pd.DataFrame({"area": pd.Categorical(["01400", "31000"])})
    _, theirs = opened(declared, pd.DataFrame({"area": [31000, 1400]}))
    assert decoded(theirs, 0) == ["31000", "01400"]


def test_a_note_says_that_groups_with_more_zeros_were_taken_as_one(csv):
    twins = csv(x=[1, 2, 3], site=["01", "001", "2"])
    [merged], [apart] = opened(twins, group="site"), opened(twins, group="site", text="site")
    [plain] = opened(csv(x=[1, 2, 3], site=["01", "01", "10"]), group="site")
    assert merged.schema.group_names == (1, 2)
    assert "leading zeros" in " ".join(merged.notes)
    assert len(apart.schema.group_names) == 3
    assert apart.notes == plain.notes == ()
