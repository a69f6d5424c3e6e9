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
_SHARES = ("auc", "average_precision", "balanced_accuracy")  # metrics that can be perfect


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
    is_alone = np.arange(len(gains.values)) == ALONE
    values = measured.values + measured.sign * due * is_alone
    stated = measured.sign * (values - values[ALONE])
    # With no mistake in sight, influence is nil; yet the next row could be one.
    unseen = 0.5 / measured.influence.shape[1] if metric in _SHARES else 0.0
    noise = np.hypot(_TRAINING_NOISE * stated, unseen * ~is_alone)
    errors, gain_errors = np.hypot(measured.errors, unseen), np.hypot(gains.errors, noise)
    columns = np.transpose([values, errors, stated, gain_errors])
    return Estimates(*(Estimate(metric, *columns[i].tolist()) for i in (ALONE, POOLED, chosen)))
