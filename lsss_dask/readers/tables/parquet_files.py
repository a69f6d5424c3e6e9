"""One Parquet file: its footer, and a reader that fetches no more of it than is asked for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from lsss_dask.encoding.arrow import register_pandas_types
from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.parts import DataFile
from lsss_dask.store.retrying import UnavailableError

_TAIL_BYTES = 1 << 16  # which Arrow reads to find a footer
_BUFFER_BYTES = 1 << 26  # for all columns; without a limit, Arrow holds a whole row group


class RowGroup(NamedTuple):
    file: DataFile
    number: int  # in its file
    n_rows: int
    nulls: Mapping[str, int | None]  # of each column in the file; None if the footer does not say


class Footer(NamedTuple):
    schema: Any
    row_groups: list[RowGroup]  # those that have rows
    counters: frozenset[str]  # the columns whose range in the first of them is that of row numbers


def read_footer(file: DataFile) -> Footer:
    with opened(file.location) as reader:
        schema, footer = reader.schema_arrow, reader.metadata
    flat = {field.name for field in schema if not pa.types.is_nested(field.type)}
    groups, counters = list[RowGroup](), set()
    for number in range(footer.num_row_groups):
        group, nulls = footer.row_group(number), dict.fromkeys(schema.names)
        for chunk in map(group.column, range(group.num_columns if group.num_rows else 0)):
            name, known = chunk.path_in_schema, chunk.statistics
            if name in flat and known is not None:
                nulls[name] = known.null_count
            if not groups and _may_count_rows(chunk, known, group.num_rows):
                counters.add(name.strip())
        if group.num_rows:
            groups.append(RowGroup(file, number, group.num_rows, nulls))
    return Footer(schema, groups, frozenset(counters))


def _may_count_rows(chunk: Any, known: Any, n_rows: int) -> bool:
    if known is None or not known.has_min_max:
        return bool(chunk.physical_type.startswith("INT"))
    low, high = known.min_raw, known.max_raw  # as stored, since a date may lie outside Python's
    return isinstance(low, int | float) and high - low == n_rows - 1


@contextmanager
def opened(location: str, n_columns: int = 1, dictionaries: Any = None) -> Iterator[Any]:
    """A `ParquetFile`. From a server, it fetches neighbouring columns in one request."""
    local = files.is_local(location)
    try:
        footer = _metadata(location, files.stamp(location))
        with _stream(location) as stream:
            yield pq.ParquetFile(
                stream,
                metadata=footer,
                read_dictionary=dictionaries,
                buffer_size=local * _BUFFER_BYTES // max(n_columns, 16),
                pre_buffer=not local,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's year 9999 would wrap
            )
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:  # the last if a server has no ranges
        if (not local and getattr(error, "errno", None)) or isinstance(error, UnavailableError):
            raise  # the server's trouble, and not the file's
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"{location} cannot be read as Parquet: {cause}") from None


@lru_cache(16)  # a file is opened for each of its row groups, and its footer grows with them
def _metadata(location: str, stamp: str | None) -> Any:
    with _stream(location) as stream:
        reader = pq.ParquetFile(stream)
        register_pandas_types(reader.schema_arrow)
        return reader.metadata


def _stream(location: str) -> Any:
    fs, path = files.filesystem(location)
    if files.is_local(location):
        return pa.OSFile(path)
    stream = fs.open(path, "rb", cache_type="none")
    if (stream.size or 0) > _TAIL_BYTES:
        return stream
    with stream:
        return pa.BufferReader(stream.read())
