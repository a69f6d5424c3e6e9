"""What a model is handed of some rows: a matrix, or the user's own columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema

#: How text reaches a model: as the user had it, as pandas categories, or as our codes.
Text: TypeAlias = Literal["own", "categories", "codes"]

_REFUSED_IN_NAMES = {"lightgbm": r'[\[\]{}":,]', "xgboost": r"[\[\]<]"}


@dataclass(frozen=True)
class MatrixFeed:
    schema: Schema | None = None  # None for our own models, which take the features as they are

    def __call__(self, rows: Rows) -> Matrix:
        X = self.schema.uncentred(rows.X) if self.schema else rows.X
        # In a form that a model which works in place cannot change.
        return X.copy() if sp.issparse(X) else np.broadcast_to(X, X.shape)


@dataclass(frozen=True)
class FrameFeed:
    """Columns go by their labels in `frame_of(rows)`."""

    schema: Schema
    text: Text
    columns: tuple[Any, ...]
    blanks: frozenset[Any] = frozenset()  # hold a place among `columns`, and have no content
    numbers: Mapping[Any, Sequence[int]] = field(default_factory=dict)  # taken from `Rows.X`
    categories: Mapping[Any, Any] = field(default_factory=dict)  # the one type of each such column
    keeps_new: bool = True  # a new category is added to the others, and otherwise is missing
    libraries: frozenset[str] = frozenset()  # of the model's parts

    def __call__(self, rows: Rows) -> Any:
        import pandas as pd

        frame = frame_of(rows, self.schema)
        if self.blanks or self.numbers or self.categories:
            X = self.schema.uncentred(rows.X) if self.numbers else None
            columns = [each for label in self.columns for each in self._made(label, frame, X)]
            frame = pd.DataFrame(dict(columns), frame.index)
        else:
            frame = frame[list(self.columns)]
        return frame if self.text == "own" else frame.set_axis(self._accepted(frame), axis=1)

    def _made(self, label: Any, frame: Any, X: Matrix) -> list[tuple[Any, Any]]:
        if label in self.blanks:
            return [(label, np.zeros(len(frame), np.int8))]
        if places := self.numbers.get(label):
            names = self.schema.feature_names or ()
            return [(label if len(places) == 1 else names[j], X[:, j]) for j in places]
        if label in self.categories:
            return [(label, self._categorical(frame[label], self.categories[label]))]
        return [(label, frame[label].array)]

    def _categorical(self, column: Any, kind: Any) -> Any:
        """Blocks come with categories of their own, and a model goes by those that it was shown."""
        values, known = column.astype("category").array, kind.categories
        if self.keeps_new and len(new := values.categories.difference(known, sort=False)):
            known = known.append(new)
        values = values.set_categories(known, kind.ordered)
        if "catboost" in self.libraries and self.text == "categories":  # takes no gap or fraction
            import pandas as pd

            spelt = [int(v) if isinstance(v, float) and v.is_integer() else v for v in known]
            return pd.Categorical(np.array([*map(str, spelt), "nan"], object)[values.codes])
        return values

    def _accepted(self, frame: Any) -> list[Any]:
        """The names, unless the model's library would refuse one."""
        names = list(frame.columns)
        for refused in filter(None, map(_REFUSED_IN_NAMES.get, self.libraries)):
            names = [
                f"{re.sub(refused, '_', name)}_{place}" if re.search(refused, str(name)) else name
                for place, name in enumerate(names)
            ]
        return names


Feed: TypeAlias = MatrixFeed | FrameFeed


def frame_of(rows: Rows, schema: Schema) -> Any:
    """The user's own columns; or, from a store that has only their names and codes, the nearest."""
    if schema.frame:
        return rows.frame
    from lsss_dask.data.user_frames import frame_from_matrix

    return frame_from_matrix(schema.uncentred(rows.X), schema).set_axis(
        schema.feature_names, axis=1
    )
