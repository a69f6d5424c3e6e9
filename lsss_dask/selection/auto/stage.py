"""The tasks that `auto` adds to a selection.

sample ─► learn the sources ─► adapt to the target ─┬─► ratios, for the scoring pass
                                                    └─► try each fold ─► advice
"""

from dataclasses import replace
from functools import partial
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.engine.graph import Graph
from lsss_dask.learning.baselines import trial_learner, trial_sample
from lsss_dask.learning.drawing import FLOOR
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import STAGE as LEARNING
from lsss_dask.learning.sample import SourceSample, source_learner
from lsss_dask.selection.auto.advice import Advice
from lsss_dask.selection.auto.trials import Trials, baselines, weighted
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.settings import METRICS_OF
from lsss_dask.validation.loop import Validation, add_folds

STAGE = "validating"

_ROWS_A_SOURCE, _MOST_ROWS = 10_000, 20_000  # to learn from


def add_auto(
    graph: Graph, given: TransferInputs, drawn: TaskRef, estimator: Any, seed: int
) -> tuple[TaskRef, TaskRef]:
    """Add the tasks that give the `LikelihoodRatios` and the `Advice`, from a `SourceSample`."""
    data = given.target_data
    learner = trial_learner(estimator, given.task, data.schema, seed).for_target(given.target)
    validation = Validation.of_target(given.task, given.target, seed, data.row_bytes)
    shared, target = graph.constant(validation), graph.constant(validation.rows)
    trials = graph.add(
        STAGE, Trials, learner, shared, float(given.target.weights_or_ones().sum()), seed
    )

    whole = graph.add(LEARNING, _to_learn_from, drawn)
    # The ratios say whose labels agree with the target, whatever metric will judge the estimator.
    usual = replace(given, task=replace(given.task, metric_name=METRICS_OF[given.task.kind][0]))
    learnt = graph.add(LEARNING, source_learner(usual, seed, "light"), whole)
    weigher = graph.add(LEARNING, Weigher.of, learnt, target, whole, seed)

    sample = graph.add(STAGE, trial_sample, whole, shared, data.row_bytes)
    each_fold = partial(add_folds, graph, STAGE, shared, n_folds=len(validation.folds))
    pooled = graph.add(STAGE, Trials.pooled_for_all, trials, sample)
    first = each_fold(baselines, trials, sample, pooled)
    settled = graph.add(STAGE, Trials.pooling_suffices, trials, weigher, first)
    others = each_fold(weighted, trials, sample, weigher, settled)
    return weigher, graph.add(STAGE, Advice.of, trials, weigher, sample, first, others)


def _to_learn_from(sample: SourceSample) -> SourceSample:
    return sample.thinned(min(_ROWS_A_SOURCE * len(sample.sources), _MOST_ROWS), FLOOR)
