"""The validation loop: folds, what each may train on, and the score of its held-out predictions.

    validation = Validation.of_target(task, rows, seed)
    by_fold = add_folds(graph, stage, validation, method, source)   # method(split, source)
    measured = validation.measure(by_fold)

A method trains one or more models on `split.train` and on the `split.usable` source rows, and
returns their predictions for `split.test`, by (model, row, output).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.roles import NO_SUBJECT
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import Graph
from lsss_dask.tasks.folds import Fold, make_folds
from lsss_dask.tasks.metrics import Measured
from lsss_dask.tasks.task import Task
from lsss_dask.validation.estimates import Estimates, estimates_of

N_FOLDS = 5

_MOST_ROWS, _FEWEST_ROWS = 20_000, 500
_MOST_BYTES = 12 << 20  # of the target or the source's sample: a fit makes many copies
_MOST_CELLS = 5_000_000  # rows x classes
_ENOUGH_TESTED = 1_000  # rows, after which no further fold is tried
_ROWS_A_RARE_ROW = 5  # where one class is most of the target, only the others' rows tell much
_ROWS_A_PERIOD, _FEWEST_PERIODS = 20, 3


@dataclass(frozen=True)
class Split:
    """One fold's rows."""

    number: int
    train: Rows
    test: Rows

    def usable(self, source: Rows) -> Bools:
        """Mark the rows that are of no tested subject, and from before the tested period."""
        usable, tested = np.ones(len(source), bool), self.test.extra
        if "subject" in source.extra and "subject" in tested:
            usable &= ~np.isin(source.extra["subject"], tested["subject"])
        if "time" in source.extra and "time" in tested:
            usable &= ~(source.extra["time"] >= tested["time"].min())
        return usable


@dataclass(frozen=True)
class Validation:
    """Encoded rows and their folds, which may be any that `make_folds` gives."""

    task: Task
    rows: Rows
    folds: Sequence[Fold]
    n_whole: int = 0  # the target's number of rows, if `rows` may be only a sample of them

    @classmethod
    def of_target(cls, task: Task, target: Rows, seed: int, row_bytes: int = 1) -> Self:
        """Stratified folds of whole subjects, forward in time; of a large target, only a few."""
        rows = stratified_subsample(target, min(rows_that_fit(task, row_bytes), _MOST_ROWS), seed)
        folds = _enough_folds(task.folds(rows, seed, N_FOLDS), rows)
        return cls(task, rows, folds, len(target))

    @classmethod
    def of_sites(cls, task: Task, rows: Rows, sites: Ints, seed: int, n_folds: int) -> Self:
        """Folds that leave whole sites out, and their subjects; with times, they run forward."""
        folds = make_folds(len(rows), seed, n_folds, subjects=sites, times=rows.extra.get("time"))
        if "subject" in rows.extra:
            rows = rows.assign(subject=fill_missing_subjects(rows.extra["subject"]))
            of = rows.extra["subject"]
            folds = [Fold(train[~np.isin(of[train], of[test])], test) for train, test in folds]
        return cls(task, rows, [fold for fold in folds if len(fold.train)])

    def split(self, number: int) -> Split:
        train, test = self.folds[number]
        return Split(number, self.rows[train], self.rows[test])

    @cached_property
    def tested(self) -> Rows:
        """The test rows, fold after fold."""
        return self.rows[np.concatenate([fold.test for fold in self.folds])]

    @property
    def trained_share(self) -> float:
        """The share of all the rows that a fold trains on."""
        trained = float(np.mean([len(fold.train) for fold in self.folds]))
        return trained / (self.n_whole or len(self.rows))

    @cached_property
    def periods(self) -> Ints | None:
        """With times, each tested row's period. They hold about equally many rows."""
        if (times := self.tested.extra.get("time")) is None:
            return None
        n_periods = int(np.clip(len(times) // _ROWS_A_PERIOD, 1, N_FOLDS))
        starts = np.quantile(times, np.arange(1, n_periods) / n_periods, method="higher")
        return np.unique(np.searchsorted(starts, times, "right"), return_inverse=True)[1]

    def measure(self, by_fold: Sequence[Floats]) -> Measured:
        """Score all the held-out predictions together. Errors allow for periods that differ."""
        predictions, rows, periods = np.concatenate(by_fold, axis=1), self.tested, self.periods
        if periods is not None and not self.task.n_classes:
            # R² for one period earns nothing from the spread of the labels between periods.
            levels = (np.bincount(periods, rows.y) / np.bincount(periods))[periods]
            predictions, rows = predictions - levels[:, None], replace(rows, y=rows.y - levels)
        return self.task.measure(predictions, rows, periods)

    def measure_each(self, by_fold: Sequence[Floats | None]) -> list[Measured]:
        """Score each fold that has predictions and a score. `Measured.mean` joins the results."""
        measured = [
            self.task.measure(predictions, self.rows[fold.test])
            for fold, predictions in zip(self.folds, by_fold, strict=False)
            if predictions is not None
        ]
        return [each for each in measured if np.isfinite(each.values).all()]

    def estimates(self, measured: Measured, chosen: int, picked: bool = False) -> Estimates | None:
        """What to state for the model `chosen`, or None if the tested rows support no figure.

        Model 0 is the target alone and model 1 is pooled. Say if it was `picked` by these scores.
        """
        return estimates_of(measured, chosen, self.task, self.tested, self.trained_share, picked)


def add_folds(
    graph: Graph,
    stage: str,
    validation: Validation | TaskRef,
    method: Callable[..., Any],
    *arguments: Any,
    n_folds: int = N_FOLDS,
) -> list[TaskRef]:
    """Add a task for each fold, which gives `method(split, *arguments)`.

    A validation that is itself a task's result gets `n_folds` tasks; those left over give None.
    """
    if isinstance(validation, Validation):
        n_folds = len(validation.folds)
        validation = graph.constant(validation)
    return [graph.add(stage, _run_fold, validation, i, method, *arguments) for i in range(n_folds)]


def rows_that_fit(task: Task, row_bytes: int) -> int:
    """The most rows of the target, or of the sources, that a fold has the memory for."""
    room = min(_MOST_BYTES // max(row_bytes, 1), _MOST_CELLS // (task.n_classes or 1))
    return max(room, _FEWEST_ROWS)


def fill_missing_subjects(subjects: Ints) -> Ints:
    """Give each row that names no subject one of its own."""
    return np.where(subjects == NO_SUBJECT, np.arange(1, len(subjects) + 1, dtype="u8"), subjects)


def stratified_subsample(rows: Rows, most: int, seed: int) -> Rows:
    """Return at most so many rows: whole subjects, with each class in proportion."""
    if len(rows) <= most:
        return rows
    strata, subjects = rows.extra["stratum"], rows.extra.get("subject")
    if subjects is not None and len(np.unique(subjects)) * most < _ENOUGH_TESTED * len(rows):
        subjects = None  # they are few and large, so some rows of each are worth more
    parts = make_folds(len(rows), seed, holdout=most / len(rows), strata=strata, subjects=subjects)
    return rows[parts[0].test] if parts else rows[:most]


def _run_fold(
    validation: Validation, number: int, method: Callable[..., Any], *arguments: Any
) -> Any:
    return method(validation.split(number), *arguments) if number < len(validation.folds) else None


def _enough_folds(folds: list[Fold], rows: Rows) -> list[Fold]:
    """Return the fewest last folds that test enough rows. In time order they train on the most."""
    strata, fewest = rows.extra["stratum"], _FEWEST_PERIODS if "time" in rows.extra else 1
    rare_share = min(_ROWS_A_RARE_ROW * (1 - np.bincount(strata).max() / len(strata)), 1)
    tested = np.cumsum([len(fold.test) * rare_share for fold in reversed(folds)])
    return folds[-max(1 + int(np.searchsorted(tested, _ENOUGH_TESTED)), fewest) :]
