"""The tasks that `auto` adds to a selection.

sample ─► learn the sources ─┬─► adapt to the target ─► merits, for the scoring pass
                             └─► try each fold ─► validation
"""

from dataclasses import dataclass, field
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Floats
from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.models.learner import Learner
from lsss_dask.selection.auto import learning
from lsss_dask.selection.auto.trials import Trials
from lsss_dask.selection.auto.validation import Validation
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.selection.inputs import SelectInputs

STAGE = "validating"

_SAMPLE_ROWS, _SAMPLE_BYTES = 20_000, 1 << 26
_MOST_CLASSES_FOR_BOOSTING = 30  # it grows a hundred trees for each


class _Shared(NamedTuple):
    trials: TaskRef
    sample: TaskRef
    thinned: TaskRef
    baselines: TaskRef


@dataclass(frozen=True)
class AutoStage:
    given: SelectInputs
    trials: Trials
    _shared: dict[Graph, _Shared] = field(default_factory=dict)

    @classmethod
    def of(cls, given: SelectInputs, estimator: Any, seed: int) -> Self:
        if estimator is None and given.task.n_classes > _MOST_CLASSES_FOR_BOOSTING:
            estimator = "linear"
        data = given.target_data
        learner = Learner.of("estimator", estimator, given.task, data.schema, seed)
        if learner.prefit:
            raise InputError("the estimator is trained on each candidate, so it cannot be frozen")
        return cls(given, Trials.of(learner, given.target, max(data.row_bytes, 1), seed))

    def add_to(self, graph: Graph) -> tuple[TaskRef, TaskRef]:
        """The tasks that give the `Merits` and the `Validation`."""
        (trials, sample, thinned, baselines), seed = self._add_shared(graph), self.trials.seed
        learnt = learning.add_source_model(graph, self.given, sample, seed, "light")
        target = graph.constant(self.trials.target)
        weigher = graph.add(learning.STAGE, Weigher.for_scoring, learnt, target, seed)
        weighted = self._add_folds(graph, Trials.weighted, trials, thinned, learnt)
        tried = (trials, weigher, thinned, baselines, weighted)
        return weigher, graph.add(STAGE, Validation.of, *tried)

    def add_baselines(self, graph: Graph) -> TaskRef:
        """The task that predicts `trials.tested` from the target alone, and from all rows pooled.

        It gives an array by (those two, row, output), or None if there are no folds.
        """
        return self._add_shared(graph).baselines

    def _add_shared(self, graph: Graph) -> _Shared:
        if graph not in self._shared:
            trials, size = graph.constant(self.trials), (_SAMPLE_ROWS, _SAMPLE_BYTES)
            sample = learning.add_source_sample(graph, self.given, self.trials.seed, *size)
            thinned = graph.add(STAGE, Trials.thinned, trials, sample)
            baselines = self._add_folds(graph, Trials.baselines, trials, thinned)
            self._shared[graph] = _Shared(trials, sample, thinned, baselines)
        return self._shared[graph]

    def _add_folds(
        self, graph: Graph, predict: Callable[..., Floats], trials: TaskRef, *given: TaskRef
    ) -> TaskRef:
        by_fold = [graph.add(STAGE, predict, trials, fold, *given) for fold in self.trials.folds]
        return graph.add(STAGE, _joined, by_fold)


def _joined(by_fold: Sequence[Floats]) -> Floats | None:
    return np.hstack(by_fold) if by_fold else None
