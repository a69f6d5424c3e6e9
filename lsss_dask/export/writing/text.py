"""CSV and TSV. Compressed parts join as they are, since each format allows several streams."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.data.spelling import PLAIN_NUMBER
from lsss_dask.encoding.cells import is_number, is_text
from lsss_dask.export.writing.file_format import WrittenPart, copy, draft_mode, opened

#: A field's metadata, if its text is numbers as the input spelt them. They are not quoted.
SPELT_NUMBERS = {b"lsss_dask": b"numbers"}

_SIGN = r"[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]"  # East Asian spreadsheets run the wide ones too
_FORMULA = rf"^({_SIGN}|[\t\r\n])"
#: A lone sign, a grade such as ++, or a number.
_HARMLESS = rf"^({_SIGN}|[-+]+|{PLAIN_NUMBER})$"
_DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_COMPRESSORS: dict[str | None, Callable[[Any], Any]] = {
    None: memoryview,
    "gzip": partial(gzip.compress, compresslevel=6, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


@dataclass(frozen=True)
class TextFormat:
    schema: Any
    separator: str
    compression: str | None

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        n_rows = n_bytes = 0
        header = pa.array(self.schema.names)
        guarded = set(header.filter(_is_formula(header)).to_pylist())
        with opened(location, "wb") as stream:
            for batch in batches:
                columns = zip(batch.columns, self.schema, strict=True)
                content = self._lines([_cells(*each, guarded) for each in columns])
                stream.write(content)
                n_rows, n_bytes = n_rows + len(batch), n_bytes + len(content)
        return WrittenPart(location, n_rows, n_bytes, guarded=tuple(guarded))

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        header = pa.array(self.schema.names)
        names = _quoted(header, _is_formula(header))
        with opened(location, draft_mode(location)) as whole:
            whole.write(self._lines([names[j : j + 1] for j in range(len(names))]))
            for part in parts:
                with opened(part.location, "rb") as stream:
                    copy(stream, part.size, whole)

    def _lines(self, columns: Sequence[Any]) -> Any:
        join = partial(pc.binary_join_element_wise, null_handling="replace")
        lines = join(*columns[:-1], join(columns[-1], "\n", ""), self.separator)
        _, offsets, content = lines.buffers()
        n_bytes = np.frombuffer(offsets, np.int32)[len(lines)]
        return _COMPRESSORS[self.compression](content[:n_bytes])


def as_text(column: Any) -> Any:
    """Return any column in a spelling from which its values can be had again."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.dictionary).take(column.indices)
    if pa.types.is_duration(kind):
        return _seconds(column)
    if getattr(kind, "extension_name", "") == "pandas.period":
        return pa.array(column.to_pandas().astype("string"), pa.string())
    if kind == pa.uuid():
        return _each(str, column)
    if isinstance(kind, pa.BaseExtensionType):
        return as_text(column.storage)
    if pa.types.is_nested(kind):
        return _each(partial(json.dumps, default=_plain, ensure_ascii=False), column)
    if pa.types.is_fixed_size_binary(kind):
        return _each(lambda value: f"0x{value.hex()}", column)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return _each(_plain, column)
    return column.cast(pa.string())


def converted(column: Any, kind: Any) -> Any:
    """Cast an Arrow column to the type `kind`; to text, as `as_text` spells it."""
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    return as_text(column) if is_text(kind) else column.cast(kind, safe=False)


def _each(spell: Callable[[Any], object], column: Any) -> Any:
    return pa.array([None if v is None else spell(v) for v in column.to_pylist()], pa.string())


def _seconds(durations: Any) -> Any:
    """Spell durations in seconds, exactly."""
    digits, ticks = _DIGITS_OF_UNIT[durations.type.unit], durations.cast(pa.int64())
    text = pc.utf8_lpad(pc.abs(ticks).cast(pa.string()), digits + 1, "0")
    text = pc.replace_substring_regex(text, rf"^(\d+)(\d{{{digits}}})$", r"\1.\2")
    sign = pc.if_else(pc.less(ticks, 0), "-", "")
    return pc.binary_join_element_wise(sign, pc.utf8_rtrim(pc.utf8_rtrim(text, "0"), "."), "")


def _plain(value: object) -> str | float:
    """Return what JSON can hold. Bytes that are text, as Hive stores it, stay so."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, bytes):
        return str(value)
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() and not text.startswith("0x") else f"0x{value.hex()}"


def _cells(column: Any, field: Any, guarded: set[str]) -> Any:
    """Spell a column for a line, and add its name to `guarded` if that changes a value."""
    if field.metadata == SPELT_NUMBERS:
        return column
    text = as_text(column)
    if is_number(field.type) or pa.types.is_temporal(field.type):
        return text
    if (formula := _is_formula(text)).true_count:
        guarded.add(field.name)
    return _quoted(text, formula)


def _is_formula(text: Any) -> Any:
    formula = pc.match_substring_regex(text, _FORMULA)
    if not formula.true_count:
        return formula
    return pc.and_not(formula, pc.match_substring_regex(text, _HARMLESS))


def _quoted(text: Any, formula: Any) -> Any:
    """Quote cells. What a spreadsheet would run gets the apostrophe that makes it text."""
    opening = pc.if_else(formula, "\"'", '"') if formula.true_count else '"'
    return pc.binary_join_element_wise(opening, pc.replace_substring(text, '"', '""'), '"', "")
