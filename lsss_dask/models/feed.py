"""What a model is handed of some rows: our numbers, or the user's own columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Matrix
from lsss_dask.data.schema import Schema


@dataclass(frozen=True)
class FrameBuilder:
    """Names and text values, for models that were written for a DataFrame."""

    names: tuple[str, ...]
    categories: Mapping[int, tuple[str, ...]]
    dtypes: Mapping[str, str]  # as the user's own DataFrame had them

    def frame(self, X: Matrix) -> Any:
        import pandas as pd

        frame = pd.DataFrame(X, columns=list(self.names))
        for column, values in self.categories.items():
            codes = np.nan_to_num(X[:, column], nan=-1).astype(np.intp)
            frame[self.names[column]] = np.array([*values, np.nan], object)[codes]
        for column, name in enumerate(self.names):
            frame[name] = self._typed(frame[name], self.categories.get(column))
        return frame

    def _typed(self, cells: Any, values: tuple[str, ...] | None) -> Any:
        """Pipelines pick columns by type too. One that the type cannot hold stays as it is."""
        import pandas as pd

        dtype = self.dtypes.get(cells.name, "")
        if dtype == "category":
            return pd.Categorical(cells, values)
        is_whole = dtype.lower().startswith(("int", "uint", "bool")) and values is None
        if is_whole and (cells % 1 == 0).all():
            return cells.astype(dtype)
        return cells


def protected(X: Matrix) -> Matrix:
    """`X` in a form that a model which works in place cannot change."""
    return X.copy() if sp.issparse(X) else np.broadcast_to(X, X.shape)


def columns_for(model: Any, schema: Schema) -> FrameBuilder | None:
    """The column names, if the model picks its columns by name."""
    names = schema.feature_names
    if names is None or schema.sparse:
        return None
    fitted_by_name = hasattr(model, "classes_") and hasattr(model, "feature_names_in_")
    parts = [model, *model.get_params().values()]
    by_name = fitted_by_name or any(map(_picks_columns, parts))
    return FrameBuilder(names, schema.categories, schema.dtypes) if by_name else None


def _picks_columns(part: Any) -> bool:
    """A ColumnTransformer, a FunctionTransformer, or a booster that names its text columns."""
    categorical = getattr(part, "categorical_features", None)
    named = isinstance(categorical, list) and any(isinstance(name, str) for name in categorical)
    return named or hasattr(part, "transformers") or hasattr(part, "inverse_func")
