"""Delimited text as people save it gives the clean file's numbers, or a message with the cause."""

import bz2
import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers.inputs import open_inputs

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
    "separator line": "sep=;\n" + text(separator=";"),
    "blank line": with_line(3, ""),
    "line of spaces": with_line(3, "  "),
    "bare separators": with_line(3, ",,,,"),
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
