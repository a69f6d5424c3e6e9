"""The user's own columns in pandas, as their models must see them whichever input a row is from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lsss_dask.arrays import Matrix
from lsss_dask.data.schema import Schema
from lsss_dask.names import numbered

_CATEGORY = "category of "


def type_names(frame: Any, names: Sequence[str]) -> dict[str, str]:
    """For `Schema.frame`."""
    return {
        name: _CATEGORY + str(kind.categories.dtype) if _is_categorical(kind) else str(kind)
        for name, kind in zip(names, frame.dtypes, strict=True)
    }


def stack_frames(frames: Sequence[Any]) -> Any:
    """One above another. pandas alone would turn unequal categories into plain objects."""
    frames = [frame.copy(deep=False) for frame in frames]
    for name in frames[0].columns:
        kinds = [frame[name].dtype for frame in frames]
        if any(map(_is_categorical, kinds)) and any(kind != kinds[0] for kind in kinds):
            columns = [frame[name].astype("category") for frame in frames]
            first, *others = (column.cat.categories for column in columns)
            categories = first.append([other for other in others if len(other)]).unique()
            for frame, column in zip(frames, columns, strict=True):
                frame[name] = column.cat.set_categories(categories, columns[0].cat.ordered)
    return pd.concat(frames, ignore_index=True)


def row_hashes(frame: Any) -> Any:
    objects = [name for name, kind in frame.dtypes.items() if kind.kind == "O"]  # lists, perhaps
    return pd.util.hash_pandas_object(frame.astype(dict.fromkeys(objects, str)), index=False).values


@dataclass(frozen=True)
class FrameAlignment:
    """Gives one input's frames the columns of the job's, in name, order and kind."""

    types: Mapping[str, str]  # the job's `Schema.frame`
    sources: tuple[int | None, ...]  # where each is in the input's own frame, if it is

    def __call__(self, frame: Any) -> Any:
        if self.sources != tuple(range(frame.shape[1])):
            found = {i: frame.iloc[:, j] for i, j in enumerate(self.sources) if j is not None}
            frame = pd.DataFrame(found, frame.index).reindex(columns=range(len(self.sources)))
        unnamed = tuple(self.types) == numbered(len(self.types))
        frame = frame.set_axis(range(len(self.types)) if unnamed else list(self.types), axis=1)
        held = type_names(frame, list(self.types)).values()
        for name, own, wanted in zip(frame.columns, held, self.types.values(), strict=True):
            if own != wanted:
                frame[name] = _like(frame[name], wanted)
        return frame


def frame_of(X: Matrix, schema: Schema) -> Any:
    """For an input that is only a matrix: its features by name, with categories as their text."""
    X = X.toarray() if schema.sparse else schema.uncentred(X)
    frame = pd.DataFrame(X)
    for column, words in schema.categories.items():
        codes = np.nan_to_num(X[:, column], nan=-1).astype(np.intp)
        frame[column] = np.array([*words, np.nan], object)[codes]
    return frame


def _like(column: Any, wanted: str) -> Any:
    """The same values as the same kind of column. Numbers keep the type that they came with."""
    if wanted.startswith(_CATEGORY):
        values = _like(column.astype(object), wanted.removeprefix(_CATEGORY))
        categories = pd.Index(values.dropna().unique()).infer_objects()
        if wanted.removeprefix(_CATEGORY).startswith("int") and (categories % 1 == 0).all():
            categories = categories.astype(np.int64)
        return pd.Categorical(values, categories.sort_values())
    if wanted.startswith("datetime") and column.dtype.kind != "M":
        zone = getattr(pd.api.types.pandas_dtype(wanted), "tz", None)
        dates = pd.to_datetime(column, errors="coerce", format="mixed", utc=True)
        return dates.dt.tz_convert(zone)
    if wanted.startswith("str") or (wanted == "object" and column.isna().all()):
        return column.astype(object).map(_text, na_action="ignore").astype(wanted)
    if column.dtype.kind == "O" and wanted.lower().startswith(("int", "uint", "float")):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        return numbers if numbers.count() == column.count() else column
    return column


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_categorical(kind: Any) -> bool:
    return isinstance(kind, pd.CategoricalDtype)
