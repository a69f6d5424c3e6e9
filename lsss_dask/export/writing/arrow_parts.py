"""Parts as Arrow streams, for the formats whose encoded parts could not be joined."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from lsss_dask.export.writing.encoding import WrittenPart, opened
from lsss_dask.store import files


def arrow_file(location: str, mode: str) -> Any:
    """Arrow's own files need neither Python's lock nor a copy of each buffer."""
    return pa.OSFile(location, mode) if files.is_local(location) else opened(location, mode)


def write_stream(schema: Any, batches: Iterable[Any], location: str) -> WrittenPart:
    """Its note has the columns with missing values."""
    n_rows, gappy = 0, set[str]()
    with arrow_file(location, "wb") as stream, pa.ipc.new_stream(stream, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            n_rows += len(batch)
            gappy.update(
                n for n, c in zip(schema.names, batch.columns, strict=True) if c.null_count
            )
    return WrittenPart(location, n_rows, gappy)


def read_streams(parts: Sequence[WrittenPart]) -> Iterator[Any]:
    for part in parts:
        with arrow_file(part.location, "rb") as stream:
            yield from pa.ipc.open_stream(stream)
