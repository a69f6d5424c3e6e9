"""The source models that sites start from. Each leaves out one fold of the sites.

A site is adapted and scored from a model that saw none of its rows. One that had memorised them
would be trusted too much, and would seem better than it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Bools, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.fitting.seen_rows import SeenRows
from lsss_dask.learning.overlap.finding import find_overlap
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.seeding import row_keys
from lsss_dask.tasks.task import Task
from lsss_dask.validation.loop import fill_missing_subjects

_N_FOLDS, _N_FOLDS_IF_LARGE, _LARGE = 4, 3, 100_000  # with many rows, fewer folds cost little
_TESTED_SHARE = 0.25


def deal(sizes: Ints, n_sampled: int, seed: int) -> Ints:
    """Return each site's fold.

    A site does without the rest of its fold, and small sites need the others most. So they share
    a fold of few rows: folds have about equal sums of the square roots of their sites' sizes.
    """
    n_folds = _N_FOLDS if n_sampled < _LARGE else _N_FOLDS_IF_LARGE
    if len(sizes) <= n_folds:
        return np.arange(len(sizes))
    order = np.lexsort((row_keys(0, len(sizes), seed, "folds of sites"), sizes))
    roots = np.sqrt(sizes[order])
    parts = ((np.cumsum(roots) - roots / 2) * n_folds / roots.sum()).astype(np.intp)
    return np.asarray(np.unique(parts, return_inverse=True)[1][np.argsort(order)])


def with_holdout(sample: SourceSample, task: Task, folds: Ints, seed: int) -> SourceSample:
    """Mark rows as "trained" and "tested", if leaving a site out is not enough to test it fairly.

    That is so where rows have times, and where the sites mostly share their subjects.
    """
    rows = sample.rows
    if "subject" in rows.extra:
        rows = rows.assign(subject=fill_missing_subjects(rows.extra["subject"]))
    own = (folds[sample.source_of] == number for number in range(folds.max() + 1))
    if "time" in rows.extra or any(_of_other_subjects(rows, each) is None for each in own):
        for train, test in task.folds(rows, seed, 1, _TESTED_SHARE):
            trained, tested = (np.bincount(s, minlength=len(rows)) > 0 for s in (train, test))
            rows = rows.assign(trained=trained, tested=tested)
    return replace(sample, rows=rows)


@dataclass(frozen=True)
class FoldSources:
    learnt: LearntSources
    seen: SeenRows
    for_testing: LearntSources  # which also saw no row of the holdout, if there is one


def learn_without(
    number: int,
    folds: Ints,
    sample: SourceSample,
    schema: Schema,
    learn: Callable[[SourceSample, str], LearntSources],
) -> FoldSources:
    """Learn from the rows that are not of this fold's sites or subjects, nor copies of its rows."""
    own = folds[sample.source_of] == number
    others = _of_other_subjects(sample.rows, own)
    rest = sample.only(~own if others is None else others)
    if own.any() and (copies := find_overlap(sample.only(own).rows, rest.rows, schema)):
        rest = rest.only(~copies.in_sample(rest.rows))
    learnt = for_testing = learn(rest, f"without.{number}")
    if "trained" in rest.rows.extra:
        for_testing = learn(rest.only(rest.rows.extra["trained"]), f"tested.{number}")
    return FoldSources(learnt, SeenRows.of(rest.rows, schema), for_testing)


def _of_other_subjects(rows: Rows, own: Bools) -> Bools | None:
    """Mark the rows outside `own` that share no subject with it; None if that is under half."""
    if (subjects := rows.extra.get("subject")) is None:
        return ~own
    others = ~np.isin(subjects, subjects[own])
    return others if 2 * others.sum() >= np.count_nonzero(~own) else None
