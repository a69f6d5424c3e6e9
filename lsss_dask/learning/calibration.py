"""Setting a model's intervals or probabilities from the validation loop's predictions."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from lsss_dask.arrays import Floats, Ints
from lsss_dask.models.transfer import TargetModel
from lsss_dask.validation.loop import Validation


def calibrated(model: TargetModel, validation: Validation, predictions: Floats) -> TargetModel:
    """Return the model calibrated on the `predictions` for `validation.tested`."""
    model = model.calibrated(validation.tested, predictions)
    if model.intervals is None or validation.periods is None:
        return model
    wider = _widening(validation.tested.y - predictions[:, 0], validation.periods)
    return replace(model, intervals=replace(model.intervals, scores=wider * model.intervals.scores))


def _widening(errors: Floats, periods: Ints) -> float:
    """How much wider intervals must be, given that the next period has a level of its own.

    The part of the errors that a period's rows share has been seen only once for each period, so
    it gets the quantile of Student's t in place of the normal one.
    """
    sizes = np.bincount(periods)
    shifts, n = np.bincount(periods, errors) / sizes, len(sizes)
    within = float(np.mean((errors - shifts[periods]) ** 2))
    shared = max(float(np.mean(shifts**2 - within / sizes)), 0)
    factor = (1 + 1 / n) * (stdtrit(max(n - 1, 2), 0.95) / ndtri(0.95)) ** 2
    return float(np.sqrt((within + factor * shared) / (within + shared))) if shared else 1.0
