"""Sums over every row that merge exactly, and the metric that follows from them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.tasks.metrics import METRICS

_RANKING = ("auc", "average_precision")
_MOST_BINS, _MOST_CELLS = 1 << 15, 1 << 20
_ROUNDING = 1e-14
_MOST_LOG_ODDS = 21.0  # beyond what any model predicts


@dataclass(frozen=True)
class Totals:
    weight: float
    mean: float  # of the labels
    squares: float  # of their distances from it
    #: By (class, no or yes, bin). For a ranking, the rows that are of the class, by its log odds.
    #: For an accuracy, the class's rows that were predicted. Otherwise just the total loss.
    sums: Floats

    @classmethod
    def of(cls, metric: str, predictions: Floats, y: Any, weights: Floats) -> Self:
        weight = float(weights.sum())
        mean = float(weights @ y) / (weight or 1)
        sums: Any
        if metric in _RANKING:
            sums = _histograms(predictions, y, weights)
        elif metric == "balanced_accuracy":
            cells = 2 * y + (predictions.argmax(axis=1) == y)
            sums = np.bincount(cells, weights, 2 * predictions.shape[1]).reshape(-1, 2, 1)
        elif metric == "r2":
            sums = np.array([weights @ np.square(y - predictions[:, 0])])
        else:  # a mean, which these weights make a sum
            sums = np.array([METRICS[metric].formula(predictions, y, weights)[0]])
        return cls(weight, mean, float(weights @ np.square(y - mean)), sums)

    def __add__(self, other: Self) -> Self:
        """Merge the moments as Chan, Golub and LeVeque do, so that a large mean costs no digits."""
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        squares = self.squares + other.squares + step**2 * self.weight * share
        return type(self)(weight, self.mean + step * share, squares, self.sums + other.sums)

    def value(self, metric: str) -> float:
        """Return the metric, or NaN if the labels do not define it."""
        if metric in _RANKING:
            ranked = [_ranking(metric, each) for each in self.sums if each.any(axis=1).all()]
            return float(np.mean(ranked)) if ranked else np.nan
        if metric == "balanced_accuracy":
            present = self.sums[self.sums.any(axis=(1, 2)), :, 0]
            return float(np.mean(present[:, 1] / present.sum(axis=1)))
        if metric == "r2":
            varies = self.squares > self.weight * (_ROUNDING * self.mean) ** 2
            return 1 - float(self.sums[0]) / self.squares if varies else np.nan
        return float(self.sums[0]) / self.weight


def _histograms(predictions: Floats, y: Ints, weights: Floats) -> Floats:
    """Return weights by (class, no or yes, bin of log odds); of two classes, only the second's."""
    classes = np.arange(predictions.shape[1])[predictions.shape[1] == 2 :]
    n_bins, probabilities = min(_MOST_BINS, _MOST_CELLS // len(classes)), predictions[:, classes]
    with np.errstate(divide="ignore"):
        places = (np.log(probabilities / (1 - probabilities)) / _MOST_LOG_ODDS + 1) * (n_bins / 2)
    cells = places.clip(0, n_bins - 1).astype(np.intp)
    cells += (2 * np.arange(len(classes)) + (y[:, None] == classes)) * n_bins
    sums = np.bincount(cells.ravel(), np.repeat(weights, len(classes)), 2 * len(classes) * n_bins)
    return np.asarray(sums, float).reshape(len(classes), 2, n_bins)


def _ranking(metric: str, histogram: Floats) -> float:
    """Score one class against the rest, with each bin as a row of that weight."""
    y, bins = np.nonzero(histogram)
    shares = histogram[y, bins] / histogram.sum()
    return METRICS[metric].formula(np.c_[-bins, bins].astype(float), y, shares)[0]
