"""Drawing rows without replacement, restated as independent coin tosses.

Toss a coin for every pooled row, and keep the outcomes in which exactly as many rows come up as
the target has: that is a uniform draw. Biasing the coins towards low scores multiplies the chance
of each sum by a known factor, and with the right bias (the saddle point) the target's sum is a
typical outcome instead of a remote one, so floating point can resolve it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from lsss_dask.arrays import Floats, Ints


@dataclass(frozen=True)
class Coins:
    """One binomial count per level, `B ~ Binomial(rows, chance)`, with `chance <= 1/2`.

    Where a row is more likely drawn than not, `B` counts the rows left behind and `sign` is -1.
    With `K = sum(sign * B)` and `T = sum(sign * offset * B)`, the p-value is `exp(log_scale)` times
    the *tail*: the expectation of `exp(slope * (total - T))` over `K == count` and `T <= total`.
    """

    rows: Ints
    chance: Floats
    sign: Ints
    offset: Ints
    count: int
    total: int
    slope: float
    log_scale: float

    @property
    def variance(self) -> Floats:
        return self.rows * self.chance * (1 - self.chance)

    @property
    def usual_tail(self) -> float:
        """The tail's order of magnitude when `K` and `T` are roughly normal."""
        spread_of_total = math.sqrt(self.variance @ self.offset**2)
        return 1 / ((1 + math.sqrt(self.variance.sum())) * (1 - self.slope * spread_of_total))


def tilt(levels: Ints, target: Ints, pooled: Ints) -> Coins:
    """Coins under which the target's size and sum are typical. No pooled count may be 0."""
    n_target, n_pooled = int(target.sum()), int(pooled.sum())
    fair = math.log(n_target / (n_pooled - n_target))
    offset, logit, slope = _saddle_point(levels, target, pooled, fair)
    sign = np.where(logit > 0, -1, 1)
    heads = np.where(logit > 0, target - pooled, target)
    return Coins(
        rows=pooled,
        chance=expit(-np.abs(logit)),
        sign=sign,
        offset=offset,
        count=int(heads.sum()),
        total=int(heads @ offset),
        slope=slope,
        log_scale=-_log_likelihood_ratio(logit, fair, target, pooled)
        - _log_binomial_peak(n_target, n_pooled),
    )


def _saddle_point(
    levels: Ints, target: Ints, pooled: Ints, fair: float
) -> tuple[Ints, Floats, float]:
    """Centred levels, each level's log odds, and their slope, which is never positive.

    This is a logistic regression of "is a target row" on the level, by Newton's method. It aims at
    the target's sum plus a half, which keeps the slope finite when no sum is smaller. Any slope
    gives the same p-value, so a rough solution is enough.
    """

    def gain(intercept: float, slope: float) -> float:
        return _log_likelihood_ratio(intercept + slope * offset, fair, target, pooled) + slope / 2

    offset, intercept, slope = levels, fair, 0.0
    for _ in range(200):
        logit = intercept + slope * offset
        variance = pooled * expit(logit) * expit(-logit) + 1e-30
        pivot = round(variance @ offset / variance.sum())
        offset, intercept = offset - pivot, intercept + slope * pivot
        residual = target - pooled * expit(logit)
        design = np.stack([np.ones_like(offset), offset])
        gradient = design @ residual + [0, 0.5]
        step = np.linalg.solve((design * variance) @ design.T + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-4 or (slope == 0 and step[1] > 0):
            break
        enough = gain(intercept, slope)
        while gain(intercept + step[0], slope + step[1]) < enough + gradient @ step / 4:
            step /= 2
        intercept, slope = intercept + step[0], slope + step[1]
    return offset, intercept + slope * offset, float(slope)


def _log_likelihood_ratio(logit: Floats, fair: float, target: Ints, pooled: Ints) -> float:
    """How much likelier these coins are than fair ones to pick exactly the target's rows."""
    return float(target @ (logit - fair) + pooled @ (log_expit(-logit) - log_expit(-fair)))


def _log_binomial_peak(k: int, n: int) -> float:
    """Log of the chance that Binomial(n, k / n) equals k. `lgamma(n)` would drown it at large n."""
    remainder = _stirling_remainder(n) - _stirling_remainder(k) - _stirling_remainder(n - k)
    return remainder - math.log(2 * math.pi * k * (n - k) / n) / 2


def _stirling_remainder(n: int) -> float:
    if n < 50:
        return math.lgamma(n + 1) - n * math.log(n) + n - math.log(2 * math.pi * n) / 2
    return 1 / (12 * n) - 1 / (360 * n**3) + 1 / (1260 * n**5)
