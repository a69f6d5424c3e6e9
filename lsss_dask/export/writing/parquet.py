"""One Parquet file from several.

Arrow encodes a file on one thread, and cannot append row groups that are encoded already. But a
row group's pages hold no offsets, so they can be copied as they are; only the footer changes.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from lsss_dask.export.writing import thrift
from lsss_dask.export.writing.encoding import WrittenPart, copy, opened
from lsss_dask.store import files

_MAGIC = b"PAR1"
_ROW_GROUP_BYTES = 1 << 25

# The numbers of fields in parquet.thrift.
_FILE_ROWS, _FILE_ROW_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 5, 7
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_PAGE_OFFSETS = (9, 10, 11)


@dataclass(frozen=True)
class ParquetEncoding:
    schema: Any

    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart:
        n_rows, local = 0, files.is_local(location)
        with (
            pa.OSFile(location, "wb") if local else opened(location, "wb") as stream,
            self._writer(stream) as writer,
        ):
            for group in _row_groups(batches):
                writer.write_table(group)
                n_rows += len(group)
        return WrittenPart(location, n_rows)

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        empty, groups, shift = io.BytesIO(), [], 0
        self._writer(empty).close()
        footer = _footer(empty)[0]
        with opened(location, "wb") as whole:
            whole.write(_MAGIC)
            for part in parts:
                with opened(part.location, "rb") as stream:
                    own, n_bytes = _footer(stream)
                    stream.seek(len(_MAGIC))
                    copy(stream, n_bytes, whole)
                groups += [_moved(group, shift) for group in own[_FILE_ROW_GROUPS].value.items]
                shift += n_bytes
            footer[_FILE_ROWS].value = sum(part.n_rows for part in parts)
            footer[_FILE_ROW_GROUPS].value = thrift.Items(thrift.STRUCT, groups)
            encoded = thrift.encode(footer)
            whole.write(encoded + len(encoded).to_bytes(4, "little") + _MAGIC)

    def _writer(self, stream: Any) -> Any:
        # Trying a dictionary on measurements, which seldom repeat, would be most of the time.
        repeating = [each.name for each in self.schema if not pa.types.is_floating(each.type)]
        return parquet.ParquetWriter(
            stream,
            self.schema,
            use_dictionary=repeating,
            write_page_checksum=True,
            write_page_index=False,  # which would have offsets of its own
        )


def _row_groups(batches: Iterable[Any]) -> Iterator[Any]:
    held, n_bytes = [], 0
    for batch in batches:
        held.append(batch)
        n_bytes += batch.get_total_buffer_size()
        if n_bytes > _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, n_bytes = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _footer(stream: IO[bytes]) -> tuple[thrift.Struct, int]:
    """A file's footer, and the bytes of its row groups."""
    end = stream.seek(-8, io.SEEK_END)
    start = end - int.from_bytes(stream.read(4), "little")
    stream.seek(start)
    return thrift.decode(stream.read(end - start)), start - len(_MAGIC)


def _moved(group: thrift.Struct, shift: int) -> bytes:
    group.pop(_GROUP_ORDINAL, None)
    offsets = [group.get(_GROUP_OFFSET)]
    for chunk in group[_GROUP_COLUMNS].value.items:
        offsets += [chunk.get(_CHUNK_OFFSET), *map(chunk[_CHUNK_METADATA].value.get, _PAGE_OFFSETS)]
    for offset in offsets:
        if offset and offset.value:  # 0 stands for none
            offset.value += shift
    return thrift.encode(group)
