"""New rows that are few and in memory, encoded without starting a job."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lsss_dask.arrays import Label
from lsss_dask.data.rows import Rows
from lsss_dask.encoding import memory
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, canonical
from lsss_dask.names import Names

_MOST_ROWS = 1 << 16  # of a frame or a matrix: more are worth sharing among the cores


def few_rows(encoder: Encoder, X: Any, group_column: str | None) -> Rows | None:
    """Return the rows, with their groups if they have that column; or None if they need a job."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(X, pandas.Series) and X.index.inferred_type == "string":
        X = X.to_dict()  # a row of a frame
    if not memory.is_in_memory(X) or (getattr(X, "shape", None) or (0,))[0] > _MOST_ROWS:
        return None
    features = memory.encode(encoder, X)
    if group_column is None or (cells := _cells(encoder, X, group_column)) is None:
        return Rows(features)
    places: dict[Any, int] = {}
    found = np.array([places.setdefault(str(cell), len(places)) for cell in cells], np.intp)
    firsts = np.unique(found, return_index=True)[1]
    return Rows(features, extra={"group": Coded([_group(cells[row]) for row in firsts], found)})


def records_in(encoder: Encoder, X: Any) -> Sequence[Mapping[Any, Any]]:
    """Return a dict, or a list of them, as a list of rows; and anything else as an empty one."""
    records = memory.records_of(encoder, X) if isinstance(X, Mapping) else X
    listed = isinstance(records, list | tuple) and all(isinstance(r, Mapping) for r in records)
    return records if listed else []


def _cells(encoder: Encoder, X: Any, column: str) -> Sequence[Any] | None:
    def label_in(labels: Sequence[Any]) -> Any:
        names = list(map(str, labels))
        found = Names(names, "the new data").match(column)
        return None if found is None else labels[names.index(found)]

    if records := records_in(encoder, X):
        return [row.get(column if column in row else label_in(list(row))) for row in records]
    if library := memory.library_of(X):
        label = label_in(X.column_names if library == "pyarrow" else list(X.columns))
        if label is not None:
            return list(X[label].to_pylist() if library == "pyarrow" else X[label].to_list())
    return None


def _group(cell: object) -> Label | None:
    try:
        return canonical(cell)
    except InputError:  # it is missing, or a fraction
        return str(cell) if isinstance(cell, float) and cell == cell else None
