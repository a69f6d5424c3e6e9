"""Learning the source's boosted trees, which have the site as one more column."""

from dataclasses import replace

import numpy as np

from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.boosting import Boosting, BoostingParams
from lsss_dask.models.transfer.sites import with_site_column
from lsss_dask.models.transfer.training import LARGE, Training, is_wide
from lsss_dask.models.trees import CompiledTrees, Trees

_USUAL = BoostingParams(200, 20, 0.07, bag=0.8)
_GREEDY = BoostingParams(120, 31, 0.08, columns=1, penalty=1)
_LIGHT = BoostingParams(70, 20, 0.17, bins=63)
# The best set of sites gains much by chance, and each such split adds a tree to predict with.
_DEEP = BoostingParams(120, 63, 0.19, columns=0.8, penalty=20, bins=127, last_column_gain=0.3)
_ROWS_FOR_GREED = 3_000
_STAGE_ROWS, _MOST_STAGES = 75_000, 6


def fit_site_trees(train: Rows, test: Rows | None, training: Training, threads: int) -> Trees:
    """Trees that add to the rows' level, and whose last column is the site."""
    is_quick = training.effort == "light" or is_wide(train)
    training = replace(training, categorical=(*training.categorical, train.X.shape[1]))
    level, test = training.level(train), test and _with_sites(test)
    if is_quick:
        boosting = Boosting(_with_sites(train), level, training, threads)
        return boosting.fit(_LIGHT, (test, level) if test else None)
    if test and len(train) * training.likelihood.n_outputs >= LARGE:
        return _in_stages(train, test, training, threads)
    # On the few rows that a middling source holds out, stopping early would be mostly chance.
    params = _GREEDY if training.tuning.greedy_trees and len(train) >= _ROWS_FOR_GREED else _USUAL
    return Boosting(_with_sites(train), level, training, threads).fit(params)


def _in_stages(train: Rows, test: Rows, training: Training, threads: int) -> Trees:
    """Each stage goes on from the last with a part of the rows that is new, and in shorter steps.

    That predicts as well as every round on every row, in a third of the time.
    """
    n_stages = int(np.clip(len(train) // _STAGE_ROWS, 1, _MOST_STAGES))
    level, stages = training.level(train), list[Trees]()
    for number in range(n_stages):
        rows = _with_sites(train[number::n_stages])
        so_far = CompiledTrees(Trees.join(stages)) if stages else None
        start, test_start = (
            level + (so_far.sums(each.X) if so_far else 0) for each in (rows, test)
        )
        rate = _DEEP.rate * (1.5 - (number + 0.5) / n_stages)
        params = replace(_DEEP, rounds=_DEEP.rounds // n_stages, rate=rate)
        boosting = Boosting(rows, start, replace(training, seed=training.seed + number), threads)
        stages.append(boosting.fit(params, (test, test_start)))
    return Trees.join(stages)


def _with_sites(rows: Rows) -> Rows:
    return replace(rows, X=with_site_column(rows.X, rows.extra["site"]))
