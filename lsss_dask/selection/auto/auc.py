"""AUC of several models on the same rows, with each row's influence on it (DeLong's method)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from lsss_dask.arrays import Floats, Ints

_QUANTILES = 32  # stand in for a class's rows in the smoothed AUC, which keeps its cost linear


@dataclass(frozen=True)
class Measured:
    """An estimate for each model. The estimate's error is about the mean of its `influence`."""

    values: Floats  # by model
    influence: Floats  # by (model, row)

    @property
    def errors(self) -> Floats:
        errors: Floats = self.influence.std(axis=1) / math.sqrt(self.influence.shape[1])
        return errors

    def over(self, model: int) -> Self:
        """Each model's lead over this one. Noise that the two share cancels."""
        return type(self)(self.values - self.values[model], self.influence - self.influence[model])


def auc(beliefs: Floats, codes: Ints) -> Measured:
    """The mean one-against-rest AUC of `beliefs`, by (model, row, class), over classes present."""
    return _one_against_rest(beliefs, codes, _share_below)


def smoothed_auc(beliefs: Floats, codes: Ints) -> Measured:
    """AUC with a sigmoid for its step, so that near misses count. Fewer rows get more smoothing."""
    width = min(1.0, 4 / math.sqrt(informative_rows(codes)))
    spread = beliefs.std(axis=1, keepdims=True)
    scaled = beliefs / np.where(spread > 0, spread * width, 1)
    return _one_against_rest(scaled, codes, _smoothed_share_below)


def informative_rows(codes: Ints) -> int:
    """The rows outside the largest class, which are what limits an AUC's precision."""
    return len(codes) - int(np.bincount(codes).max())


def least_error(codes: Ints) -> float:
    """Half of one row's effect on an AUC. DeLong's error is 0 when no row happens to be wrong."""
    return 0.5 / informative_rows(codes)


def _one_against_rest(
    beliefs: Floats, codes: Ints, share_below: Callable[[Floats, Floats], Floats]
) -> Measured:
    classes = np.unique(codes) if beliefs.shape[2] > 2 else np.array([1])
    values, influence = np.zeros(len(beliefs)), np.zeros(beliefs.shape[:2])
    for code in classes:
        own = codes == code
        inside, outside = beliefs[:, own, code], beliefs[:, ~own, code]
        wins, losses = share_below(inside, outside), share_below(outside, inside)
        values += wins.mean(axis=1)
        influence[:, own] += (wins - wins.mean(axis=1, keepdims=True)) / own.mean()
        influence[:, ~own] -= (losses - losses.mean(axis=1, keepdims=True)) / (1 - own.mean())
    return Measured(values / len(classes), influence / len(classes))


def _share_below(values: Floats, others: Floats) -> Floats:
    """For each model, the share of its `others` below each of its `values`; ties count half."""
    counts = [
        np.searchsorted(ordered, own, "left") + np.searchsorted(ordered, own, "right")
        for own, ordered in zip(values, np.sort(others), strict=True)
    ]
    shares: Floats = np.array(counts) / (2 * others.shape[1])
    return shares


def _smoothed_share_below(values: Floats, others: Floats) -> Floats:
    if others.shape[1] > _QUANTILES:
        middles = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        others = np.quantile(others, middles, axis=1, method="hazen").T
    shares: Floats = expit(values[:, :, None] - others[:, None, :]).mean(axis=2)
    return shares
