"""The LSSS paper's experiment on anyone's data, from the user's arguments to a plan."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from lsss_dask.comparison.graph import plan_comparison
from lsss_dask.comparison.methods import COMMITTEES, Methods
from lsss_dask.comparison.result import BASELINE, Comparison
from lsss_dask.engine.graph import MOST_TASKS
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError, require_choice
from lsss_dask.learning.inputs import TransferInputs, open_transfer_inputs
from lsss_dask.seeding import derive_seed
from lsss_dask.settings import (
    COMPARED,
    DEFAULT_EPSILON,
    DEFAULT_REPEATS,
    DEFAULT_SOURCE_ROWS,
    DEFAULT_TRAIN_SIZE,
    Settings,
    require_whole,
)
from lsss_dask.tasks.folds import Fold


def compare(
    target: Any,
    source: Any,
    estimator: Any = None,
    *,
    methods: Sequence[str] = COMPARED,
    repeats: int = DEFAULT_REPEATS,
    train_size: float = DEFAULT_TRAIN_SIZE,
    source_rows: int = DEFAULT_SOURCE_ROWS,
    epsilon: float = DEFAULT_EPSILON,
    balance: str | None = None,
    task: str | None = None,
    metric: str | None = None,
    subject: Any = None,
    time: Any = None,
    weight: Any = None,
    target_group: Any = None,
    client: Any = None,
    seed: int = 0,
    progress: bool | None = None,
    **reading: Any,
) -> Comparison:
    """Measure which way of using a source does best on held-out target rows.

    Parameters
    ----------
    target, source, estimator, epsilon, task, metric, subject, time, weight, target_group
        As for `select`, and so are `client`, `seed`, `progress` and the options for reading.
    methods
        Any of "model" (that of `fit`), "pool", "pool+site", the rules of `select`, and for classes
        "tradaboost", "dynamic-tradaboost", "trbagg" and "double-bootstrap". Training on the
        target alone is always included.
    repeats
        The number of holdouts. Every method gets the same ones. With `time` there is just one.
    train_size
        The share of the target to train on, or from 2 upwards the number of rows.
    source_rows
        A larger source is represented by a random sample of about this many rows.
    balance
        As for `select`, and applied to every rule but "auto".
    """
    names = tuple(dict.fromkeys([BASELINE, *([methods] if isinstance(methods, str) else methods)]))
    for name in names:
        require_choice("each method", name, COMPARED)
    require_whole("repeats", repeats, 2, MOST_TASKS)
    require_whole("source_rows", source_rows, 100)
    settings = Settings(epsilon=epsilon, balance=balance, seed=seed, task=task, metric=metric)
    given = open_transfer_inputs(
        target, source, models=(estimator,), task=task, metric=metric, subject=subject, time=time,
        weight=weight, target_group=target_group, client=client, **reading,
    )  # fmt: skip
    if given.task.kind == "regression":
        names, notes = _regression_methods(names)
        given = replace(given, notes=(*given.notes, *notes))
    holdouts = _holdouts(given, train_size, repeats, seed)
    chosen = Methods.of(names, estimator, given, settings)
    return run(plan_comparison(given, chosen, holdouts, source_rows), client, progress)


def _regression_methods(names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the methods that work for regression, and a note on those that were dropped."""
    left = tuple(name for name in names if name not in COMMITTEES)
    if left == names:
        return names, ()
    dropped = ", ".join(name for name in names if name in COMMITTEES)
    return left, (f"The labels are taken as numbers, so these were not run: {dropped}.",)


def _holdouts(given: TransferInputs, train_size: float, repeats: int, seed: int) -> list[Fold]:
    """Return the holdouts that have two different labels on each side; with times, just one."""
    rows, task = given.target, given.task
    if task.kind == "classification" and np.count_nonzero(np.bincount(rows.y) > 1) < 2:
        raise InputError(
            "the target needs two classes with two or more rows each, to hold some out"
        )
    share, in_time = 1 - _training_rows(train_size, len(rows)) / len(rows), "time" in rows.extra
    seeds = (derive_seed(seed, f"holdout {number}") for number in range(1 if in_time else repeats))
    folds = [fold for each in seeds for fold in task.folds(rows, each, holdout=share)]
    usable = [fold for fold in folds if all(len(np.unique(rows.y[side])) > 1 for side in fold)]
    if len(usable) < (1 if in_time else 2):
        raise InputError(
            f"with a train_size of {train_size}, the rows to train or to test on all have the "
            "same label; choose one nearer to a half"
        )
    return usable


def _training_rows(train_size: float, n_rows: int) -> int:
    if isinstance(train_size, Real) and 0 < train_size < 1:
        return min(round(train_size * n_rows), n_rows - 1)
    if isinstance(train_size, Integral) and 2 <= train_size < n_rows:
        return int(train_size)
    raise InputError(
        f"train_size must be a share between 0 and 1, or from 2 to {n_rows - 1:,} rows; "
        f"got {train_size!r}"
    )
