"""A Parquet file, or a folder of them, as a table whose row groups can be read apart."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.arrow import plain_type
from lsss_dask.errors import InputError
from lsss_dask.names import listing
from lsss_dask.readers.tables.table import Table, categorical_in, named_columns
from lsss_dask.store import files
from lsss_dask.store.parts import DataFile, data_files
from lsss_dask.store.retrying import UnavailableError

_BUFFER_BYTES = 1 << 26  # for all columns; without a limit, Arrow holds a whole row group
_BATCH_CELLS, _MOST_BATCH_ROWS = 1 << 21, 1 << 16  # as in a chunk of a store
_FOOTER_THREADS = 8  # most of a remote footer's time is waiting


class RowGroup(NamedTuple):
    file: DataFile
    number: int  # in its file
    n_rows: int
    nulls: Mapping[str, int | None]  # of each column in the file; None if the footer does not say


@dataclass(frozen=True, kw_only=True, eq=False)
class ParquetTable(Table):
    """Holds paths and no open file, so it can be sent to a worker."""

    schema: Any  # of all files together, under the stored names
    row_groups: tuple[RowGroup, ...]
    counters: frozenset[str]  # the columns that could be row numbers, by the first footer

    def only(self, row_groups: Sequence[RowGroup]) -> Self:
        return replace(self, row_groups=tuple(row_groups))

    @property
    def locations(self) -> list[str]:
        return list(dict.fromkeys(group.file.location for group in self.row_groups))

    def field(self, name: str) -> Any:
        return self._fields[name]

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return dict(zip(self.names, self.schema, strict=True))

    def null_count(self, row_group: RowGroup, name: str) -> int | None:
        stored = self.field(name).name
        absent = row_group.n_rows if row_group.file.partition.get(stored) is None else 0
        return row_group.nulls.get(stored, absent)

    def notes_on(self, columns: Sequence[str]) -> tuple[str, ...]:
        had = {g.file.location: g.nulls.keys() | g.file.partition.keys() for g in self.row_groups}
        lacking: dict[tuple[str, ...], list[str]] = {}
        stored = dict(zip(self.names, self.schema.names, strict=True))
        for name in columns:
            if paths := tuple(path for path, own in had.items() if stored[name] not in own):
                lacking.setdefault(paths, []).append(name)
        return tuple(
            f"Missing from {len(paths):,} of the {len(had):,} files of {self.name} "
            f"({listing(paths, 3)}): {listing(names)}."
            for paths, names in lacking.items()
        )

    def batches(self) -> Iterator[Any]:
        return self.read(self.names)

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Iterator[Any]:
        fields = list(map(self.field, columns))
        for i, (name, field) in enumerate(zip(columns, fields, strict=True)):
            if name in coded and field.type == pa.string():
                fields[i] = field.with_type(pa.dictionary(pa.int32(), pa.string()))
        for file, groups in groupby(self.row_groups, lambda group: group.file):
            for batch in self._stored_batches(list(groups), fields):
                stored = dict(zip(batch.schema.names, batch.columns, strict=True))
                arrays = [_column(field, stored, file, len(batch)) for field in fields]
                yield pa.record_batch(arrays, list(columns))

    def _stored_batches(self, groups: Sequence[RowGroup], fields: Sequence[Any]) -> Iterator[Any]:
        held = [field for field in fields if field.name in groups[0].nulls]
        with _opened(
            groups[0].file.location,
            read_dictionary=[field.name for field in held if pa.types.is_dictionary(field.type)],
            buffer_size=_BUFFER_BYTES // max(len(held), 16),
        ) as reader:
            most = max(min(_BATCH_CELLS // len(self.names), _MOST_BATCH_ROWS), self.batch_rows)
            for group in groups:  # a reader of them all keeps what it has read
                even = math.ceil(group.n_rows / max(round(group.n_rows / most), 1))
                yield from reader.iter_batches(
                    even, [group.number], [field.name for field in held], False
                )


def _column(field: Any, stored: Mapping[str, Any], file: DataFile, n_rows: int) -> Any:
    column = stored.get(field.name)
    if column is None:
        column = pa.repeat(file.partition.get(field.name), n_rows)
    if column.type == field.type:
        return column
    if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(column.type):
        return column.cast(pa.string()).dictionary_encode()
    return column.cast(field.type, safe=False)


@contextmanager
def _opened(location: str, **how: Any) -> Iterator[Any]:
    fs, path = files.filesystem(location)
    try:
        with pa.OSFile(path) if files.is_local(location) else fs.open(path, "rb") as stream:
            yield pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True, **how)
    except (pa.ArrowException, OSError) as error:
        remote = not files.is_local(location) and getattr(error, "errno", None)
        if remote or isinstance(error, UnavailableError):
            raise  # the server's trouble, and not the file's
        cause = str(error).partition("\n")[0]
        raise InputError(f"{location} cannot be read as Parquet: {cause}") from None


def _footer(file: DataFile) -> tuple[Any, list[RowGroup], set[str]]:
    with _opened(file.location) as reader:
        schema, footer = reader.schema_arrow, reader.metadata
    flat = {field.name for field in schema if not pa.types.is_nested(field.type)}
    groups = []
    for number in range(footer.num_row_groups):
        group, nulls = footer.row_group(number), dict.fromkeys(schema.names)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema in flat and chunk.is_stats_set:
                nulls[chunk.path_in_schema] = chunk.statistics.null_count
        if group.num_rows:
            groups.append(RowGroup(file, number, group.num_rows, nulls))
    return schema, groups, _counters(footer.row_group(groups[0].number)) if groups else set()


def _counters(group: Any) -> set[str]:
    """The columns whose range in the row group is just that of row numbers."""
    found = set()
    for chunk in map(group.column, range(group.num_columns)):
        known = chunk.statistics if chunk.is_stats_set else None
        if known is None or not known.has_min_max:
            counts = chunk.physical_type.startswith("INT")
        else:  # as stored, since a date may lie outside Python's
            low, high = known.min_raw, known.max_raw
            counts = isinstance(low, int | float) and high - low == group.num_rows - 1
        if counts:
            found.add(chunk.path_in_schema.strip())
    return found


def _common_schema(schemas: Mapping[str, Any], name: str) -> Any:
    """Every column of any file, in a type that holds all of its values."""
    common = None
    for location, stored in schemas.items():
        schema = pa.schema([(field.name, plain_type(field.type)) for field in stored])
        if common is None or common == schema:
            common = schema
            continue
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{location} is unlike the earlier files of {name}: {error}") from None
    return common


def open_parquet(
    location: str, name: str, options: ReadOptions, plain_listing: bool = False
) -> ParquetTable:
    found = data_files(location, plain_listing)
    if not found:
        raise InputError(f"{name} is not a Zarr group, and has no Parquet files in it")
    with ThreadPoolExecutor(1 if files.is_local(location) else _FOOTER_THREADS) as pool:
        schemas, groups, counters = zip(*pool.map(_footer, found), strict=True)
    schema = _common_schema({f.location: s for f, s in zip(found, schemas, strict=True)}, name)
    for column in dict.fromkeys(column for file in found for column in file.partition):
        if column not in schema.names:  # Polars stores it too
            kind = pa.array([file.partition.get(column) for file in found]).type
            schema = schema.append(pa.field(column, kind))
    return ParquetTable(
        name=name,
        names=named_columns(schema.names),
        options=options,
        categorical=categorical_in(schemas[0]),
        schema=schema,
        row_groups=tuple(group for each in groups for group in each),
        counters=frozenset(counters[0]),
    )
