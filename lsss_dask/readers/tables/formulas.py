"""Formulas in an .xlsx workbook that no spreadsheet has calculated, as programs write them."""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

#: A cell with a formula: its column, its other attributes, and any value.
_FORMULA = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]+)\d+"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*'
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)


def uncalculated_columns(content: bytes, sheet: str) -> set[int]:
    """The places, from 0, of the columns with formulas that were never calculated.

    openpyxl gives such a cell no value, and XlsxWriter gives it 0.
    """
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return set()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= {*archive.namelist()}:
            return set()
        book = archive.read("xl/workbook.xml")
        cells = _FORMULA.findall(archive.read(_path_of(sheet, book, archive)))
    stale = b'fullCalcOnLoad="1"' in book and all(value in (b"", b"0") for *_, value in cells)
    blank = (column for column, how, value in cells if stale or not (value or b'"str"' in how))
    return {sum(26**i * (letter - 64) for i, letter in enumerate(c[::-1])) - 1 for c in set(blank)}


def _path_of(sheet: str, book: bytes, archive: zipfile.ZipFile) -> str:
    entry = next(
        e for e in ElementTree.fromstring(book).iterfind("*/{*}sheet") if e.get("name") == sheet
    )
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.normpath(posixpath.join("xl", target)).lstrip("/")
