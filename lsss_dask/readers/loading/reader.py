"""Batches of one table as a job's rows. It is fixed beforehand, so they can come in any order."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import to_dense
from lsss_dask.data.roles import as_role
from lsss_dask.data.rows import Rows
from lsss_dask.encoding.batch import Batch, Identity
from lsss_dask.encoding.columns import Category, Number
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.numbers import spread
from lsss_dask.names import list_of
from lsss_dask.readers.loading.frame_maker import FrameMaker
from lsss_dask.readers.tables.in_memory import MemoryTable, PandasTable
from lsss_dask.readers.tables.parts import batches_of
from lsss_dask.readers.tables.roles import ColumnRoles


@dataclass(frozen=True, eq=False)
class RowReader:
    roles: ColumnRoles
    encoder: Encoder
    own: Mapping[str, str]  # the table's name for each of the encoder's columns that it has
    lists: Mapping[str, int]  # the length of each of its columns of lists
    time_forms: Set[str]
    frames: FrameMaker  # of `Rows.frame`
    identifiers: tuple[str, ...] | None  # the columns of `Rows.extra["identifiers"]`
    number: int | None  # of the table among those that the encoder was fitted on

    @cached_property
    def needs(self) -> list[str]:
        """The columns that a batch must have."""
        return list(dict.fromkeys([*self._encoded, *self._shown]))

    @cached_property
    def coded(self) -> set[str]:
        """The columns that may come as dictionaries."""
        columns = self.encoder.columns
        others = {self.own.get(each.name) for each in columns if not isinstance(each, Category)}
        return {*self._encoded} - {*others, *self.lists, *self._shown, *self.roles.roles.values()}

    @property
    def numbers(self) -> list[str]:
        """The columns that are read as numbers."""
        plain = (each.name for each in self.encoder.columns if isinstance(each, Number))
        return [self._stored(self.own[name]) for name in plain if name in self.own]

    @property
    def stamp(self) -> str:
        return ascii((self.encoder.stamp, self.own, sorted(self.time_forms), self.number))

    def __call__(self, cells: Any, first_row: int) -> Rows:
        """The rows of a batch that count. It begins at `first_row` of its table."""
        rows, cells = self._rows(cells, first_row)
        if self.identifiers:
            import pandas as pd

            ids = cells.select(self.identifiers).to_pandas(types_mapper=pd.ArrowDtype)
            rows = rows.assign(identifiers=ids)
        return replace(rows, frame=self.frames(cells)) if self.frames.names else rows

    def all_rows(self, table: MemoryTable, first_row: int = 0) -> Rows:
        """Read the whole table as one row-major piece. A pandas frame's columns pass untouched."""
        own = table if isinstance(table, PandasTable) else None
        X, parts = np.empty((0, self.encoder.width), np.float32), list[Rows]()
        n_read = n_rows = 0
        for cells in batches_of(table, self._encoded if own else self.needs):
            at = first_row + n_read
            rows = self._rows(cells, at)[0] if own else self(cells, at)
            if not parts or rows.X.dtype.itemsize > X.itemsize:
                X, earlier = np.empty((len(table.frame), X.shape[1]), rows.X.dtype), X
                X[:n_rows] = earlier[:n_rows]
            X[n_rows : n_rows + len(rows)] = to_dense(rows.X)
            parts.append(replace(rows, X=np.empty((len(rows), 0))))
            n_read, n_rows = n_read + len(cells), n_rows + len(rows)
        features = sp.csr_matrix(X[:n_rows]) if self.encoder.sparse else X[:n_rows]
        rows = Rows.stack([part for part in parts if len(part)] or parts[:1])
        rows = replace(rows, X=features, start=first_row)
        if own and self.identifiers is not None:
            rows = rows.assign(identifiers=own.select(self.identifiers))
        if own and self.frames.names:
            rows = replace(rows, frame=own.select(self.frames.names))
        return rows

    def _rows(self, cells: Any, first_row: int) -> tuple[Rows, Any]:
        """Return a batch's counted rows, without their frames, and those rows' cells."""
        roles = self.roles
        row, y, groups = roles.counted(cells)
        cells = cells.take(row) if len(row) < len(cells) else cells
        extra = {
            role: as_role(role, roles.series(role, cells), roles.owner, self.time_forms)
            for role in roles.roles
        }
        columns = dict(zip(cells.schema.names, cells.columns, strict=True))
        batch = Batch(columns, roles.cells, roles.owner, row + first_row)
        for name in self.lists.keys() & self._encoded:
            columns |= spread(batch, name, self.lists[name])
        if self.number is not None:
            identity = Identity(self.number, batch.rows, groups, extra.get("subject"))
            batch = replace(batch, identity=identity)
        renamed = {name: columns[own] for name, own in self.own.items()}
        X = self.encoder.transform(replace(batch, columns=renamed))
        rows = Rows(sp.csr_matrix(X) if self.encoder.sparse else X, y, extra)
        return rows.assign(group=groups), cells

    @cached_property
    def _encoded(self) -> list[str]:
        features = map(self._stored, self.own.values())
        return list(dict.fromkeys([*features, *self.roles.keys, *self.roles.roles.values()]))

    def _stored(self, name: str) -> str:
        return list_of(name) if list_of(name) in self.lists else name

    @property
    def _shown(self) -> tuple[str, ...]:
        return (*self.frames.names, *(self.identifiers or ()))
