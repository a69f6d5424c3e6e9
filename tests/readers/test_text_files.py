"""Delimited text as people save it gives the clean file's numbers, or a message with the cause."""

import bz2
import csv
import gzip
import io
import pickle
import shlex
import threading
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.encoding.cells import Cells
from lsss_dask.errors import InputError
from lsss_dask.export import format_1
from lsss_dask.readers.inputs import open_inputs
from lsss_dask.readers.tables import delimited, sniffing
from lsss_dask.readers.tables.any_format import open_table

HEADER = ["Day", "Min Temp", "Wind", "Rain", "Wet"]
ROWS = [
    [f"2024-01-{i % 28 + 1:02}", f"{i * 7 % 31 - 9}.25", wind, "" if i == 4 else str(i % 5), wet]
    for i, (wind, wet) in enumerate([("west", "no"), ("east", "yes"), ("north", "no")] * 10)
]
X = [[float(t), ["east", "north", "west"].index(w), float(r or "nan")] for _, t, w, r, _ in ROWS]


def text(rows=ROWS, header=HEADER, separator=",", cell=str):
    lines = [header, *([cell(value) for value in row] for row in rows)]
    return "".join(separator.join(line) + "\n" for line in lines if line)


def with_cell(row, column, value):
    rows = [list(each) for each in ROWS]
    rows[row][column] = value
    return text(rows)


def with_line(number, line):
    lines = text().splitlines()
    return "\n".join([*lines[:number], line, *lines[number:]])


@pytest.fixture
def read(tmp_path):
    """Reads some content as a source, beside the clean file as the target."""

    def read(content, name="source.csv", **options):
        clean, path = tmp_path / "clean.csv", tmp_path / name
        clean.write_text(text())
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = ReadOptions(**{"label": "Wet", **options})
        first = ReadOptions(label="Wet")
        return open_inputs([("clean", clean), (name, path)], options, first=first)[1]

    return read


def assert_clean(data):
    rows = data.load()
    np.testing.assert_array_equal(rows.X, X)
    assert rows.y.tolist() == [row[-1] for row in ROWS]
    assert data.row_numbers(0, data.n_rows).tolist() == list(range(len(ROWS)))


def decimal_comma(value):
    return value.replace(".", ",")


SAME = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "decimal commas": text(separator=";", cell=decimal_comma),
    "decimal commas, no header": text(header=None, separator=";", cell=decimal_comma),
    "quoted decimal commas": text(cell=lambda value: f'"{decimal_comma(value)}"'),
    "byte-order mark and CRLF": "\ufeff" + text().replace("\n", "\r\n"),
    "byte-order mark, no header": "\ufeff" + text(header=None),
    "CR": text().replace("\n", "\r"),
    "mixed line ends": text().replace("\n", "\r\n", 5),
    "spaces": text(separator=" , "),
    "header spelling": text(header=["DAY", "min_temp", " wind", "RAIN ", "wet"]),
    "capital values": text(cell=str.upper),
    "final period": text().replace("yes", "yes."),
    "other order": text([row[::-1] for row in ROWS], HEADER[::-1]),
    "another column": text([[*row, "1.5"] for row in ROWS], [*HEADER, "Sun"]),
    "saved index": text([[str(i * 3), *row] for i, row in enumerate(ROWS)], ["", *HEADER]),
    "trailing separators": text().replace("\n", ",\n"),
    "title": "Weather, by day\n\n" + text(),
    "padded title": "Weather,,,,\n,,,,\nRows:,30,,,\n" + text(),
    "title, no header": "Weather\n" + text(header=None),
    "comments as a title": "# wind, rain, heat, and so on\n# by day\n" + text(),
    "pipes and decimal commas, no header": text(header=None, separator="|", cell=decimal_comma),
    "separator line": "sep=;\n" + text(separator=";"),
    "blank line": with_line(3, ""),
    "line of spaces": with_line(3, "  "),
    "bare separators": text() + ",,,,\n",
    "totals": text() + "Total,1.5,,60,\n",
    "question mark": with_cell(4, 3, "?"),
    "NA": with_cell(4, 3, " NA"),
    "other dates": text([[f"{i % 28 + 1} Jan 2024", *row[1:]] for i, row in enumerate(ROWS)]),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_spellings_of_one_table_read_alike(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize("kind", [name for name in SAME if "title" in name or "header" in name])
def test_the_header_is_found_without_the_label_s_name(read, kind):
    assert_clean(read(SAME[kind], label="-1"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (text([]), "has no rows"),
        (with_cell(7, 1, "about 3"), "'Min Temp' of source.csv, in data row 8, has 'about 3'"),
        (with_cell(7, 1, "inf"), "data row 8, has an infinite"),
        (with_cell(7, 1, '"1,234"'), "'1,234' .* decimal mark"),
        (text(cell=lambda value: value.replace(".25", ".25 kg")), "'-9.25 kg'"),
        (with_cell(7, 3, "lots"), "'Rain' has numbers in clean, but text such as 'lots'"),
        (with_cell(7, 4, "0.5"), "continuous labels"),
        (with_cell(7, 4, '"no'), "quote"),
        (text([row[::-1] for row in ROWS], HEADER[::-1]).replace(",2024-01-25", ',"x'), "quote"),
        (with_line(3, "1,2,3"), "5 columns, but a row with 3: '1,2,3'"),
        (text([[*row[:4], ""] for row in ROWS]), "no rows with a value for 'Wet'"),
        (text(header=["Day", "Temp", "Wind", "Rain", "Wet"]), "lacks .*'Min Temp'.*has 'Temp'"),
        (text(header=["Day", "Rain", "Wind", "Rain", "Wet"]), "2 columns named 'Rain'"),
        (text(header=["Day", "Min Temp", "Wind", "Rain", "y"]), "no column 'Wet'; it has 'Day'"),
        (text(separator=" "), "--separator"),
        (text().encode("utf-16"), "--encoding"),
        (with_cell(7, 2, "süd").encode("cp1252"), "--encoding"),
        (",".join(["1"] * 20_001), "20,001 columns"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (text().encode("utf-16"), {"encoding": "utf-16"}),
        (text(separator=":"), {"separator": ":"}),
        (with_cell(4, 3, "-999.0"), {"missing": [-999]}),
        (with_cell(4, 3, "unknown"), {"missing": "unknown"}),
        ("a,b,c,d,Wet\n" + text(), {"header_line": 2}),
    ],
    ids=["encoding", "separator", "missing number", "missing word", "header line"],
)
def test_options_settle_the_rest(read, content, options):
    assert_clean(read(content, **options))


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a [1].CSV.GZ", gzip.compress),
        ("a.csv.bz2", bz2.compress),
        ("a.csv.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_files(read, name, compress):
    content = compress(text().encode())
    assert_clean(read(content, name))
    with pytest.raises(InputError, match="cannot be read"):
        read(content[:-12], name)


def test_a_zip_file_must_hold_one_table(read, tmp_path):
    path = tmp_path / "made.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._a.csv", "junk")
        archive.writestr("a.csv", text())
    assert_clean(read(path.read_bytes(), "a.zip"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", text())
    with pytest.raises(InputError, match="holds 2 files"):
        read(path.read_bytes(), "a.zip")


def test_a_first_row_of_words_is_data_if_they_recur(tmp_path):
    path = tmp_path / "mushrooms.data"
    path.write_text("p,x,s\ne,b,y\ne,x,s\np,b,y\n")
    [data] = open_inputs([("data", path)], ReadOptions(label=1))
    assert data.load().y.tolist() == ["p", "e", "e", "p"]


def table_in(path, content, **options):
    path.write_bytes(content.encode())
    return open_table(Origin(str(path), "", ReadOptions(**options)), path.name)


def cells_of(*tables):
    batches = (batch for table in tables for batch in table.batches())
    return [list(row.values()) for batch in batches for row in batch.to_pylist()]


def written(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([["n", "note", "y"], *rows])
    return out.getvalue()


@pytest.mark.parametrize("seed", range(12))
def test_cells_are_those_written_wherever_samples_and_blocks_end(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(sniffing, "_SAMPLE_CHARACTERS", rng.integers(500))
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", rng.integers(20, 200))
    parts = ["a", "é", " ", ",", ";", '"', "\n", "\r\n", "N"]
    rows = [[str(i), "".join(rng.choice(parts, rng.integers(8))), "yn"[i % 2]] for i in range(70)]
    escaped = {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}
    content = written(rows, delimiter=",;\t"[seed % 3], **(escaped if seed % 2 else {}))
    assert cells_of(table_in(tmp_path / "a.csv", content)) == rows


@pytest.mark.parametrize("cell", ["x" * 3_000_000, "a, b\n" * 600_000], ids=["line", "lines"])
def test_a_cell_may_be_longer_than_the_sample_and_than_a_block(tmp_path, cell):
    rows = [["1", cell, "y"], ["2", "short", "n"]]
    assert cells_of(table_in(tmp_path / "a.csv", written(rows), label="y")) == rows


@pytest.mark.parametrize("n_before", [0, 20_000])
def test_a_database_s_nulls_survive_its_escapes(tmp_path, n_before):
    content = "n,note,y\n" + '1,"a",y\n' * n_before + '\\N,"5\\" disk, \\\\N",\\N\n2,C:\\dir,n\n'
    found = cells_of(table_in(tmp_path / "a.csv", content, label="y"))[n_before:]
    assert found == [["\\N", '5" disk, \\N', "\\N"], ["2", "C:\\dir", "n"]]


@pytest.mark.parametrize("note", ["C:\\dir\\", "a,\\", '{"a": "x\\"y\\", z"}'])
def test_a_backslash_before_a_quote_need_not_be_an_escape(tmp_path, note):
    rows = [[str(i), note, "y"] for i in range(5)]
    assert cells_of(table_in(tmp_path / "a.csv", written(rows, quoting=csv.QUOTE_ALL))) == rows


@pytest.mark.parametrize("n_bytes", [7, 41, 500])
@pytest.mark.parametrize(
    "kind", ["byte-order mark and CRLF", "byte-order mark, no header", "title"]
)
def test_the_pieces_of_a_file_hold_its_rows_once(tmp_path, kind, n_bytes):
    pieces = table_in(tmp_path / "a.csv", SAME[kind].rstrip()).split(n_bytes)
    assert len(pieces) > 1
    assert cells_of(*pickle.loads(pickle.dumps(pieces))) == ROWS


def test_a_cut_inside_quotes_is_noticed(tmp_path):
    table = table_in(tmp_path / "a.csv", written([["1", "a\n2,b,n\n3,c", "y"]] * 9))
    with pytest.raises(InputError, match="never closed"):
        cells_of(*table.split(25))
    assert len(table_in(tmp_path / "a.csv", SAME["CR"]).split(25)) == 1


def amounts(tmp_path, separator, cells, **options):
    content = "".join(f'"{cell}"{separator}y\n' for cell in ["amount", *cells])
    (tmp_path / "a.csv").write_text(content)
    [data] = open_inputs([("a.csv", tmp_path / "a.csv")], ReadOptions(label="y", **options))
    assert not data.schema.categories
    return data.load().X.ravel().tolist()


@pytest.mark.parametrize("n_before", [1, 30_000])
@pytest.mark.parametrize(("separator", "cell"), [(";", "1.675"), (";", "1,675"), (",", "1,675")])
def test_a_mark_that_may_group_thousands_needs_the_user_s_word(tmp_path, separator, cell, n_before):
    cells = ["623"] * n_before + [cell]
    with pytest.raises(InputError, match=f"'{cell}' .*--decimal"):
        amounts(tmp_path, separator, cells)
    for mark in ".,":
        meant = 1.675 if mark in cell else 1675
        assert amounts(tmp_path, separator, cells, decimal=mark)[-1] == meant


@pytest.mark.parametrize(
    ("separator", "cells", "decimal", "values"),
    [
        (";", ["1.675", "0.5"], None, [1.675, 0.5]),
        (";", ["1,675", "0,5"], None, [1.675, 0.5]),
        (",", ["1.675", "623"], None, [1.675, 623]),
        ("\t", ["1.675", "2.500"], None, [1.675, 2.5]),
        ("\t", ["1.675", "623"], ",", [1675, 623]),
        (";", ["1.234.567,5", "1 200", "\u22122,5"], ",", [1234567.5, 1200, -2.5]),
        (",", ["1,234.5", "1'200"], ".", [1234.5, 1200]),
        (",", ["1.675", "0.5"], ",", [1.675, 0.5]),  # the option was meant for another file
        (";", ["1,675", "0,5"], ".", [1.675, 0.5]),
    ],
)
def test_the_decimal_mark_goes_by_evidence(tmp_path, separator, cells, decimal, values):
    assert amounts(tmp_path, separator, cells, decimal=decimal) == values


def test_only_a_mark_that_the_file_allows_is_advised(tmp_path):
    with pytest.raises(InputError, match='with --decimal ",", or give'):
        amounts(tmp_path, ";", ["0,5", "1.675"])
    with pytest.raises(InputError, match="--missing=1,5"):
        amounts(tmp_path, ",", ["0.5", "2.5", "1,5"])
    assert np.isnan(amounts(tmp_path, ",", ["0.5", "2.5", "1,5"], missing="1,5")[-1])


def test_thousands_beside_units_are_in_doubt_between_tabs_too(tmp_path):
    with pytest.raises(InputError, match="--decimal"):
        amounts(tmp_path, "\t", ["1.675", "623"])


@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        (
            text(header=[h.replace(" ", "_") for h in HEADER], separator=" "),
            "--separator",
            {"separator": " "},
        ),
        ("title\n" * 40 + text(), "--header-line|--separator", {"header_line": 41}),
        (with_cell(4, 3, "Infinity"), "--missing.inf", {"missing": "Infinity"}),
        (with_cell(4, 3, "-inf"), "--missing.-inf", {"missing": "-inf"}),
        (with_cell(4, 3, "1e+99"), "--missing.1e", {"missing": "1e99"}),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_advice_about_one_file_works_and_leaves_the_other_alone(tmp_path, content, advice, options):
    (tmp_path / "clean.csv").write_text(text())
    (tmp_path / "odd.csv").write_text(content)
    both = [(name, tmp_path / name) for name in ("clean.csv", "odd.csv")]
    with pytest.raises(InputError, match=advice):
        open_inputs(both, ReadOptions(label="Wet"))
    for data in open_inputs(both, ReadOptions(label="Wet", **options)):
        assert_clean(data)


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_numbers_called_missing_are_found_in_typed_columns(kind):
    column = pa.array([np.inf, -999.9, 1.5, -np.inf], kind)
    assert Cells(missing=["inf", "-999.9"]).numbers(column).to_pylist() == [None, None, 1.5, None]


def test_literal_words_keep_their_spelling():
    assert Cells().words(pa.array(["4.0", "4", "04"]), literal=True)[0] == ["4.0", "4", "04"]
    assert Cells().words(pa.array([4.0, None]), literal=True)[0] == ["4", None]


def test_no_thread_outlives_a_refusal(read):
    before = set(threading.enumerate())
    with pytest.raises(InputError, match="a row with 3"):
        read(gzip.compress((text() * 200 + "1,2,3\n" + text() * 5000).encode()), "a.csv.gz")
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_advised_encoding_reads_the_file(tmp_path, encoding):
    path = tmp_path / "my data.csv"
    path.write_text("town,y\nZürich,1\nGenève,0\n", encoding)
    with pytest.raises(InputError, match="--encoding") as refusal:
        open_inputs([(str(path), path)], ReadOptions(label="y"))
    name, advised = shlex.split(str(refusal.value))[-1].rsplit("=", 1)
    options = ReadOptions(label="y", encoding={name: advised}).for_file(str(path))
    [data] = open_inputs([(str(path), path)], options)
    assert data.schema.categories == {0: ("Genève", "Zürich")}


@pytest.mark.parametrize("ending", [".parquet", ".feather", ".gz", ".xlsx"])
def test_a_file_of_another_format_is_told_its_name(read, tmp_path, ending):
    frame, path = pd.read_csv(io.StringIO(text())), tmp_path / f"made{ending}"
    writer = {".gz": "csv", ".xlsx": "excel"}.get(ending, ending[1:])
    getattr(frame, f"to_{writer}")(path)
    with pytest.raises(InputError, match=f"a name that ends in {ending}"):
        read(path.read_bytes(), "data")
    assert_clean(read(path.read_bytes(), f"data{ending}"))


def test_a_result_of_the_first_format_keeps_its_decimal_point(tmp_path):
    (tmp_path / "a.csv").write_text("a;y\n1.675;0\n623;1\n")
    origin = Origin(str(tmp_path / "a.csv"), "", ReadOptions(), format=1)
    table = open_table(format_1.for_today(origin), "a.csv")
    assert table.cells.numbers(next(table.batches())["a"]).to_pylist() == [1.675, 623]
