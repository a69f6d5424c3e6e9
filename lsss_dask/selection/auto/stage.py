"""The tasks that `auto` adds to a selection.

sample ─► learn the sources ─┬─► adapt to the target ─► merits, for the scoring pass
                             └─► try each fold ─► validation
"""

from dataclasses import dataclass
from typing import Any, Self

from dask.task_spec import TaskRef

from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.models.learner import Learner
from lsss_dask.selection.auto import learning
from lsss_dask.selection.auto.learning import Learning, add_learning
from lsss_dask.selection.auto.trials import Trials
from lsss_dask.selection.auto.validation import Validation
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.selection.inputs import SelectInputs

STAGE = "validating"

_SAMPLE_ROWS, _SAMPLE_BYTES = 20_000, 1 << 26
_MOST_CLASSES_FOR_BOOSTING = 30  # it grows a hundred trees for each


@dataclass(frozen=True)
class AutoStage:
    given: SelectInputs
    trials: Trials

    @classmethod
    def of(cls, given: SelectInputs, estimator: Any, seed: int) -> Self:
        if estimator is None and given.task.n_classes > _MOST_CLASSES_FOR_BOOSTING:
            estimator = "linear"
        data = given.target_data
        learner = Learner.of("estimator", estimator, given.task, data.schema, seed)
        if learner.prefit:
            raise InputError("the estimator is trained on each candidate, so it cannot be frozen")
        return cls(given, Trials.of(learner, given.target, max(data.row_bytes, 1), seed))

    def add_to(self, graph: Graph, learnt: Learning | None = None) -> tuple[TaskRef, TaskRef]:
        """The tasks that give the `Merits` and the `Validation`.

        A job that learns the sources for its own ends can pass that, in place of a light model.
        """
        seed = self.trials.seed
        sample, model = learnt or add_learning(
            graph, self.given, seed, _SAMPLE_ROWS, _SAMPLE_BYTES, "light"
        )
        trials, target = graph.constant(self.trials), graph.constant(self.trials.target)
        weigher = graph.add(learning.STAGE, Weigher.for_scoring, model, target, seed)
        sample = graph.add(STAGE, Trials.thinned, trials, sample)
        by_fold = [
            graph.add(STAGE, Trials.predictions, trials, number, model, sample)
            for number in range(len(self.trials.folds))
        ]
        return weigher, graph.add(STAGE, Validation.of, trials, weigher, sample, by_fold)
