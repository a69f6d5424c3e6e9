"""Which candidate to take, and what to expect of it."""

import numpy as np

from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, POOLED
from lsss_dask.selection.outcome import Estimate, Estimates
from lsss_dask.tasks.metrics import Measured

# Standard errors, by which a candidate must beat the one that is expected to win.
_LEAD, _LEAD_IF_ALIKE = 0.5, 1.5

# A gain falls about as 1 / rows of the target; the rest of this power is the winner's luck.
_GAIN_FALLS_AS = 1.75
_TRAINING_NOISE = 0.15  # of a gain: other training rows would give another, which influence misses


def choose(measured: Measured, alike: bool) -> int:
    """A small target often ranks a poor candidate first, so it takes evidence to leave the start.

    A candidate that validates below the target alone is never taken.
    """
    start, needed = (FULL, _LEAD_IF_ALIKE) if alike else (LOW, _LEAD)
    leads = measured.over(start)
    harmless = measured.over(ALONE).values >= 0
    return int(np.argmax(np.where(harmless, leads.values - needed * leads.errors, -np.inf)))


def estimates_of(measured: Measured, chosen: int, metric: str, trained_share: float) -> Estimates:
    """For the whole target, from folds that trained on `trained_share` of it.

    The target alone suffers most from the missing rows, so part of the chosen gain is its due.
    """
    gains = measured.over(ALONE)
    due = max(gains.values[chosen], 0) * (1 - trained_share**_GAIN_FALLS_AS)
    values = measured.values + measured.sign * due * (np.arange(len(gains.values)) == ALONE)
    stated = measured.sign * (values - values[ALONE])
    errors = np.hypot(gains.errors, _TRAINING_NOISE * stated)
    columns = np.transpose([values, measured.errors, stated, errors])
    return Estimates(*(Estimate(metric, *columns[i].tolist()) for i in (ALONE, POOLED, chosen)))
