"""The user's own columns in pandas, as their models must see them whichever input a row is from."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lsss_dask.arrays import Matrix
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import IDENTIFYING, Schema
from lsss_dask.errors import InputError
from lsss_dask.names import Names, is_numbered, listing

_CATEGORY = "category of "


def frame_schema(frame: Any, names: Sequence[str]) -> Schema:
    """A schema that says only what the frame is like. `names` are the job's for its columns."""
    numbered = all(
        str(label) == name and not isinstance(label, str) and name.isdecimal()
        for label, name in zip(frame.columns, names, strict=True)
    )
    return Schema(len(names), frame=_type_names(frame, names), numbered_frame=numbered)


def _type_names(frame: Any, names: Sequence[str]) -> dict[str, str]:
    return {
        name: _CATEGORY + str(kind.categories.dtype) if _is_categorical(kind) else str(kind)
        for name, kind in zip(names, frame.dtypes, strict=True)
    }


def with_frames(
    data: Dataset, own: Sequence[str], renamed: Mapping[str, str], complete: bool
) -> Dataset:
    """An aligned data set whose rows have the job's frame.

    `own` are the columns of its own frames, if it has any, and `renamed` its names for features.
    """
    shared = data.schema
    features = shared.feature_names or ()
    places = {name: j for j, name in enumerate(own or features)}
    names = Names(list(places), data.name)
    sources = tuple(places.get(renamed.get(n) or names.match(n) or "") for n in shared.frame)
    lacking = [
        name
        for name, j in zip(shared.frame, sources, strict=True)
        if j is None and name not in features and shared.left_out.get(name) not in IDENTIFYING
    ]
    if lacking and complete:
        raise InputError(f"{data.name} lacks columns that the model was given: {listing(lacking)}")
    note = f"Missing in every row of {data.name} that your model sees: {listing(lacking)}."
    transform = _FrameAlignment(data.transform, shared, sources, not own)
    return replace(data, transform=transform, notes=(*data.notes, note) if lacking else data.notes)


@dataclass(frozen=True)
class _FrameAlignment:
    """Gives one input's frames the columns of the job's, in name, order and kind."""

    before: Callable[[Rows], Rows] | None
    schema: Schema
    sources: tuple[int | None, ...]  # where each column is in the input's own frame, if it is
    from_matrix: bool

    def __call__(self, rows: Rows) -> Rows:
        rows, types = self.before(rows) if self.before else rows, self.schema.frame
        frame = frame_from_matrix(rows.X, self.schema) if self.from_matrix else rows.frame
        if self.sources != tuple(range(frame.shape[1])):
            found = {i: frame.iloc[:, j].array for i, j in enumerate(self.sources) if j is not None}
            frame = pd.DataFrame(found, frame.index).reindex(columns=range(len(self.sources)))
        frame = frame.set_axis(_column_labels(self.schema), axis=1)
        actual = _type_names(frame, list(types)).values()
        for name, own, wanted in zip(frame.columns, actual, types.values(), strict=True):
            if own != wanted:
                frame[name] = _as_type(frame[name], wanted)
        return replace(rows, frame=frame)


def frame_from_matrix(X: Matrix, schema: Schema) -> Any:
    """Return a matrix's features as a frame, with categories as their text."""
    X = X.toarray() if schema.sparse else X
    frame = pd.DataFrame(X)
    for column, words in schema.categories.items():
        codes = np.nan_to_num(X[:, column], nan=-1).astype(np.intp)
        frame[column] = np.array([*words, np.nan], object)[codes]
    return frame


def _as_type(column: Any, wanted: str) -> Any:
    """Convert the column to the `wanted` type. Numbers keep the type that they came with."""
    if wanted.startswith(_CATEGORY):
        values = _as_type(column.astype(object), wanted.removeprefix(_CATEGORY))
        categories = pd.Index(values.dropna().unique()).infer_objects()
        if re.match(r"int\d", wanted.removeprefix(_CATEGORY)) and (categories % 1 == 0).all():
            categories = categories.astype(np.int64)
        return pd.Categorical(values, categories.sort_values())
    if wanted.startswith("datetime") and column.dtype.kind != "M":
        zone = getattr(pd.api.types.pandas_dtype(wanted), "tz", None)
        dates = pd.to_datetime(column, errors="coerce", format="mixed", utc=True)
        return dates.dt.tz_convert(zone)
    if wanted.startswith("str") or (wanted == "object" and column.isna().all()):
        return column.astype(object).map(_text, na_action="ignore").astype(wanted)
    if column.dtype == object and wanted.startswith("bool") and {*column.dropna()} <= {True, False}:
        return column.astype("boolean")
    if column.dtype.kind == "O" and re.match(r"(?i)(u?int|float)\d", wanted):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        return numbers if numbers.count() == column.count() else column
    return column


def _column_labels(schema: Schema) -> list[Any]:
    """The frame's column labels. Nameless columns are numbered from 0, as in pandas."""
    names = list(schema.frame)
    if schema.numbered_frame:
        return list(map(int, names))
    if all(map(is_numbered, names)):
        return [int(name.rpartition("_")[2]) - 1 for name in names]
    return list(names)


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_categorical(kind: Any) -> bool:
    return isinstance(kind, pd.CategoricalDtype)
