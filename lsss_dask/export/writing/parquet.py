"""Parquet, as one file or as a folder of parts."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from lsss_dask.export.writing import folders
from lsss_dask.export.writing.arrow_parts import arrow_file, read_streams, write_stream
from lsss_dask.export.writing.file_format import WrittenPart, draft_mode

_ROW_GROUP_BYTES = 1 << 25


@dataclass(frozen=True)
class ParquetFile:
    """One Parquet file. Arrow cannot join encoded row groups, so the last task encodes them all."""

    schema: Any

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        return write_stream(self.schema, batches, location)

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        writing: Future[None] | None = None
        with (
            arrow_file(location, draft_mode(location)) as stream,
            _writer(stream, self.schema) as writer,
            ThreadPoolExecutor(1) as background,  # encodes a row group while the next one is read
        ):
            for group in _row_groups(read_streams(parts)):
                if writing:
                    writing.result()
                writing = background.submit(writer.write_table, group)
            if writing:
                writing.result()


@dataclass(frozen=True)
class ParquetFolder:
    """A folder of Parquet files. Each task encodes its own, and the last one only renames them."""

    schema: Any

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        n_rows = 0
        with arrow_file(location, "wb") as stream, _writer(stream, self.schema) as writer:
            for group in _row_groups(batches):
                writer.write_table(group)
                n_rows += len(group)
        return WrittenPart(location, n_rows)

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        folders.fill(location, [part.location for part in parts])


def _writer(stream: Any, schema: Any) -> Any:
    # Trying a dictionary on measurements, which seldom repeat, would be most of the time.
    repeating = [each.name for each in schema if not pa.types.is_floating(each.type)]
    return parquet.ParquetWriter(stream, schema, use_dictionary=repeating, write_page_checksum=True)


def _row_groups(batches: Iterable[Any]) -> Iterator[Any]:
    waiting, n_bytes = [], 0
    for batch in batches:
        waiting.append(batch)
        n_bytes += batch.nbytes
        if n_bytes > _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, n_bytes = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
