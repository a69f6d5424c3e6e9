"""Once the encoder is fitted, a row's features depend on no other row, container or batch."""

import subprocess
import sys
import warnings

import dask.dataframe as dd
import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

from lsss_dask import InputError, fit
from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.memory import encode
from lsss_dask.readers import scratch
from lsss_dask.readers.inputs import fit_inputs, open_inputs
from lsss_dask.readers.tables import parts

#: For each column, the values of the training rows and what each must become; then those of new
#: rows alone. Codes follow the alphabet, and a new word has the next one.
COLUMNS = {
    "size": ({0.5: 0.5, -1.25: -1.25, None: np.nan, -999.0: np.nan}, {7.0: 7}),
    "count": ({1: 1, 5: 5}, {None: np.nan, -999: np.nan}),
    "gene": ({"AA": 0, "Aa": 1, "aa": 2}, {"unknown": 3, None: np.nan}),
    "town": ({"Genève": 0, "Zürich": 1, None: np.nan}, {" ZÜRICH": 1, "Bern": 2, "NA": np.nan}),
    "area": ({"01400": 0, "31000": 1, "NA": 2}, {"1400": 0, "31000.0": 1, "75003": 3}),
    "member": ({False: 0, True: 1}, {}),
    "remark": ({None: np.nan}, {"urgent": np.nan}),
}


def drawn(n_rows, seed, new):
    """A frame, and the features that it must give."""
    rng, columns, features = np.random.default_rng(seed), {}, []
    for name, (known, later) in COLUMNS.items():
        meanings = list((known | later if new else known).items())
        values, numbers = zip(
            *(meanings[i] for i in rng.integers(len(meanings), size=n_rows)), strict=True
        )
        columns[name] = pd.Series(values, dtype=object).infer_objects()
        features.append(numbers)
    return pd.DataFrame(columns), np.transpose(features)


def fitted(*tables, **options):
    return fit_inputs([(f"input {i}", t) for i, t in enumerate(tables)], ReadOptions(**options))


@pytest.fixture(scope="module")
def encoder():
    declared = dict.fromkeys(["area", "member"], "category")
    tables = (drawn(n, n, False)[0].astype(declared) for n in (30, 200))
    return fitted(*tables, missing=-999)[0]


def through_readers(encoder, item):
    return open_inputs([("new", item)], ReadOptions(), like=encoder)[0].load().X


def in_file(name, write):
    def read(encoder, frame, folder):
        write(frame, folder / name)
        return through_readers(encoder, folder / name)

    return read


CONTAINERS = {
    "dicts": lambda e, f, _: encode(e, f.to_dict("records")),
    "each dict": lambda e, f, _: np.vstack([encode(e, row) for row in f.to_dict("records")]),
    "other keys": lambda e, f, _: encode(e, f.rename(columns=str.upper).to_dict("records")),
    "pandas": lambda e, f, _: encode(e, f),
    "nullable": lambda e, f, _: encode(e, f.convert_dtypes()),
    "categories": lambda e, f, _: encode(e, f.astype("category")),
    "objects": lambda e, f, _: encode(e, f[list(COLUMNS)].to_numpy()),
    "lists": lambda e, f, _: encode(e, f[list(COLUMNS)].to_numpy().tolist()),
    "polars": lambda e, f, _: encode(e, pl.from_pandas(f)),
    "arrow": lambda e, f, _: encode(e, pa.table(f)),
    "pandas, read": lambda e, f, _: through_readers(e, f),
    "polars, read": lambda e, f, _: through_readers(e, pl.from_pandas(f)),
    "dask": lambda e, f, _: through_readers(e, dd.from_pandas(f, 3)),
    "csv": in_file("a.csv", lambda f, to: f.to_csv(to, index=False)),
    "semicolons": in_file("a.csv", lambda f, to: f.to_csv(to, index=False, sep=";", decimal=",")),
    "parquet": in_file("a.parquet", lambda f, to: f.to_parquet(to, row_group_size=7)),
    "feather": in_file("a.feather", lambda f, to: f.to_feather(to)),
    "json": in_file("a.jsonl", lambda f, to: f.to_json(to, orient="records", lines=True)),
    "workbook": in_file("a.xlsx", lambda f, to: f.to_excel(to, index=False)),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("n_rows", [1, 4, 60])
def test_a_row_means_the_same_in_any_batch_and_container(encoder, tmp_path, container, n_rows):
    frame, features = drawn(n_rows, n_rows, True)
    shuffled = frame[np.random.default_rng(n_rows).permutation(frame.columns)]
    np.testing.assert_array_equal(CONTAINERS[container](encoder, shuffled, tmp_path), features)


@pytest.mark.parametrize("container", ["csv", "parquet"])
def test_also_when_workers_read_it_in_parts(encoder, tmp_path, monkeypatch, container):
    monkeypatch.setattr(scratch, "SENT_BYTES", 0)
    monkeypatch.setattr(parts, "PART_BYTES", 300)
    frame, features = drawn(60, 0, True)
    np.testing.assert_array_equal(CONTAINERS[container](encoder, frame, tmp_path), features)


def test_so_does_its_prediction(tmp_path):
    def labelled(n_rows):
        frame, features = drawn(n_rows, n_rows, False)
        return frame.assign(y=np.nansum(features, axis=1))

    model = fit(labelled(40), labelled(300), label="y", text="area", missing=-999)
    frame = drawn(40, 1, True)[0]
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame[::-1].to_parquet(tmp_path / "a.parquet")
    with warnings.catch_warnings(action="ignore"):  # of the new categories
        alone = np.concatenate([model.predict(row) for row in frame.to_dict("records")])
        np.testing.assert_array_equal(model.predict(frame), alone)
        np.testing.assert_array_equal(model.predict(tmp_path / "a.csv"), alone)
        np.testing.assert_array_equal(model.predict(tmp_path / "a.parquet")[::-1], alone)
    assert len(set(alone)) > 20


def test_codes_as_whole_numbers(encoder):
    frame = drawn(3, 0, False)[0].assign(area=[1400, 31000, 7], member=[1, 0, 1])
    for rows in (frame, pa.table(frame)):
        assert encode(encoder, rows)[:, 4:6].tolist() == [[0, 1], [1, 0], [3, 1]]


def test_rare_values_are_concealed_and_still_recognised():
    people = [f"Person{i}@example.org" for i in range(40)]
    frame = pd.DataFrame({"email": [*people * 3, *["shared@example.org"] * 20]})
    encoder, [data] = fitted(frame)
    hidden = encoder.concealed([data.load().X])
    stored = msgspec.json.encode(hidden, enc_hook=np.ndarray.tolist)
    assert (b"erson" in stored, b"shared@example.org" in stored) == (False, True)
    back = msgspec.json.decode(stored, type=Encoder, dec_hook=lambda _, values: np.array(values))
    new = pd.DataFrame({"email": [*people, people[3].upper(), "(rare 3)", "nobody", None]})
    np.testing.assert_array_equal(encode(back, new), encode(encoder, new))
    assert encode(back, new)[40:43, 0].tolist() == [encode(back, new)[3, 0], 41, 41]


def test_a_schema_gives_back_its_encoder():
    frame = drawn(50, 0, False)[0].drop(columns="remark")
    encoder, [data] = fitted(frame)
    np.testing.assert_array_equal(encode(Encoder.of(data.schema), frame), data.load().X)
    assert encoder.owners == tuple(frame.columns)


def test_lists_of_numbers_belong_to_their_column():
    encoder, _ = fitted(pd.DataFrame({"v": [[1.5, 2], [3, 4]], "x": 0.5}))
    assert encoder.owners == ("v", "v", "x")
    assert encode(encoder, {"x": 1, "v": [5, 6]}).tolist() == [[5, 6, 1]]
    with pytest.raises(InputError, match="list of 3 values"):
        encode(encoder, {"x": 1, "v": [5, 6, 7]})


def test_columns_that_pandas_numbered_go_by_their_labels(tmp_path):
    X = pd.DataFrame([[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]])
    X.to_csv(tmp_path / "a.csv", index=False)
    for encoder, _ in (fitted(X), fitted(X.assign(y=1), label="y")):
        np.testing.assert_array_equal(encode(encoder, X[[2, 0, 1]]), X)
        np.testing.assert_array_equal(through_readers(encoder, tmp_path / "a.csv"), X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_matrices(form):
    X = np.array([[0, 1.5], [-999, 2]])
    encoder, _ = fitted(X, missing=-999)
    np.testing.assert_array_equal(encode(encoder, form(X)), [[0, 1.5], [np.nan, 2]])
    with pytest.raises(InputError, match="feature counts differ"):
        encode(encoder, form(np.ones((2, 3))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {**row, "size": "big"}, "'size' .* has 'big' where numbers are expected"),
        (lambda row: {**row, "size": np.inf}, "'size' .* has an infinite"),
        (lambda row: {**row, "town": ["a"]}, "'town' .* several values"),
        (lambda row: {k: v for k, v in row.items() if k != "gene"}, "lacks columns .*'gene'"),
        (lambda row: np.zeros((1, 7)), "'gene' has numbers .* but text"),
        (lambda row: [], "no rows"),
        (lambda row: [row, 3], "only some rows are dicts"),
    ],
)
def test_rows_that_cannot_be_read_are_refused(encoder, change, message):
    with pytest.raises(InputError, match=message):
        encode(encoder, change(drawn(1, 0, False)[0].to_dict("records")[0]))


def test_a_dict_loads_no_heavy_library():
    program = """
import sys
from lsss_dask.encoding import columns, encoder, memory
made = encoder.Encoder((columns.Number("a"), columns.Category("b", ("x", "y"))), 2)
assert memory.encode(made, {"a": 2, "b": "Y"}).tolist() == [[2, 1]]
assert not {"dask", "pandas", "pyarrow", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
