"""How much to trust each of several models, from their margins on rows that they never saw."""

from collections.abc import Sequence

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.models.transfer.rows import Rows

_NEGLIGIBLE = 0.04  # of the total weight: such a member is not worth its time in every prediction
_LEVEL_DOUBT = 0.5


def stack(
    margins: Sequence[Floats],
    rows: Rows,
    expected: Sequence[float],
    doubts: Sequence[float],
    level: Floats,
) -> tuple[Floats, Floats]:
    """The likeliest non-negative weights of the margins, and a bias to add to their sum.

    The weights have Gaussian priors around `expected`. They need not add up to one, so they also
    calibrate. The mean margin is expected near `level`.
    """
    from scipy.optimize import minimize

    means = np.stack([rows.weights @ each / rows.weights.sum() for each in margins])
    centred = (np.stack(margins) - means[:, None]) / rows.spread
    n_members, prior = len(margins), np.r_[expected, np.zeros(rows.n_outputs)]
    precision = np.r_[doubts, np.full(rows.n_outputs, _LEVEL_DOUBT)] ** -2.0
    step = len(rows) ** -0.5  # the solver's unit, in which the curvature is near one

    def objective(scaled: Floats) -> tuple[float, Floats]:
        both = scaled * step
        blend = np.tensordot(both[:n_members], centred, 1) + both[n_members:]
        loss, slopes = _loss_and_slopes(blend, rows, level)
        away = both - prior
        gradient = np.r_[np.tensordot(centred, slopes, 2), slopes.sum(axis=0)] + precision * away
        return loss + precision @ away**2 / 2, gradient * step

    def solve(dropped: Sequence[bool]) -> Floats:
        bounds = [(0, 0 if out else None) for out in dropped] + [(None, None)] * rows.n_outputs
        options = {"maxiter": 60}
        found = minimize(objective, prior / step, jac=True, bounds=bounds, options=options)
        return np.asarray(found.x * step)

    both = solve([False] * n_members)
    weights = both[:n_members]
    slight = weights < _NEGLIGIBLE * weights.sum()
    if weights[slight].any():
        both = solve(list(slight))
    weights, shift = both[:n_members], both[n_members:]
    if not weights.any():  # a constant would give up what ranking there is, to save no loss
        weights = _NEGLIGIBLE * prior[:n_members]
    return weights, level + shift * rows.spread - weights @ means


def _loss_and_slopes(blend: Floats, rows: Rows, level: Floats) -> tuple[float, Floats]:
    """The negative log likelihood, and its derivative by each margin."""
    weights = rows.weights[:, None]
    if not rows.n_classes:  # Gaussian, with the variance that fits best
        errors = blend - (rows.outputs - level) / rows.spread
        variance = (weights * errors**2).sum() / weights.sum() + 1e-12
        return weights.sum() / 2 * np.log(variance), weights * errors / variance
    log_shares = -np.logaddexp(0, -(blend + level))
    shares = np.exp(log_shares)
    if rows.n_outputs == 1:
        losses = (1 - rows.outputs) * (blend + level) - log_shares
        return (weights * losses).sum(), weights * (shares - rows.outputs)
    totals = shares.sum(axis=1, keepdims=True) + 1e-300
    losses = np.log(totals) - (rows.outputs * log_shares).sum(axis=1, keepdims=True)
    return (weights * losses).sum(), weights * (shares / totals - rows.outputs) * (1 - shares)
