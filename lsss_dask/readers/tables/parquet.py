"""A Parquet file, or a folder of them, as a table whose row groups can be read apart."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import pyarrow as pa

from lsss_dask.data.origin import Origin
from lsss_dask.encoding.arrow import plain, plain_type
from lsss_dask.errors import InputError
from lsss_dask.names import listing
from lsss_dask.readers.tables.parquet_files import Footer, RowGroup, opened, read_footer
from lsss_dask.readers.tables.table import Table, categorical_in, named_columns
from lsss_dask.store import files
from lsss_dask.store.parts import DataFile, parts_of

_BATCH_CELLS, _MOST_BATCH_ROWS = 1 << 21, 1 << 16  # as in a chunk of a store
_FOOTER_THREADS = 8  # most of a remote footer's time is waiting


@dataclass(frozen=True, kw_only=True, eq=False)
class ParquetTable(Table):
    """A table in Parquet. It holds paths and no open file, so it can be sent to a worker."""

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
        present = [field for field in fields if field.name in groups[0].nulls]
        coded = [field.name for field in present if pa.types.is_dictionary(field.type)]
        with opened(groups[0].file.location, len(present), coded) as reader:
            most = max(min(_BATCH_CELLS // len(self.names), _MOST_BATCH_ROWS), self.batch_rows)
            for group in groups:  # one at a time, or Arrow keeps all that it has read
                even = math.ceil(group.n_rows / max(round(group.n_rows / most), 1))
                yield from reader.iter_batches(
                    even, [group.number], [field.name for field in present], False
                )


def _column(field: Any, stored: Mapping[str, Any], file: DataFile, n_rows: int) -> Any:
    column = stored.get(field.name)
    if column is None:
        column = pa.repeat(file.partition.get(field.name), n_rows)
    if column.type == field.type:
        return column
    if column.null_count == n_rows:
        return pa.nulls(n_rows, field.type)
    if pa.types.is_dictionary(field.type):
        return plain(column).cast(pa.string()).dictionary_encode()
    try:
        return plain(column).cast(field.type)
    except pa.ArrowException:
        raise InputError(
            f"column {field.name!r} is {field.type} in other files, which cannot hold its values "
            f"in {file.location}; give all files one type, or give the column to --drop"
        ) from None


def _common_schema(footers: Mapping[str, Footer], name: str) -> Any:
    """Every column of any file, in a type that holds its values. Nulls alone decide no type."""
    common, fallback = pa.schema([]), dict[str, Any]()
    for location, (stored, groups, _) in footers.items():
        types = [(field.name, plain_type(field.type)) for field in stored]
        fallback = dict(types) | fallback
        blank = {n for n, _ in types if all(g.nulls[n] == g.n_rows for g in groups)}
        schema = pa.schema([(n, pa.null() if n in blank else kind) for n, kind in types])
        if not len(common) or common == schema:
            common = schema
            continue
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{location} is unlike the earlier files of {name}: {error}") from None
    return pa.schema([f.with_type(fallback[f.name]) if f.type == pa.null() else f for f in common])


def open_parquet(origin: Origin, name: str) -> ParquetTable:
    location, options, found = origin.location, origin.options, parts_of(origin)
    if not found:
        raise InputError(f"{name} is not a Zarr group, and has no Parquet files in it")
    with ThreadPoolExecutor(1 if files.is_local(location) else _FOOTER_THREADS) as pool:
        footers = list(pool.map(read_footer, found))
    schema = _common_schema({f.location: s for f, s in zip(found, footers, strict=True)}, name)
    for column in dict.fromkeys(column for file in found for column in file.partition):
        if column not in schema.names:  # Polars also stores partition columns in the files
            kind = pa.array([file.partition.get(column) for file in found]).type
            schema = schema.append(pa.field(column, kind))
    if listed := found[0].columns:
        types = dict(zip(schema.names, schema.types, strict=True))
        schema = pa.schema([(column, types.get(column, pa.null())) for column in listed])
    return ParquetTable(
        name=name,
        names=named_columns(schema.names),
        options=options,
        categorical=categorical_in(footers[0].schema),
        schema=schema,
        row_groups=tuple(group for footer in footers for group in footer.row_groups),
        counters=footers[0].counters,
    )
