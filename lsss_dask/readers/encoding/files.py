"""Table files as data sets: a small one in memory, and a large one as Parquet for the workers."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.origin import Origin
from lsss_dask.errors import InputError
from lsss_dask.names import is_numbered
from lsss_dask.readers import formats
from lsss_dask.readers.encoding import footers
from lsss_dask.readers.encoding.begun import BegunTable, first_rows, settled_by, surveyed_schema
from lsss_dask.readers.encoding.copying import Copier
from lsss_dask.readers.encoding.encoder import Encoder
from lsss_dask.readers.encoding.numbers import fits_float32
from lsss_dask.readers.encoding.row_groups import ParquetDataset, chunk_rows, spans_of
from lsss_dask.readers.encoding.survey import Survey, Surveyor
from lsss_dask.readers.encoding.workers import Workers
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table


@dataclass(frozen=True, kw_only=True, eq=False)
class _Held(Table):
    batch: Any

    def batches(self) -> Iterator[Any]:
        yield self.batch


@dataclass(frozen=True, kw_only=True, eq=False)
class BegunFile(BegunTable):
    origin: Origin

    def first_rows(self, names: Sequence[str], how: Reading) -> Any:
        if not footers.is_large(self.table):
            return first_rows(self.table, names)
        look = partial(first_rows, names=names)
        return next(_workers(how).map(look, parts.split(self.table)[:1], self.origin.location))

    def settled(self, how: Reading) -> Self:
        if not (isinstance(self.table, ParquetTable) and footers.is_large(self.table)):
            return self
        columns = _settled(self.table, self.columns, self.origin.location, _workers(how))
        return replace(self, columns=columns)

    def read(self, how: Reading) -> Dataset:
        workers, large = _workers(how), footers.is_large(self.table)
        shared = (large or len(parts.split(self.table)) > 1) and workers.see(self.origin.location)
        if shared and isinstance(self.table, ParquetTable):
            data = self._from_row_groups(self.table, self.origin.location, how, workers)
        elif not shared and (held := self._held(how)):
            data = self._from_memory(held, how)
        else:
            data = self._from_copy(how, replace(workers, local=how.local or not how.scratch.folder))
        if formats.stamp(self.origin.location, self.origin.plain_listing) != self.origin.stamp:
            raise InputError(f"{self.name} changed while it was read")
        return replace(data, origin=self.origin, checked=True)

    def _wanted(self, how: Reading) -> tuple[str, ...]:
        columns = self.columns
        own = columns.kinds if how.frames else columns.features
        ids = self.identifiers(columns) if how.identifiers else ()
        return tuple(dict.fromkeys([*own, *columns.keys, *columns.roles.values(), *ids]))

    def _held(self, how: Reading) -> _Held | None:
        """The columns that are wanted as one batch, unless they are too large."""
        held, n_bytes = [], 0
        for cells in parts.batches_of(self.table, self._wanted(how)):
            held.append(cells)
            if (n_bytes := n_bytes + cells.nbytes) > how.scratch.most_held:
                return None
        whole = pa.concat_batches(held)
        names = tuple(whole.schema.names)
        return _Held(name=self.name, names=names, options=self.table.options, batch=whole)

    def _from_copy(self, how: Reading, workers: Workers) -> Dataset:
        folder = how.scratch.location(f"{self.name} {self.origin.location} {self.origin.options}")
        parse = not (self.table.typed or how.frames or how.identifiers)
        copier = Copier(folder, self.columns, self._wanted(how), parse)
        copy = copier.copy(self.table, self.origin, workers, how.scratch.heartbeat)
        settled = replace(self, columns=_settled(copy, self.columns, folder, workers))
        return settled._from_row_groups(copy, folder, how, workers)

    def _from_memory(self, table: _Held, how: Reading) -> Dataset:
        columns = settled_by(table, self.columns)
        survey = self.surveyor(columns, how)(table)
        encoder = self.encoder(columns, survey, how)
        notes = self._notes(encoder, survey)
        rows = encoder(table.batch, 0)
        return replace(
            in_memory(self.name, rows.X),
            rows=replace(rows, X=np.ascontiguousarray(rows.X)),
            schema=surveyed_schema(encoder, survey, rows.frame),
            numbers=columns.counted(table.batch)[0] if survey.n_unlabelled else None,
            notes=notes,
        )

    def _from_row_groups(
        self, table: ParquetTable, location: str, how: Reading, workers: Workers
    ) -> Dataset:
        columns, pieces = self.columns, parts.split(table)
        surveyor = self.surveyor(columns, how)
        survey = footers.survey(table, surveyor) or Survey.total(
            workers.map(partial(_survey_row_groups, surveyor), pieces, location)
        )
        encoder = self.encoder(columns, survey, how)
        notes = self._notes(encoder, survey)
        schema = surveyed_schema(encoder, survey, footers.empty_frame(table, encoder))
        single = all(fits_float32(table.field(n).type) for n in columns.of_kind("numbers"))
        return ParquetDataset(
            name=self.name,
            n_rows=sum(survey.counts),
            schema=schema,
            chunk_rows=chunk_rows(survey.counts),
            row_bytes=schema.n_features * (4 if single else 8),
            location=location,
            notes=notes,
            table=table,
            spans=spans_of(table, survey.counts),
            encoder=encoder,
        )

    def _notes(self, encoder: Encoder, survey: Survey) -> tuple[str, ...]:
        columns = encoder.columns
        if not sum(survey.counts):
            raise no_rows(self.table, columns, bool(survey.n_unlabelled))
        notes = self.table.notes_on([*columns.features, *columns.keys, *columns.roles.values()])
        lack = " or ".join(map(repr, columns.keys))
        note = f"Rows of {self.name} with no {lack} were left out: {survey.n_unlabelled:,}."
        return (*notes, note) if survey.n_unlabelled else notes


def begin_file(table: Table, origin: Origin, columns: ColumnRoles) -> BegunFile:
    """Of large Parquet only the footers are read, and of any other file its first rows."""
    if isinstance(table, ParquetTable) and footers.is_large(table):
        return BegunFile(table=table, origin=origin, columns=footers.settled(table, columns))
    some = False
    with closing(table.batches()) as batches:  # type: ignore[type-var]
        for cells in parts.evenly(batches, table.batch_rows) if table.typed else batches:
            some, row = True, columns.counted(cells)[0]
            if len(row):
                columns = columns.settled(cells.take(row) if len(row) < len(cells) else cells)
                return BegunFile(table=table, origin=origin, columns=columns.without_padding())
    raise no_rows(table, columns, some)


def no_rows(table: Table, columns: ColumnRoles, unlabelled: bool) -> InputError:
    lack = f" with a value for {columns.keys[0]!r}" if unlabelled else ""
    padded = lack and columns.keys[0] == table.names[-1] and is_numbered(table.names[-1])
    hint = "; a separator at the end of each line makes one more column" if padded else ""
    return InputError(f"{table.name} has no rows{lack}{hint}")


def _workers(how: Reading) -> Workers:
    return Workers(how.client, how.scratch.heartbeat, how.local)


def _settled(
    table: ParquetTable, columns: ColumnRoles, location: str, workers: Workers
) -> ColumnRoles:
    pieces = parts.split(table)
    for some in (pieces[:1], pieces[1:]):  # the first rows nearly always settle everything
        if footers.unsettled(table, columns):
            for later in workers.map(partial(settled_by, columns=columns), some, location):
                columns = columns.followed_by(later)
    return columns


def _survey_row_groups(surveyor: Surveyor, table: ParquetTable) -> Survey:
    return Survey.total(surveyor(table.only([group])) for group in table.row_groups)
