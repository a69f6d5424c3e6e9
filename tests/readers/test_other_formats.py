"""Workbooks, Feather, JSON Lines and .npz give the values that were saved."""

import gzip
import json
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.errors import InputError
from lsss_dask.readers.inputs import open_inputs
from lsss_dask.readers.tables import json_lines
from lsss_dask.readers.tables.any_format import open_table

HEADER = ["day", "size", "count", "colour", "y"]
ROWS = [
    [
        datetime(2024, 1, i + 1, i),
        i + 1.125,
        None if i == 2 else i % 3,
        ["red", "tan"][i % 2],
        i % 2,
    ]
    for i in range(8)
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def opened(path, **options):
    return open_inputs([(path.name, path)], ReadOptions(**{"label": "y", **options}))[0]


def table_in(path, **options):
    return open_table(Origin(str(path), "", ReadOptions(**options)), path.name)


def assert_clean(data):
    assert data.schema.feature_names == ("size", "count", "colour")
    np.testing.assert_array_equal(data.load().X, np.c_[FRAME[["size", "count"]], FRAME.y])
    assert data.load().y.tolist() == FRAME.y.tolist()


def workbook(path, merged=(), **sheets):
    book = openpyxl.Workbook()  # with an empty first sheet
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path / "a.xlsx")
    return path / "a.xlsx"


def with_cell(row, column, value):
    rows = [list(each) for each in ROWS]
    rows[row][column] = value
    return [HEADER, *rows]


WRITERS = {
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.feather": lambda path: FRAME.astype({"colour": "category"}).to_feather(path),
    "a.arrow": lambda path: pl.from_pandas(FRAME).write_ipc(path),
    "a.arrows": lambda path: pl.from_pandas(FRAME).write_ipc_stream(path),
    "a.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.ndjson": lambda path: pl.from_pandas(FRAME).write_ndjson(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_rows_and_refuses_damage(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert_clean(opened(path))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=name):
        opened(path)


SHEETS = {
    "title": [["Fruit"], [], ["Rows:", 8], HEADER, *ROWS],
    "margins": [[], [], *([None, *row] for row in [HEADER, *ROWS])],
    "empty rows": [HEADER, [], *ROWS[:3], [" "], *ROWS[3:]],
    "totals": [HEADER, *ROWS, [], ["Total", 37.0]],
    "a bare date": with_cell(0, 0, date(2024, 1, 1)),
    "a number as text": with_cell(1, 1, "2.125"),
    "a word for missing": with_cell(2, 2, "n/a"),
    "Excel's own": with_cell(2, 2, "#N/A"),
}


@pytest.mark.parametrize("label", ["y", "-1"])
@pytest.mark.parametrize("rows", SHEETS.values(), ids=SHEETS)
def test_sheets_as_people_lay_them_out(tmp_path, rows, label):
    assert_clean(opened(workbook(tmp_path, data=rows), label=label))


def test_a_sheet_s_columns_keep_their_types_and_merged_cells_fill_their_rows(tmp_path):
    [batch] = table_in(workbook(tmp_path, ["D2:D4"], data=SHEETS["a bare date"])).batches()
    assert batch["day"].to_pylist() == [row[0] for row in ROWS]
    assert batch.schema.types[1:3] == [pa.float64(), pa.int64()]
    assert batch["colour"].to_pylist()[:4] == ["red", "red", "red", "tan"]


def test_a_formula_s_error_is_not_an_empty_cell(tmp_path):
    path = workbook(tmp_path, data=with_cell(1, 1, "#DIV/0!"))
    with pytest.raises(InputError, match=r"row 2, has '#DIV/0!'"):
        opened(path)
    assert np.isnan(opened(path, missing="#DIV/0!").load().X[1, 0])


def test_the_sheet_is_the_one_with_the_label_or_the_one_named(tmp_path):
    path = workbook(tmp_path, notes=[["About this"]], data=[HEADER, *ROWS])
    assert_clean(opened(path))
    assert table_in(path, label="y").notes_on([]) == (
        "Read sheet 'data' of a.xlsx, and not 'notes'.",
    )
    path = workbook(tmp_path, old=[HEADER, *ROWS[:2]], new=[HEADER, *ROWS])
    for sheet in (None, "nwe"):
        with pytest.raises(InputError, match=r"'old', 'new'; .*--sheet"):
            opened(path, sheet=sheet)
    assert_clean(opened(path, sheet="New"))


def test_any_line_of_json_may_add_a_column_or_widen_one(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK_CHARACTERS", 1)
    records = [
        {"n": 1, "code": "007", "mixed": 5, "vector": None},
        {"n": 2.5, "code": "\ud83d!", "mixed": "NA", "vector": [1, 2]},
        {"n": np.nan, "late": True, "vector": [0.5, 1]},
    ]
    content = "\ufeff" + "\r\n\r\n".join(map(json.dumps, records))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(content.encode()))
    assert pa.Table.from_batches(table_in(tmp_path / "a.jsonl.gz").batches()).to_pydict() == {
        "n": [1, 2.5, None],
        "code": ["007", "?!", None],
        "mixed": ["5", "NA", None],
        "vector": [None, [1, 2], [0.5, 1]],
        "late": [None, None, True],
    }


def test_json_that_is_not_in_lines_is_refused(tmp_path):
    FRAME.drop(columns="day").to_json(tmp_path / "a.json", orient="records")
    with pytest.raises(InputError, match=r"line 1 is .*lines=True"):
        opened(tmp_path / "a.json")


def test_a_label_must_name_an_array_of_an_npz_file(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=[0, 1], price=[0.25, 1.5])
    assert opened(tmp_path / "a.npz", label="price").load().y.tolist() == [0.25, 1.5]
    with pytest.raises(InputError, match="no array prize; it has 'X', 'y', 'price'"):
        opened(tmp_path / "a.npz", label="prize")
