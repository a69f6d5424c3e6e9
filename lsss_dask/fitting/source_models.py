"""The models of the sources that `fit` starts from, kept apart from the rows that test them.

A source model that has met a subject, or seen the future, would be trusted far too much.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Ints
from lsss_dask.engine.graph import Graph
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import STAGE, LearntSources, SourceSample, source_learner
from lsss_dask.selection.auto.trials import Trials, usable_before


def add_source_models(
    graph: Graph, given: TransferInputs, sample: TaskRef, trials: Trials
) -> tuple[TaskRef, list[TaskRef]]:
    """The tasks that give the `LearntSources` for the whole target, and for each fold."""
    add, learn = partial(graph.add, STAGE), source_learner(given, trials.seed, "full")
    roles, folds = given.target.extra, range(len(trials.folds))
    if "subject" in roles:
        sample = add(_of_other_subjects, sample, graph.constant(np.unique(roles["subject"])))
    learnt = add(learn, sample)
    if not roles.keys() & {"subject", "time"}:
        return learnt, [learnt for _ in folds]
    shared = (learn, learnt, sample, graph.constant(trials))
    return learnt, [add(_for_fold, *shared, number) for number in folds]


def _of_other_subjects(sample: SourceSample, subjects: Ints) -> SourceSample:
    """Unless most of it is of the target's subjects, and so too much would be lost."""
    if "subject" not in sample.rows.extra:
        return sample
    others = ~np.isin(sample.rows.extra["subject"], subjects)
    return sample.only(others) if 2 * others.sum() >= len(others) else sample


def _for_fold(
    learn: Callable[..., LearntSources],
    learnt: LearntSources,
    sample: SourceSample,
    trials: Trials,
    number: int,
) -> LearntSources:
    usable = usable_before(sample.rows, trials.target[trials.folds[number].test])
    return learnt if usable.all() else learn(sample.only(usable), f"fold.{number}")
