"""What a user's model is given of a table. docs/estimators.md states the rule.

It gets the columns of numbers and categories, and any others that it picks. They come in the first
of these forms that its parts are made for, or in the next if it raises an error:

own         as the user had it, for a part that reads tables
categories  with pandas categories, and our features of dates and text, for a booster
numbers     the same with our codes
matrix      with no names at all, for code of the user's own that was written for arrays
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import IDENTIFYING, Schema
from lsss_dask.models import picking
from lsss_dask.models.parts import (
    is_custom,
    library_of,
    parts_of,
    reads_tables,
    takes_categories,
    takes_documents,
)
from lsss_dask.names import list_of, listing

_REFUSED_IN_NAMES = {"lightgbm": r'[\[\]{}":,]', "xgboost": r"[\[\]<]"}


def feeds_for(model: Any, prefit: bool, schema: Schema, rows: Rows) -> Iterator["Feed"]:
    """Yield the feeds that suit a model which is fitted on `rows`, the most faithful first."""
    parts, framed = parts_of(model), bool(schema.frame)
    if framed and takes_documents(model):
        yield DocumentFeed.of(schema, rows.frame)
        return
    reads, custom, boosts = (
        any(map(f, parts)) for f in (reads_tables, is_custom, takes_categories)
    )
    if prefit:
        named = bool(picking.fitted_names(model))
        wants_frame = named or (framed and (reads or not hasattr(model, "n_features_in_")))
        forms = {"own": True, "categories": boosts, "matrix": not named}
    else:
        wants_frame = framed or reads or (boosts and bool(schema.categories))
        forms = {"own": reads or custom, "categories": boosts, "numbers": True, "matrix": custom}
    if not wants_frame or schema.feature_names is None or schema.sparse:
        forms = {"matrix": True}
    for form in filter(forms.get, forms):
        yield (
            MatrixFeed(schema)
            if form == "matrix"
            else FrameFeed.of(model, prefit, schema, _frame_of(rows, schema), form)
        )


@dataclass(frozen=True)
class MatrixFeed:
    """Gives a model the rows as a matrix, with no column names."""

    schema: Schema | None = None  # None for our own models, which take the features as they are

    def __call__(self, rows: Rows) -> Matrix:
        X = self.schema.uncentred(rows.X) if self.schema else rows.X
        if self.schema and self.schema.derived:  # such a model counts on the user's own columns
            X = np.delete(X, list(self.schema.derived), axis=1)
        # A copy or a read-only view, so that a model which works in place cannot change the rows.
        return X.copy() if sp.issparse(X) else np.broadcast_to(X, X.shape)


@dataclass(frozen=True)
class DocumentFeed:
    """Gives the one column of text to a pipeline that starts with a vectoriser."""

    schema: Schema
    columns: tuple[Any]
    blanks: frozenset[Any] = frozenset()

    @classmethod
    def of(cls, schema: Schema, frame: Any) -> Self:
        names = zip(frame.columns, schema.frame, strict=True)
        usable = [label for label, name in names if schema.left_out.get(name) not in IDENTIFYING]
        texts = list(frame[usable].select_dtypes(["object", "string"]))
        if len(texts) != 1:
            raise ValueError(f"it takes one column of text, and the data has {len(texts)}")
        return cls(schema, (texts[0],))

    def __call__(self, rows: Rows) -> Any:
        return rows.frame[self.columns[0]].astype(object).fillna("")


@dataclass(frozen=True)
class FrameFeed:
    """Gives a model the rows as a DataFrame. Columns go by their labels in the rows' frame."""

    schema: Schema
    form: str
    columns: tuple[Any, ...]
    blanks: frozenset[Any]  # hold a place among `columns`, and have no content
    numbers: Mapping[Any, Sequence[int]]  # those that are taken from `Rows.X`, and from where
    derived: tuple[int, ...]  # our features that follow the columns
    categories: Mapping[Any, Any]  # the one type of each such column, whatever block a row is in
    keeps_new: bool  # a new category is added to the others, and otherwise is missing
    libraries: frozenset[str]  # of the model's parts

    @classmethod
    def of(cls, model: Any, prefit: bool, schema: Schema, frame: Any, form: str) -> Self:
        names = dict(zip(frame.columns, schema.frame or schema.feature_names or (), strict=True))
        numbers, categories, places = {}, {}, _places(schema, set(names.values()))
        columns, blanks = _columns(model, prefit, schema, frame, names, places)
        is_fixed = form == "own" or prefit or picking.counts_columns(model)
        derived = () if is_fixed else tuple(places.get(None, ()))
        for label in set(columns) - blanks:
            kind, own = frame[label].dtype, places.get(names[label], [])
            is_declared = kind.name == "category"
            is_number = (kind.categories.dtype if is_declared else kind).kind in "biuf"
            is_coded = len(own) == 1 and own[0] in schema.categories
            if form == "categories" and is_coded and (is_declared or not is_number):
                categories[label] = frame[label].astype("category").dtype
            elif form != "own" and own and not is_number:
                numbers[label] = own
            elif is_declared and form != "numbers":
                categories[label] = kind
        libraries = frozenset(map(library_of, parts_of(model)))
        known = _categories_of_xgboost(model) if prefit else {}
        keeps_new = not known if prefit else form == "own" and "xgboost" not in libraries
        categories |= known
        return cls(
            schema, form, columns, blanks, numbers, derived, categories, keeps_new, libraries
        )

    def __call__(self, rows: Rows) -> Any:
        import pandas as pd

        frame = _frame_of(rows, self.schema)
        if self.blanks or self.numbers or self.derived or self.categories:
            X = self.schema.uncentred(rows.X) if self.numbers or self.derived else rows.X
            columns = [
                each for label in self.columns for each in self._columns_for(label, frame, X)
            ]
            columns += [((self.schema.feature_names or ())[j], X[:, j]) for j in self.derived]
            frame = pd.DataFrame(dict(columns), frame.index)
        else:
            frame = frame[list(self.columns)]
        return frame if self.form == "own" else frame.set_axis(self._safe_names(frame), axis=1)

    def _columns_for(self, label: Any, frame: Any, X: Matrix) -> list[tuple[Any, Any]]:
        if label in self.blanks:
            return [(label, np.zeros(len(frame), np.int8))]
        if places := self.numbers.get(label):
            names = self.schema.feature_names or ()
            return [(label if len(places) == 1 else names[j], X[:, j]) for j in places]
        if label in self.categories:
            return [(label, self._categorical(frame[label], self.categories[label]))]
        return [(label, frame[label].array)]

    def _categorical(self, column: Any, kind: Any) -> Any:
        import pandas as pd

        values, known = column.astype("category").array, kind.categories
        if self.keeps_new and len(new := values.categories.difference(known, sort=False)):
            known = known.append(new)
        values = values.set_categories(known, kind.ordered)
        if "catboost" in self.libraries and self.form == "categories":  # it refuses NaN and floats
            spelt = [int(v) if isinstance(v, float) and v.is_integer() else v for v in known]
            return pd.Categorical(np.array([*map(str, spelt), "nan"], object)[values.codes])
        return values

    def _safe_names(self, frame: Any) -> list[Any]:
        """Return the names, respelt where the model's library would refuse one."""
        names = list(frame.columns)
        for refused in filter(None, map(_REFUSED_IN_NAMES.get, self.libraries)):
            names = [
                f"{re.sub(refused, '_', name)}_{place}" if re.search(refused, str(name)) else name
                for place, name in enumerate(names)
            ]
        return names


Feed: TypeAlias = MatrixFeed | DocumentFeed | FrameFeed


def _frame_of(rows: Rows, schema: Schema) -> Any:
    """Return the user's own columns; or, from a store of names and codes, the nearest to them."""
    if schema.frame:
        return rows.frame
    from lsss_dask.data.user_frames import frame_from_matrix

    frame = frame_from_matrix(schema.uncentred(rows.X), schema)
    return frame.set_axis(schema.feature_names, axis=1)


def _columns(
    model: Any,
    prefit: bool,
    schema: Schema,
    frame: Any,
    names: Mapping[Any, str],
    plain: Container[str],
) -> tuple[tuple[Any, ...], frozenset[Any]]:
    """Return the labels of the columns that the model gets, and those that only hold a place."""
    if prefit and (fitted := picking.fitted_names(model)):
        # LightGBM writes a space as "_". A ColumnTransformer can do without what it dropped.
        labels = {name.replace(" ", "_"): label for label, name in names.items()}
        labels |= {name: label for label, name in names.items()}
        lacking = [name for name in fitted if name not in labels]
        if lacking and not any(map(reads_tables, parts_of(model))):
            raise ValueError(f"it was fitted on columns that the data lacks: {listing(lacking)}")
        return tuple(labels[name] for name in fitted if name in labels), frozenset()
    unwanted = frozenset(label for label, name in names.items() if name not in plain)
    if unwanted and not prefit:
        why = schema.left_out
        identifiers = [label for label in unwanted if why.get(names[label]) in IDENTIFYING]
        unwanted -= picking.picked(model, frame, identifiers)
        if len(unwanted) == len(names) and any(map(is_custom, parts_of(model))):
            # The table has only dates or text, so the user's own code must be meant for them.
            unwanted = frozenset(identifiers)
    if unwanted and picking.counts_columns(model):
        return tuple(names), unwanted
    return tuple(label for label in names if label not in unwanted), frozenset()


def _places(schema: Schema, names: set[str]) -> dict[Any, list[int]]:
    """Return where each column is among our features. Those derived from one are under None."""
    places: dict[Any, list[int]] = {}
    for place, name in enumerate(schema.feature_names or ()):
        column = name if name in names else None if place in schema.derived else list_of(name)
        places.setdefault(column, []).append(place)
    return places


def _categories_of_xgboost(model: Any) -> dict[str, Any]:
    """Return the types that a fitted XGBoost model was shown, since it refuses other categories."""
    import pandas as pd

    booster: Any = model.get_booster() if hasattr(model, "get_booster") else None
    if not hasattr(booster, "get_categories") or "c" not in (booster.feature_types or ()):
        return {}
    stored = booster.get_categories(export_to_arrow=True).to_arrow()
    return {n: pd.CategoricalDtype(pd.Index(v.to_pandas())) for n, v in stored if v is not None}
