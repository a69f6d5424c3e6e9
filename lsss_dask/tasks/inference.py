"""Which task a target's labels pose."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.errors import InputError, require_choice
from lsss_dask.settings import METRICS_OF
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.regression import Regression, as_numbers
from lsss_dask.tasks.task import Task

MOST_CLASSES = 1_000
_FEW_VALUES = 10  # are classes, however few the rows


def task_of(
    y: Any,
    name: str,
    kind: str | None = None,
    metric: str | None = None,
    models: Iterable[Any] = (),
) -> Task:
    """The task named by `kind`; or else that of the metric, of the user's models, of the labels."""
    implied = [each for each, metrics in METRICS_OF.items() if metric in metrics]
    implied += filter(None, map(_kind_of_model, models))
    kind = kind or next(iter(implied), None) or kind_of_labels(y)
    task = _regression(y, name) if kind == Regression.kind else _classification(y, name)
    if metric is None:
        return task
    require_choice(f"for {kind}, metric", metric, METRICS_OF[kind])
    return replace(task, metric_name=metric)


def kind_of_labels(y: Any) -> str:
    """Fractions are measurements, and so are whole numbers that seldom repeat, such as prices."""
    values = np.asarray(y)
    if values.dtype == object and all(isinstance(v, int | float | np.number) for v in values):
        values = values.astype(np.float64)
    if values.dtype.kind not in "iuf":
        return Classification.kind
    distinct, counts = np.unique(values[~np.isnan(values)].astype(np.float64), return_counts=True)
    if (distinct % 1 > 0).any() or len(distinct) > MOST_CLASSES:
        return Regression.kind
    if len(distinct) <= _FEW_VALUES:
        return Classification.kind
    scattered = np.ptp(distinct) > 2 * len(distinct) and np.mean(counts == 1) > 1 / 3
    return Regression.kind if scattered or 2 * len(distinct) > len(values) else Classification.kind


def _kind_of_model(model: Any) -> str | None:
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    kinds = {task.model_kind: task.kind for task in (Classification, Regression)}
    return kinds.get(model.__sklearn_tags__().estimator_type)


def _classification(y: Any, name: str) -> Task:
    classes = labels.classes_of(y, name)
    if len(classes) < 2:
        raise InputError(f"{name} has only one class ({classes[0]!r}); it needs two or more")
    if len(classes) > min(MOST_CLASSES, max(20, 0.75 * len(y))):
        raise InputError(
            f"{name} has {len(classes):,} different labels in {len(y):,} rows, too many for "
            f"classes ({MOST_CLASSES:,} at most); for continuous labels give --task regression"
        )
    return Classification(classes=classes)


def _regression(y: Any, name: str) -> Task:
    values = as_numbers(y, name)
    if np.ptp(values) == 0:
        raise InputError(f"every label of {name} is {values[0]:g}, so there is nothing to learn")
    return Regression.of(values)
