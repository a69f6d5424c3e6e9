"""New rows in memory as features: a dict, a list of dicts, a frame or a matrix. Without Dask."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix, to_dense
from lsss_dask.data.features import as_numbers, checked_features, require_numbers
from lsss_dask.data.matching import list_widths, match_columns, with_lists
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.columns import Category, Number
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.errors import InputError
from lsss_dask.names import frame_names, key, numbered

_OWNER = "the new data"
_FEW_ROWS = 32  # of a frame, for which Python's values are quicker than Arrow's arrays
_FRAMES = {"pandas": ["DataFrame"], "polars": ["DataFrame"], "pyarrow": ["Table", "RecordBatch"]}


def is_in_memory(rows: object) -> bool:
    """Whether `encode` takes it."""
    if isinstance(rows, list | tuple):  # which may be a pair of features and labels
        return not rows or isinstance(rows[0], Mapping) or np.ndim(rows[0]) == 1
    return isinstance(rows, Mapping | np.ndarray) or sp.issparse(rows) or bool(library_of(rows))


def library_of(frame: object) -> str | None:
    """The name of the frame's library, or None. Libraries that are not imported are skipped."""
    for name, kinds in _FRAMES.items():
        if any(isinstance(frame, getattr(sys.modules.get(name), kind, ())) for kind in kinds):
            return name
    return None


def encode(encoder: Encoder, rows: Any) -> Matrix:
    """Rows x features, with the numbers that the same rows would give in a file."""
    rows = records_of(encoder, rows) if isinstance(rows, Mapping) else rows
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        return _from_records(encoder, rows)
    library = library_of(rows)
    if library is None:
        return _from_matrix(encoder, rows)
    _require_rows(len(rows))
    if library == "pandas":
        return _from_pandas(encoder, rows)
    import pyarrow as pa

    from lsss_dask.encoding.arrow import plain

    table = pa.table(rows)
    return _from_columns(encoder, table.column_names, len(table), lambda j: plain(table[j]))


def records_of(encoder: Encoder, given: Mapping[Any, Any]) -> list[Mapping[Any, Any]]:
    """Return a dict as rows. It is one row, unless it has a list for each column."""
    if not (given and all(map(np.ndim, given.values()))) or list_widths(encoder.names):
        return [given]
    if len(lengths := {len(values) for values in given.values()}) > 1:
        raise InputError(f"{_OWNER} has columns of different lengths: {sorted(lengths)}")
    _require_rows(*lengths)
    return [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]


def _from_records(encoder: Encoder, records: Sequence[Mapping[Any, Any]]) -> Matrix:
    if (X := _encode_few(encoder, records)) is not None:
        return X
    from lsss_dask.encoding.arrow import column_of

    if not all(isinstance(record, Mapping) for record in records):
        raise InputError(f"{_OWNER} is a list in which only some rows are dicts")
    labels = list(records[0])
    if any(record.keys() != records[0].keys() for record in records):
        parts = [_from_records(encoder, [record]) for record in records]
        return sp.vstack(parts, "csr") if encoder.sparse else np.concatenate(parts)

    def column(place: int) -> Any:
        return column_of([record[labels[place]] for record in records])

    return _from_columns(encoder, frame_names(labels), len(records), column)


def _from_pandas(encoder: Encoder, frame: Any) -> Matrix:
    names = frame_names(frame.columns.tolist())
    if len(frame) <= _FEW_ROWS and len(set(names)) == len(names):
        records = [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object).tolist()]
        if (X := _encode_few(encoder, records)) is not None:
            return X
    from lsss_dask.encoding.arrow import from_pandas

    return _from_columns(encoder, names, len(frame), lambda j: from_pandas(frame.iloc[:, j]))


def _encode_few(encoder: Encoder, records: Sequence[Mapping[str, Any]]) -> Floats | None:
    """Encode records without Arrow; None unless names match exactly and numbers are plain."""
    try:
        return encoder.transform_values(records) if encoder.columns and not encoder.sparse else None
    except (KeyError, TypeError, OverflowError):
        return None


def _from_columns(
    encoder: Encoder, names: Sequence[str], n_rows: int, column: Callable[[int], Any]
) -> Matrix:
    """Encode named columns, where `column(j)` is the Arrow array of `names[j]`."""
    from lsss_dask.encoding.cells import Cells
    from lsss_dask.encoding.numbers import spread

    widths, place = list_widths(encoder.names), {name: j for j, name in enumerate(names)}
    if len(place) < len(names):
        raise InputError(f"{_OWNER} has two columns of one name; rename one")
    lists = {name: widths[key(name)] for name in names if key(name) in widths}
    own = with_lists(names, lists)
    found = match_columns([(_OWNER, Schema(len(own), feature_names=own))], encoder.wanted, True)
    encoder = encoder.named(found.names or ())
    batch = Batch({n: column(place[n]) for n in lists}, Cells(), _OWNER, np.arange(n_rows))
    unpacked = {
        k: v for name, width in lists.items() for k, v in spread(batch, name, width).items()
    }
    taken = {name: own[j] for name, j in found.by_name(0).items()}
    arrays = {name: unpacked[n] if n in unpacked else column(place[n]) for name, n in taken.items()}
    X = encoder.transform(replace(batch, columns=arrays))
    return sp.csr_matrix(X) if encoder.sparse else np.ascontiguousarray(X)


def _from_matrix(encoder: Encoder, rows: Any) -> Matrix:
    """Encode a matrix, whose columns are matched by position."""
    if not (sp.issparse(rows) or isinstance(rows, np.ndarray)):
        rows = np.array(rows, object)
    _require_rows(rows.shape[0] if rows.ndim else 1)
    if rows.ndim != 2:
        raise InputError(f"X of {_OWNER} must be rows x features; its shape is {rows.shape}")
    plain = all(isinstance(column, Number) for column in encoder.columns)
    if not sp.issparse(rows) and encoder.columns and not (plain and rows.dtype.kind in "biuf"):
        from lsss_dask.encoding.arrow import column_of

        if rows.dtype.kind in "biuf":
            _require_no_words(encoder.columns)
        names = numbered(rows.shape[1])
        return _from_columns(encoder, names, len(rows), lambda j: column_of(rows[:, j].tolist()))
    X = rows.tocsr() if sp.issparse(rows) else as_numbers(rows, _OWNER)
    require_numbers(X.dtype, _OWNER)
    found = match_columns([(_OWNER, Schema(X.shape[1], sp.issparse(X)))], encoder.wanted, True)
    X = checked_features(X, _OWNER, 0)
    X = X if found.places[0] is None else X[:, list(found.places_of(0))]
    if encoder.sparse:
        return sp.csr_matrix(X)
    X = to_dense(X)
    return encoder.transform_matrix(X) if plain else _from_matrix(encoder, X)


def _require_no_words(columns: Iterable[Any]) -> None:
    """Raise if a column holds only words: numbers there would be somebody else's codes."""
    for column in columns:
        if isinstance(column, Category) and not column.has_numbers:
            raise InputError(
                f"column {column.name!r} has numbers in {_OWNER}, but text in the job's data; "
                "pass a frame"
            )


def _require_rows(n_rows: int) -> None:
    if not n_rows:
        raise InputError(f"{_OWNER} is empty: it has no rows")
