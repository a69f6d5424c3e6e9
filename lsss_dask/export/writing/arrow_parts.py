"""Parts as Arrow streams, for the formats whose encoded parts could not be joined."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lsss_dask.encoding.lossless import is_large
from lsss_dask.export.writing.file_format import WrittenPart, opened
from lsss_dask.store import files


def arrow_file(location: str, mode: str) -> Any:
    """Open a file, with Arrow if it is local: that needs neither the GIL nor copies of buffers."""
    return pa.OSFile(location, mode) if files.is_local(location) else opened(location, mode)


def write_stream(schema: Any, batches: Iterable[Any], location: str) -> WrittenPart:
    n_rows, gappy, large = 0, set[str](), set[str]()
    with arrow_file(location, "wb") as stream, pa.ipc.new_stream(stream, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            n_rows += len(batch)
            gappy.update(name for name in schema.names if batch[name].null_count)
            large.update(name for name in schema.names if is_large(batch[name]))
    return WrittenPart(location, n_rows, gappy=tuple(gappy), large=tuple(large))


def from_numbers(values: NDArray[Any]) -> Any:
    """Return an Arrow array with null for NaN. `pa.array` is slower, and imports pandas."""
    values, valid = np.ascontiguousarray(values), None
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(values)])


def read_streams(parts: Sequence[WrittenPart]) -> Iterator[Any]:
    for part in parts:
        with arrow_file(part.location, "rb") as stream:
            yield from pa.ipc.open_stream(stream)
