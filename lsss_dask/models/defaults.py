"""The models that are used where the user names none, or names only a kind."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from lsss_dask.data.schema import Schema
from lsss_dask.errors import require_choice
from lsss_dask.models.linear import LinearFeatures
from lsss_dask.settings import ESTIMATORS, MANY_CLASSES, WIDE_COLUMNS
from lsss_dask.tasks.task import Task

N_TREES = 100

_REPEATABLE_BOOSTING = {"n_jobs": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}


def default_kind(task: Task, schema: Schema) -> str:
    is_wide = schema.sparse or schema.n_features > WIDE_COLUMNS
    return "linear" if is_wide or task.n_classes > MANY_CLASSES else "boosting"


def of_kind(kind: str, task: Task, schema: Schema) -> tuple[Any, dict[str, Any]]:
    """A model for our own encoding of the rows, and the keywords that its `fit` needs."""
    require_choice("a named model", kind, ESTIMATORS)
    categorical = sorted(schema.categories)
    if kind == "boosting":
        model = task.boosting().set_params(**_REPEATABLE_BOOSTING)
        return model, {"categorical_feature": categorical} if categorical else {}
    return task.forest(N_TREES) if kind == "forest" else linear(task.linear(), categorical), {}


def linear(model: Any, categorical: Sequence[int] = ()) -> Pipeline:
    """Return `model` behind `LinearFeatures`. `categorical` lists the columns of category codes."""
    return Pipeline([("features", LinearFeatures(tuple(categorical))), ("model", model)])
