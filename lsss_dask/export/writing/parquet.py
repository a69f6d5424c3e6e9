"""One Parquet file. Arrow cannot join encoded row groups, so the last task encodes them all."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from lsss_dask.export.writing.arrow_parts import arrow_file, read_streams, write_stream
from lsss_dask.export.writing.encoding import WrittenPart, draft_mode

_ROW_GROUP_BYTES = 1 << 25


@dataclass(frozen=True)
class ParquetEncoding:
    schema: Any

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        return write_stream(self.schema, batches, location)

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        # Trying a dictionary on measurements, which seldom repeat, would be most of the time.
        repeating = [each.name for each in self.schema if not pa.types.is_floating(each.type)]
        options = {"use_dictionary": repeating, "write_page_checksum": True}
        writing: Future[None] | None = None
        with (
            arrow_file(location, draft_mode(location)) as stream,
            parquet.ParquetWriter(stream, self.schema, **options) as writer,
            ThreadPoolExecutor(1) as background,  # encodes a row group while the next one is read
        ):
            for group in _row_groups(read_streams(parts)):
                if writing:
                    writing.result()
                writing = background.submit(writer.write_table, group)
            if writing:
                writing.result()


def _row_groups(batches: Iterable[Any]) -> Iterator[Any]:
    held, n_bytes = [], 0
    for batch in batches:
        held.append(batch)
        n_bytes += batch.nbytes
        if n_bytes > _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, n_bytes = [], 0
    if held:
        yield pa.Table.from_batches(held)
