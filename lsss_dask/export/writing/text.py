"""CSV and TSV. Compressed parts join as they are, since each format allows several streams."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.export.writing.encoding import WrittenPart, copy, draft_mode, opened
from lsss_dask.readers.tables.cells import is_number

#: A field's metadata, if its text is numbers as the input spelt them. They are not quoted.
SPELT_NUMBERS = {b"lsss_dask": b"numbers"}

_FORMULA = r"^[=+\-@\t\r]"
_PLAIN_NUMBER = r"^-\d+(\.\d+)?$"
_COMPRESSORS: dict[str | None, Callable[[Any], Any]] = {
    None: memoryview,
    "gzip": partial(gzip.compress, compresslevel=6, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


@dataclass(frozen=True)
class TextEncoding:
    schema: Any
    separator: str
    compression: str | None

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        n_rows = n_bytes = 0
        with opened(location, "wb") as stream:
            for batch in batches:
                content = self._lines(list(map(_cells, batch.columns, self.schema)))
                stream.write(content)
                n_rows, n_bytes = n_rows + len(batch), n_bytes + len(content)
        return WrittenPart(location, n_rows, n_bytes)

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        names = _quoted(_defused(pa.array(self.schema.names)))
        with opened(location, draft_mode(location)) as whole:
            whole.write(self._lines([names[j : j + 1] for j in range(len(names))]))
            for part in parts:
                with opened(part.location, "rb") as stream:
                    copy(stream, part.note, whole)

    def _lines(self, columns: Sequence[Any]) -> Any:
        join = partial(pc.binary_join_element_wise, null_handling="replace")
        lines = join(*columns[:-1], join(columns[-1], "\n", ""), self.separator)
        _, offsets, content = lines.buffers()
        n_bytes = np.frombuffer(offsets, np.int32)[len(lines)]
        return _COMPRESSORS[self.compression](content[:n_bytes])


def as_text(column: Any) -> Any:
    """Any column, in a spelling from which its values can be had again."""
    kind = column.type
    if kind == pa.uuid():
        return _each(str, column)
    if isinstance(kind, pa.BaseExtensionType):
        return as_text(column.storage)
    if pa.types.is_nested(kind):
        return _each(partial(json.dumps, default=_plain, ensure_ascii=False), column)
    if pa.types.is_fixed_size_binary(kind):
        return _each(lambda value: f"0x{value.hex()}", column)
    if kind in (pa.binary(), pa.large_binary()):
        return _each(_plain, column)
    return column.cast(pa.string())


def _each(spell: Callable[[Any], str], column: Any) -> Any:
    return pa.array([None if v is None else spell(v) for v in column.to_pylist()], pa.string())


def _plain(value: object) -> str:
    """Bytes that are text, as Hive stores it, stay so."""
    if not isinstance(value, bytes):
        return str(value)
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() and not text.startswith("0x") else f"0x{value.hex()}"


def _cells(column: Any, field: Any) -> Any:
    if field.metadata == SPELT_NUMBERS:
        return column
    bare = is_number(field.type) or pa.types.is_temporal(field.type)
    return as_text(column) if bare else _quoted(_defused(as_text(column)))


def _quoted(text: Any) -> Any:
    return pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")


def _defused(text: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that makes it text."""
    formula = pc.match_substring_regex(text, _FORMULA)
    if not formula.true_count:
        return text
    formula = pc.and_not(formula, pc.match_substring_regex(text, _PLAIN_NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
