"""Which candidate to take, and what to expect of it."""

import numpy as np

from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED
from lsss_dask.tasks.metrics import Measured
from lsss_dask.validation.estimates import Estimate, Estimates

# In standard errors: the lead that a candidate needs over the start, and the loss that is a tie.
_LEAD, _LEAD_IF_ALIKE, _LEAD_IF_FAR, _TIE = 1.0, 1.5, 2.0, 0.5

_RANKING = ("auc", "average_precision", "balanced_accuracy")  # metrics that can be perfect
_LUCK = 2.0  # standard errors: in those metrics, half of a change of this size proves to be luck
_TRAINING_NOISE = 0.15  # of a gain: other training rows would give another, which influence misses


def choose(measured: Measured, metric: str, alike: bool, trees: bool) -> int:
    """A small target often ranks a poor candidate first, so it takes evidence to leave the start.

    Nothing is taken that does worse than the target alone. `trees` have much to gain from more
    rows and can set apart where sources differ, so they start higher and take a tie. Where sources
    that are `alike` seem to spoil a ranking, it is mostly the target's few rows that mislead.
    """
    start = FULL if alike else MIDDLE if trees else LOW
    leads, gains = measured.over(start), measured.over(ALONE)
    needed = np.full(len(leads.values), _LEAD_IF_ALIKE if alike else _LEAD)
    if start == LOW:
        needed[[FULL, POOLED]] = _LEAD_IF_FAR
    sure_leads = leads.values - needed * leads.errors
    tie = _LUCK if alike and metric in _RANKING else _TIE * trees
    harmless = gains.values >= -tie * gains.errors
    return int(np.argmax(np.where(harmless, sure_leads, -np.inf)))


def estimates_of(measured: Measured, chosen: int, metric: str, trained_share: float) -> Estimates:
    """For the whole target, from folds that trained on `trained_share` of it.

    Folds wrong the target alone the most, so what is taken off the chosen gain is added to that.
    """
    gains = measured.over(ALONE)
    is_alone = np.arange(len(gains.values)) == ALONE
    gain, error = gains.values[chosen], gains.errors[chosen]
    lasting = trained_share  # a gain falls about as one over the target's rows
    if gain and metric in _RANKING:
        lasting /= 1 + (_LUCK * error / gain) ** 2
    due = gain * (1 - lasting) * is_alone  # right on average, and so an error of its own
    values = measured.values + measured.sign * due
    stated = measured.sign * (values - values[ALONE])
    # With no mistake in sight, influence is nil; yet the next row could be one.
    unseen = 0.5 / measured.influence.shape[1] if metric in _RANKING else 0.0
    noise = np.hypot(_TRAINING_NOISE * stated, unseen * ~is_alone)
    errors = np.hypot(measured.errors, np.hypot(unseen, due))
    columns = np.transpose([values, errors, stated, np.hypot(gains.errors, noise)])
    return Estimates(*(Estimate(metric, *columns[i].tolist()) for i in (ALONE, POOLED, chosen)))
