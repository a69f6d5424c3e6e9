"""Where the source's errors are large, and on which side: what a target's intervals start from."""

from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.intervals import Intervals
from lsss_dask.models.transfer.learners.boosting import Boosting, BoostingParams
from lsss_dask.models.transfer.learners.margin import Margin
from lsss_dask.models.transfer.training import Training, is_wide
from lsss_dask.tasks.likelihood import Amounts, Numbers

_NOISE = BoostingParams(30, 6, 0.2, least_rows=50)
_FEWEST_ROWS = 400  # from which the noise is modelled


def error_shape(
    likelihood: Numbers, rows: Rows, predictions: Floats, training: Training
) -> Intervals:
    """Return intervals with no scores. Half the rows fit a model of the noise; half weigh it."""
    noise, fold = None, training.holdout(rows, 0.5)
    if fold and training.effort == "full" and len(rows) >= _FEWEST_ROWS and not is_wide(rows):
        sizes = abs(likelihood.stabilised(rows.y) - likelihood.stabilised(predictions[:, 0]))
        errors = replace(rows, y=sizes)[fold.train]
        of_sizes = replace(training, likelihood=Amounts()).fitted_to(errors)
        noise = Margin(np.zeros(1), (Boosting(errors, np.zeros(1), of_sizes).fit(_NOISE),))
        rows, predictions = rows[fold.test], predictions[fold.test]
    shape = Intervals.even(likelihood, predictions, noise).fitted(likelihood, rows, predictions)
    return replace(shape, scores=np.empty(0))
