"""Whether numbers are better learnt as they are, or as amounts whose effects multiply."""

from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.boosting import Boosting, BoostingParams, suits_trees
from lsss_dask.models.transfer.learners.margin import Margin
from lsss_dask.models.transfer.training import Training, is_wide
from lsss_dask.tasks.folds import Fold
from lsss_dask.tasks.likelihood import Amounts, Numbers

_TRIAL = BoostingParams(40, 12, 0.2, columns=1)
_MOST_ROWS, _FEWEST_ROWS = 6_000, 40
_LEAST_VARIATION = 0.25  # below it, a logarithm is nearly a straight line over the labels


def with_best_scale(rows: Rows, training: Training) -> Training:
    """Return `training` fitted to the labels, as amounts if that suits held-out rows better."""
    plain = training.fitted_to(rows)
    if type(plain.likelihood) is not Numbers or not _may_be_amounts(rows):
        return plain
    amounts = replace(training, likelihood=Amounts()).fitted_to(rows)
    rows = training.at_most(rows, _MOST_ROWS)
    fold = training.holdout(rows, 1 / 3)
    if fold is None:
        return plain
    return max(plain, amounts, key=lambda each: _held_out_likelihood(rows, fold, each))


def _may_be_amounts(rows: Rows) -> bool:
    y = rows.y
    return bool(
        len(y) >= _FEWEST_ROWS
        and y.min() >= 0
        and y.std() > _LEAST_VARIATION * y.mean()
        and np.mean((y - y.mean()) ** 3) > 0
        and suits_trees(rows)
        and not is_wide(rows)
    )


def _held_out_likelihood(rows: Rows, fold: Fold, training: Training) -> float:
    """The mean extended quasi-likelihood (Nelder and Pregibon, 1987), up to a constant."""
    train, test, likelihood = rows[fold.train], rows[fold.test], training.likelihood
    level = training.level(train)
    margins = Margin(level, (Boosting(train, level, training).fit(_TRIAL),))(test.X)
    outputs = training.outputs(test)
    dispersion = likelihood.dispersion(margins, outputs, test.weights)
    variances: Floats = np.ones(1)
    if isinstance(likelihood, Amounts):
        variances = likelihood.scale**2 * likelihood.mean(margins) ** likelihood.power
    return -float(np.log(dispersion * variances).mean()) / 2
