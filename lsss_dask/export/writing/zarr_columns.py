"""A table as a Zarr group with an array for each column."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from lsss_dask.encoding.cells import is_number
from lsss_dask.export.writing.arrow_parts import read_streams, write_stream
from lsss_dask.export.writing.file_format import WrittenPart
from lsss_dask.export.writing.text import as_text
from lsss_dask.store import files
from lsss_dask.store.attributes import write_attributes

_CHUNK_CELLS = 1 << 21
_MOST_CHUNK_ROWS = 1 << 18


@dataclass(frozen=True)
class ZarrColumns:
    schema: Any

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        return write_stream(self.schema, batches, location)

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        n_rows = sum(part.n_rows for part in parts)
        height = max(min(_CHUNK_CELLS // len(self.schema), _MOST_CHUNK_ROWS, n_rows), 1)
        names = list(map(_array_name, self.schema.names))
        write_attributes(location, {})
        arrays = [
            _create(f"{location}/{name}", _dtype(field, parts), n_rows, height)
            for name, field in zip(names, self.schema, strict=True)
        ]
        for number, chunk in enumerate(self._chunks(parts, height)):
            for array, column in zip(arrays, chunk.columns, strict=True):
                values = _values(column.combine_chunks(), array.dtype)
                array[number * height : (number + 1) * height] = values
        write_attributes(location, {"lsss_dask_columns": names})

    def _chunks(self, parts: Sequence[WrittenPart], height: int) -> Iterator[Any]:
        buffered = self.schema.empty_table()
        for batch in read_streams(parts):
            buffered = pa.concat_tables([buffered, pa.table(batch)])
            while len(buffered) >= height:
                yield buffered[:height]
                buffered = buffered[height:]
        if len(buffered):
            yield buffered


def _array_name(column: str) -> str:
    """Return a column's name with percent escapes for whatever a folder's name could not hold."""
    name = "".join(c if c.isalnum() else quote(c, safe=" ()[]=+,") for c in column)
    reserved = name.startswith((".", "__")) or name == "zarr.json"
    return f"%{ord(name[0]):02X}{name[1:]}" if reserved else name


def _dtype(field: Any, parts: Sequence[WrittenPart]) -> Any:
    """Return the array's type. Only floats and text can be missing, and only text can be long."""
    kind, gappy = field.type, any(field.name in part.gappy for part in parts)
    if not is_number(kind):
        return str
    if pa.types.is_decimal(kind) or (gappy and not pa.types.is_floating(kind)):
        return str if any(field.name in part.large for part in parts) else np.float64
    return kind.to_pandas_dtype()


def _values(column: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind not in "biuf":
        return np.array(as_text(column).fill_null("").to_pylist(), dtype)
    return column.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy(zero_copy_only=False)


def _create(location: str, dtype: Any, n_rows: int, height: int) -> Any:
    return zarr.create_array(
        Path(location) if files.is_local(location) else location,  # or :: would chain URLs
        shape=(n_rows,),
        chunks=(height,),
        dtype=dtype,
        compressors=[BloscCodec(cname="lz4", clevel=3), Crc32cCodec()],
        dimension_names=("row",),
        config={"write_empty_chunks": True},
        overwrite=True,
    )
