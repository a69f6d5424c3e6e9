"""The tasks that `auto` adds to a selection: a sample of the sources, and validation on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.conformal.cut import Cut
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.sampling import add_sample
from lsss_dask.errors import InputError
from lsss_dask.models.learner import Learner
from lsss_dask.selection.inputs import SelectInputs
from lsss_dask.selection.outcome import AutoOutcome, Estimate, Estimates
from lsss_dask.selection.scoring import MERIT_BINS, Tally
from lsss_dask.tasks.folds import Fold

STAGE = "validating"

_SCALES = (0.0, 0.1, 1.0)
_SAMPLE_ROWS = 4_000


@dataclass(frozen=True)
class AutoStage:
    given: SelectInputs
    learner: Learner
    seed: int

    @classmethod
    def of(cls, given: SelectInputs, estimator: Any, seed: int) -> Self:
        learner = Learner.of("estimator", estimator, given.task, given.target_data.schema, seed)
        if learner.prefit:
            raise InputError("the estimator is trained on each candidate, so it cannot be frozen")
        return cls(given, learner, seed)

    def add_to(self, graph: Graph) -> tuple[TaskRef, TaskRef]:
        """The tasks that give the `Merits` and the `Validation`."""
        given, task = self.given, self.given.task
        share = _SAMPLE_ROWS / sum(data.n_rows for data in given.sources)
        sampler = Sampler(seed=self.seed, purpose="sample", share=share)
        sample = add_sample(graph, sampler, task.stratify, given.sources, None)
        target, folds = graph.constant(given.target), task.folds(given.target, self.seed)
        tried = [graph.add(STAGE, _try, self.learner, target, fold, sample) for fold in folds]
        validation = graph.add(STAGE, _validation, self.learner, target, tuple(folds), tried)
        return graph.constant(_EqualMerits()), validation


class _EqualMerits:
    stamp = "equal"

    def __call__(self, rows: Rows, sources: Sequence[Label], places: Ints) -> Floats:
        return np.ones(len(rows))


def _try(learner: Learner, target: Rows, fold: Fold, sample: Sample) -> Floats:
    source = sample.rows[sample.rows.extra["stratum"] < len(learner.task.strata)]
    rows, predictions = Rows.stack([target[fold.train], source]), []
    for scale in _SCALES:
        weights = np.r_[np.ones(len(fold.train)), np.full(len(source), scale)]
        weighted = rows.assign(weight=weights if learner.takes_weights else None)[weights > 0]
        predictions.append(learner.train(weighted, "be validated").predict(target[fold.test]))
    return np.array(predictions)


@dataclass(frozen=True)
class _Validation:
    scale: float
    outcome: AutoOutcome

    def choose(self, tallies: Sequence[Tally]) -> Sequence[tuple[Cut, AutoOutcome]]:
        weights = self.scale * MERIT_BINS.levels / MERIT_BINS.steps
        return [(Cut(np.tile(weights, (len(t.cut_counts), 1))), self.outcome) for t in tallies]


def _validation(
    learner: Learner, target: Rows, folds: Sequence[Fold], tried: Sequence[Floats]
) -> _Validation:
    if not folds:
        return _Validation(0, AutoOutcome("no row", "none", learner.name, False, None, None))
    task = learner.task
    measured = task.measure(np.hstack(tried), target[np.concatenate([f.test for f in folds])])
    gains = measured.over(0)
    best = int(np.nan_to_num(gains.values).argmax())
    columns = np.transpose([measured.values, measured.errors, gains.values, gains.errors])
    estimates = Estimates(
        *(Estimate(task.metric_name, *columns[i].tolist()) for i in (0, -1, best))
    )
    words = f"every row, with weight {_SCALES[best]:g}" if best else "no row"
    outcome = AutoOutcome(words, "all" if best else "none", learner.name, False, estimates, None)
    return _Validation(_SCALES[best], outcome)
