"""The one encoder of tables. It is fixed beforehand, so batches can come in any order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.features import LARGEST_VALUE, is_too_large
from lsss_dask.data.roles import as_role
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.readers.encoding.natural import natural_frame
from lsss_dask.readers.encoding.numbers import embedding, fits_float32, numbers_of, place
from lsss_dask.readers.tables.cells import is_text
from lsss_dask.readers.tables.frame_table import FrameTable
from lsss_dask.readers.tables.label_cells import words_of
from lsss_dask.readers.tables.roles import ColumnRoles


@dataclass(frozen=True, eq=False)
class Encoder:
    columns: ColumnRoles
    words: Mapping[str, tuple[str, ...]]  # of each text column, in the order of their codes
    frame: tuple[str, ...] = ()  # the columns of `Rows.frame`
    identifiers: tuple[str, ...] | None = None  # and of `Rows.extra["identifiers"]`
    types: Mapping[str, Any] = field(default_factory=dict)  # natural ones, of untyped columns
    categorical: tuple[str, ...] = ()
    date_orders: tuple[str, ...] = ()

    @property
    def needs(self) -> list[str]:
        """The columns that a batch must have."""
        columns = self.columns
        own = () if columns.in_memory else (*self.frame, *(self.identifiers or ()))
        return list(
            dict.fromkeys([*columns.features, *columns.keys, *columns.roles.values(), *own])
        )

    @property
    def coded(self) -> set[str]:
        """Those that may come as dictionaries."""
        plain = {*self.frame, *(self.identifiers or ()), *self.columns.roles.values()}
        return {*self.columns.of_kind("text"), *self.columns.keys} - plain

    def __call__(self, cells: Any, first_row: int) -> Rows:
        """The rows of a batch that count. It begins at `first_row` of its table."""
        row, y, groups = self.columns.counted(cells)
        if len(row) < len(cells):
            cells = cells.take(row)
        extra = {role: self._role(role, cells[name]) for role, name in self.columns.roles.items()}
        rows = Rows(self._features(cells, row + first_row), y, extra).assign(group=groups)
        return rows if self.columns.in_memory else self._with_file_columns(rows, cells)

    def frame_rows(self, table: FrameTable, first_row: int = 0) -> Rows:
        """All rows of a frame, with its own columns untouched."""
        X, parts, start = None, [], 0
        for cells in table.read(self.needs):
            rows = self(cells, first_row + start)
            if X is None or rows.X.itemsize > X.itemsize:
                shape = (len(table.frame), rows.X.shape[1])
                X = np.empty(shape, rows.X.dtype) if X is None else X.astype(rows.X.dtype)
            X[start : start + len(rows)] = rows.X
            parts.append(replace(rows, X=np.empty((len(rows), 0))))
            start += len(rows)
        frame = table.select(self.frame) if self.frame else None
        ids = None if self.identifiers is None else table.select(self.identifiers)
        return replace(Rows.stack(parts), X=X, frame=frame, start=first_row).assign(identifiers=ids)

    def natural(self, cells: Any) -> Any:
        columns = self.columns
        own = cells.select(self.frame)
        return natural_frame(own, columns.cells, self.types, columns.literal, self.categorical)

    def _with_file_columns(self, rows: Rows, cells: Any) -> Rows:
        if self.identifiers is not None:
            import pandas as pd

            ids = cells.select(self.identifiers).to_pandas(types_mapper=pd.ArrowDtype)
            rows = rows.assign(
                identifiers=ids if self.identifiers else ids.reindex(range(len(rows)))
            )
        return replace(rows, frame=self.natural(cells)) if self.frame else rows

    def _features(self, cells: Any, row: Ints) -> Floats:
        columns = self.columns
        numeric = columns.of_kind("numbers")
        single = all(fits_float32(cells[name].type) for name in numeric)
        dtype = np.float32 if single else np.float64
        found = numbers_of(columns, cells, row)
        found |= {name: self._coded(name, cells[name]) for name in self.words}
        blocks, run = [], list[Any]()
        for name in columns.features:
            if name in found:
                run.append(found[name])
            else:
                blocks += [*_matrix(run), embedding(columns, name, cells[name], row)]
                run = []
        blocks += _matrix(run)
        X = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        self._require_finite(X, row)
        return np.asarray(X, dtype)

    @cached_property
    def _codes(self) -> dict[str, dict[str | None, float]]:
        return {
            name: {None: np.nan, **{word: code for code, word in enumerate(words)}}
            for name, words in self.words.items()
        }

    def _coded(self, name: str, column: Any) -> Any:
        if not self.words[name]:
            return pa.nulls(len(column), pa.float32())
        words, places = words_of(self.columns.cells, column, name in self.columns.literal)
        # A dictionary may list words that only rows without a label have.
        codes = np.array([self._codes[name].get(word, -1) for word in words], np.float32)[places]
        if (codes < 0).any():
            raise InputError(f"{self.columns.owner} changed while it was read")
        return pa.array(codes)

    def _require_finite(self, X: Floats, row: Ints) -> None:
        if is_too_large(X):
            i, j = np.argwhere(abs(X) > LARGEST_VALUE)[0]
            name = (self.columns.schema({}).feature_names or ())[j]
            raise InputError(
                f"{place(self.columns, name, row[i])} has an infinite or too large value; "
                f"mend it, or read it as missing with --missing={X[i, j]}"
            )

    def _role(self, role: str, column: Any) -> Any:
        columns = self.columns
        if pa.types.is_nested(column.type):
            raise InputError(f"the {role} column of {columns.owner} has several values in a cell")
        if role == "subject" and pa.types.is_integer(column.type):
            column = column.cast(pa.string())  # beside a null, pandas would round long ones
        if is_text(column.type):
            literal = columns.typed or columns.roles[role] in columns.literal
            missing = pa.array(list(columns.cells.missing_words(literal and role == "subject")))
            column = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), missing), None, column)
            if role != "subject" and columns.cells.are_numbers(column):
                column = columns.cells.numbers(column)
        return as_role(role, column.to_pandas(), columns.owner, self.date_orders)


def _matrix(columns: list[Any]) -> list[Any]:
    """The columns side by side, if there are any. Arrow copies them without the GIL."""
    if not columns:
        return []
    batch = pa.record_batch(columns, [""] * len(columns))
    if not len(batch):
        return [np.empty((0, len(columns)))]
    return [np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))]
