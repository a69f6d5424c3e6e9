"""The tasks that `auto` adds to a selection.

sample ─► learn the sources ─► adapt to the target ─┬─► merits, for the scoring pass
                                                    └─► try each fold ─► advice
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from dask.task_spec import TaskRef

from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import STAGE as LEARNING
from lsss_dask.learning.sample import add_source_sample, source_learner
from lsss_dask.models.defaults import default_kind
from lsss_dask.models.learner import Learner
from lsss_dask.selection.auto.advice import Advice
from lsss_dask.selection.auto.trials import Trials, baselines, weighted
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.validation.loop import add_folds

STAGE = "validating"

_SAMPLE_ROWS, _SAMPLE_BYTES = 20_000, 1 << 26
# LightGBM's default model in about a fifth of its time: the same total step, in fewer trees. Leaves
# shrink with the folds, or 40 rows could not be split where the whole target's 50 can.
_BOOSTING = {
    "n_estimators": 40,
    "learning_rate": 0.25,
    "max_bin": 63,
    "subsample_for_bin": 2000,
    "min_child_samples": 16,
}


@dataclass(frozen=True)
class AutoStage:
    given: TransferInputs
    trials: Trials

    @classmethod
    def of(cls, given: TransferInputs, estimator: Any, seed: int) -> Self:
        data = given.target_data
        learner = Learner.of("estimator", estimator, given.task, data.schema, seed)
        if learner.prefit:
            raise InputError("the estimator is trained on each candidate, so it cannot be frozen")
        kind = default_kind(given.task, data.schema) if estimator is None else estimator
        if kind == "boosting":
            learner.model.set_params(**_BOOSTING)
        return cls(given, Trials.of(learner, given.target, max(data.row_bytes, 1), seed))

    def add_to(self, graph: Graph, sample: TaskRef | None = None) -> tuple[TaskRef, TaskRef]:
        """The tasks that give the `Merits` and the `Advice`.

        `sample` gives a larger `SourceSample`, if the job has one.
        """
        given, seed = self.given, self.trials.seed
        trials, target = graph.constant(self.trials), graph.constant(self.trials.target)
        sample = add_source_sample(graph, given, seed, _SAMPLE_ROWS, _SAMPLE_BYTES, sample)
        learnt = graph.add(LEARNING, source_learner(given, seed, "light"), sample)
        weigher = graph.add(LEARNING, Weigher.of, learnt, target, sample, seed)
        sample = graph.add(STAGE, Trials.thinned, trials, sample)
        each_fold = partial(add_folds, graph, STAGE, self.trials.validation)
        pooled = graph.add(STAGE, Trials.pooled_for_all, trials, sample)
        first = each_fold(baselines, trials, sample, pooled)
        settled = graph.add(STAGE, Trials.pooling_suffices, trials, weigher, first)
        others = each_fold(weighted, trials, sample, weigher, settled)
        return weigher, graph.add(STAGE, Advice.of, trials, weigher, sample, first, others)
