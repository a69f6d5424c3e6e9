"""How much to trust each of several models, from their margins on rows that they never saw."""

from collections.abc import Sequence

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.tasks.likelihood import Likelihood

_NEGLIGIBLE = 0.04  # of the total weight: such a member is not worth its time in every prediction
_LEVEL_SD, _HALF_FREE_LEVEL = 0.5, 200  # with so many rows, the level gets half of that freedom


def stack(
    margins: Sequence[Floats],
    rows: Rows,
    likelihood: Likelihood,
    prior_means: Sequence[float],
    prior_sds: Sequence[float],
    level: Floats,
) -> tuple[Floats, Floats]:
    """The likeliest non-negative weights of the margins, and a bias to add to their sum.

    The weights have Gaussian priors. They need not add up to one, so they also calibrate. The mean
    margin is expected near `level`.
    """
    from scipy.optimize import minimize

    outputs, n_members, n_outputs = likelihood.outputs(rows.y), len(margins), likelihood.n_outputs
    means = np.stack([np.average(each, 0, rows.weights) for each in margins])
    centred = np.stack(margins) - means[:, None]
    dispersion = min(likelihood.dispersion(each + level, outputs, rows.weights) for each in centred)
    unit, row_weights = likelihood.unit(outputs), rows.weights / dispersion
    prior = np.r_[prior_means, np.zeros(n_outputs)]
    freedom = len(rows) / (len(rows) + _HALF_FREE_LEVEL)
    precision = np.r_[prior_sds, np.full(n_outputs, _LEVEL_SD * freedom)] ** -2.0
    step = len(rows) ** -0.5  # the solver's unit, in which the curvature is near one

    def objective(scaled: Floats) -> tuple[float, Floats]:
        both = scaled * step
        blend = np.tensordot(both[:n_members], centred, 1) + unit * both[n_members:]
        losses, slopes = likelihood.losses(blend + level, outputs)
        slopes, away = slopes * row_weights[:, None], both - prior
        gradient = np.r_[np.tensordot(centred, slopes, 2), unit * slopes.sum(axis=0)]
        return row_weights @ losses + precision @ away**2 / 2, (gradient + precision * away) * step

    def solve(dropped: Sequence[bool]) -> Floats:
        bounds = [(0, 0 if out else None) for out in dropped] + [(None, None)] * n_outputs
        options = {"maxiter": 60}
        found = minimize(objective, prior / step, jac=True, bounds=bounds, options=options)
        return np.asarray(found.x * step)

    both = solve([False] * n_members)
    weights = both[:n_members]
    slight = weights < _NEGLIGIBLE * weights.sum()
    if weights[slight].any():
        both = solve(list(slight))
    weights, shift = both[:n_members], both[n_members:]
    if not weights.any():  # keep small weights: a constant would lose the ranking for no gain
        weights = _NEGLIGIBLE * prior[:n_members]
    level = level + shift * unit
    if likelihood.has_dispersion:  # the losses of amounts and medians only come near these levels
        blend = np.tensordot(weights, centred, 1) + level
        level = level + freedom * likelihood.shift(blend, outputs, rows.weights)
    return weights, level - weights @ means
