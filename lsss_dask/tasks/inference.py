"""Which task a target's labels pose."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.errors import InputError, require_choice
from lsss_dask.settings import METRICS_OF
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.regression import Regression, as_numbers
from lsss_dask.tasks.task import Task
from lsss_dask.tasks.wild_labels import wild_classes

MOST_CLASSES = 1_000

_FEW_VALUES = 10  # so few whole numbers are classes, unless they look like small counts
_SMOOTH = 0.5  # correlation between the log frequencies of neighbouring values
_FEWEST_ROWS_OF_A_CLASS = 20  # that only the sources have; fewer may be typing errors
_MOST_ROWS_MISSED = 10  # that a target would expect of a class, if it lacks it by chance

#: The sources' rows with each label; of labels that are too varied to count, a few.
LabelCounts = Mapping[Label | float, int]


def task_of(
    y: Any,
    name: str,
    kind: str | None = None,
    metric: str | None = None,
    models: Iterable[Any] = (),
    sources: LabelCounts | None = None,
) -> Task:
    """Return the task that `kind` names, or else that the metric, models or labels imply.

    The labels of the `sources` settle what a small target cannot, and add classes that it lacks.
    Wild labels are no classes, unless `kind` is given.
    """
    implied = [each for each, metrics in METRICS_OF.items() if metric in metrics]
    implied += filter(None, map(_kind_of_model, models))
    is_named, kind = bool(kind), kind or next(iter(implied), None) or kind_of_labels(y, sources)
    task = (_regression if kind == Regression.kind else _classification)(y, name, sources or {})
    if isinstance(task, Classification) and not is_named:
        counts = np.bincount(labels.encode(y, task.classes, name)[0], minlength=task.n_classes)
        wild = wild_classes(task.classes, counts)
        task = replace(task, classes=tuple(compress(task.classes, ~wild)))
    if metric is None:
        return task
    require_choice(f"for {kind}, metric", metric, METRICS_OF[kind])
    return replace(task, metric_name=metric)


def kind_of_labels(y: Any, sources: LabelCounts | None = None) -> str:
    """Return "regression" for labels that look like measurements, or else "classification"."""
    values = np.asarray(y)
    if values.dtype == object and all(isinstance(v, int | float | np.number) for v in values):
        values = values.astype(np.float64)
    if values.dtype.kind not in "iuf":
        return Classification.kind
    distinct, counts = np.unique(values[~np.isnan(values)].astype(np.float64), return_counts=True)
    are_numbers = _are_measurements(distinct, counts)
    is_binary = len(distinct) == 2 and counts.min() >= _FEW_VALUES
    if sources and not (is_binary or any(isinstance(label, str) for label in sources)):
        are_numbers |= _are_measurements(*np.array(sorted(sources.items()), float).T)
    return Regression.kind if are_numbers else Classification.kind


def _are_measurements(distinct: Floats, counts: Floats | Ints) -> bool:
    """Whether sorted values are fractions, or whole numbers such as prices, counts or ages."""
    if (distinct % 1 > 0).any() or len(distinct) > MOST_CLASSES:
        return True
    if len(distinct) <= _FEW_VALUES:
        return _are_small_counts(distinct, counts)
    fill_their_range = np.ptp(distinct) <= 2 * len(distinct)
    seldom_repeat = 2 * len(distinct) > counts.sum()
    if seldom_repeat or (not fill_their_range and np.mean(counts == 1) > 1 / 3):
        return True
    if fill_their_range and distinct[0] not in (0, 1) and len(distinct) > 2 * _FEW_VALUES:
        return True  # classes that are numbered in a run start at 0 or 1
    # A class's number says nothing of its frequency, while counts thin out smoothly at an end.
    logs, quarter = np.log(counts) - np.log(counts).mean(), len(counts) // 4
    thin_out = 3 * min(counts[:quarter].mean(), counts[-quarter:].mean()) < counts.mean()
    return bool(thin_out and logs[1:] @ logs[:-1] > _SMOOTH * logs @ logs)


def _are_small_counts(distinct: Floats, counts: Floats | Ints) -> bool:
    """Whether they run from a common 0 to at least 4, and thin out to almost nothing."""
    if not np.array_equal(distinct[:5], np.arange(5)):
        return False
    shares, tail = counts / counts.sum(), counts[counts.argmax() :]
    falls = (np.diff(tail) < 0) | (tail[1:] <= _FEW_VALUES)  # so few rows may rise by chance
    return bool(len(tail) > 3 and falls.all() and shares[0] > 0.05 and shares[-1] < 0.005)


def _kind_of_model(model: Any) -> str | None:
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    kinds = {task.model_kind: task.kind for task in (Classification, Regression)}
    return kinds.get(model.__sklearn_tags__().estimator_type)


def _classification(y: Any, name: str, sources: LabelCounts) -> Task:
    own = labels.classes_of(y, name)
    if len(own) > min(MOST_CLASSES, max(20, 0.75 * len(y))) and not set(own) <= set(sources):
        raise InputError(
            f"{name} has {len(own):,} different labels in {len(y):,} rows, too many for "
            f"classes ({MOST_CLASSES:,} at most); for continuous labels give --task regression"
        )
    classes = labels.in_order([*own, *_lacked_by_chance(own, len(y), sources)])
    if len(classes) < 2:
        raise InputError(f"{name} has only one class ({classes[0]!r}); it needs two or more")
    return Classification(classes=classes)


def _lacked_by_chance(own: tuple[Label, ...], n_rows: int, sources: LabelCounts) -> list[Label]:
    """The sources' other classes, except those so common that the target must be without them."""
    if not set(own) & set(sources):
        return []
    most = sum(sources.values()) * (1 if len(own) == 1 else _MOST_ROWS_MISSED / n_rows)
    fewest = min(_FEWEST_ROWS_OF_A_CLASS, max(sources.values()) // 10 if len(own) > 1 else 1)
    lacked = [k for k, n in sources.items() if k not in own and fewest <= n <= most]
    lacked.sort(key=lambda label: -sources[label])
    # Among numbered classes, a word is likelier "unknown" or "pending" than a class.
    if all(isinstance(label, int) for label in own):
        lacked = [label for label in lacked if not isinstance(label, str)]
    return [label for label in lacked if not isinstance(label, float)][: MOST_CLASSES - len(own)]


def _regression(y: Any, name: str, sources: LabelCounts) -> Task:
    values = as_numbers(y, name)
    if np.ptp(values) > 0:
        return Regression.of(values)
    if len(sources) < 2:
        raise InputError(f"every label of {name} is {values[0]:g}, so there is nothing to learn")
    return Regression(edges=(), spread=float(as_numbers(list(sources), "the source").std()))
