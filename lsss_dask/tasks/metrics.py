"""Metrics of several models on the same rows, with standard errors from each row's influence.

A row's influence is the derivative of the metric by the logarithm of its weight (for AUC, this is
DeLong's method). Differences between models then get errors in which their shared noise cancels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints

#: (one model's predictions, labels, weights that sum to 1) -> the value, and its derivatives
Formula: TypeAlias = Callable[[Floats, Any, Floats], tuple[float, Floats]]

_LEAST_PROBABILITY = 1e-6
_BY_CHANCE = 1.25  # how much more a few clusters often vary than their rows explain


@dataclass(frozen=True)
class Measured:
    """A metric of several models on the same rows, with what its standard errors need."""

    values: Floats  # by model
    influence: Floats  # by (model, subject); a value's error is about the sum of these
    sign: int = 1  # -1 if lower values are better
    #: By (model, period or site), where those may differ by more than their rows explain.
    by_cluster: Floats | None = None

    @classmethod
    def mean(cls, folds: Sequence["Measured"]) -> Self:
        """The mean of folds that test different rows, with errors that allow for their spread."""
        values, n = np.transpose([fold.values for fold in folds]), len(folds)
        influence, mean = np.hstack([fold.influence for fold in folds]), values.mean(axis=1)
        return cls(mean, influence / n, folds[0].sign, (values - mean[:, None]) / n)

    @property
    def errors(self) -> Floats:
        errors = _standard_errors(self.influence)
        if self.by_cluster is None:
            return errors
        return np.maximum(errors, _standard_errors(self.by_cluster))

    @property
    def spread(self) -> Floats:
        """The standard deviation of one cluster's value, beyond what its rows plainly explain."""
        if self.by_cluster is None:
            return np.zeros(len(self.values))
        rows, clusters = (_standard_errors(e) ** 2 for e in (self.influence, self.by_cluster))
        excess = np.maximum(clusters - _BY_CHANCE * rows, 0)
        return np.asarray(np.sqrt(excess * self.by_cluster.shape[1]))

    def over(self, model: int) -> Self:
        """How much better each model is than this one."""

        def lead(values: Any) -> Any:
            return None if values is None else self.sign * (values - values[model])

        return type(self)(lead(self.values), lead(self.influence), 1, lead(self.by_cluster))


def _standard_errors(influence: Floats) -> Floats:
    n = influence.shape[1]
    return np.asarray(np.sqrt(np.square(influence).sum(axis=1) * n / max(n - 1, 1)))


@dataclass(frozen=True)
class Metric:
    title: str
    sign: int
    formula: Formula

    def measure(
        self,
        predictions: Floats,
        y: Any,
        weights: Floats | None = None,
        subjects: Ints | None = None,
        clusters: Ints | None = None,
    ) -> Measured:
        """Measure `predictions`, by (model, row, output). A subject's rows count as one draw."""
        weights = np.ones(len(y)) if weights is None else weights
        used = weights > 0
        shares = weights[used] / weights.sum()
        values, slopes = zip(
            *(self.formula(p[used], y[used], shares) for p in predictions), strict=True
        )
        influence = np.array(slopes) * shares
        by_cluster = None if clusters is None else _sum_by_unit(influence, clusters[used])
        influence = influence if subjects is None else _sum_by_unit(influence, subjects[used])
        return Measured(np.array(values), influence, self.sign, by_cluster)


def _sum_by_unit(influence: Floats, units: Ints) -> Floats:
    places = np.unique(units, return_inverse=True)[1]
    return np.array([np.bincount(places, each) for each in influence])


def _mean(values: Any, shares: Floats) -> tuple[float, Floats]:
    mean = float(shares @ values)
    return mean, values - mean


def _one_against_rest(
    formula: Callable[[Floats, Bools, Floats], tuple[float, Floats]],
    predictions: Floats,
    y: Ints,
    shares: Floats,
) -> tuple[float, Floats]:
    """The mean over the classes that are present; of two classes, the second is the positive."""
    present = np.unique(y)
    if len(present) < 2:
        return np.nan, np.zeros(len(y))
    value, slopes = 0.0, np.zeros(len(y))
    for code in (classes := present if predictions.shape[1] > 2 else [1]):
        own_value, own_slopes = formula(predictions[:, code], y == code, shares)
        value, slopes = value + own_value / len(classes), slopes + own_slopes / len(classes)
    return value, slopes


def _by_level(scores: Floats, positive: Bools, shares: Floats) -> tuple[Ints, Any, Any]:
    """Each row's place among the distinct scores, and the positives and negatives at each."""
    level = np.unique(scores, return_inverse=True)[1]
    return level, np.bincount(level, shares * positive), np.bincount(level, shares * ~positive)


def _auc(scores: Floats, positive: Bools, shares: Floats) -> tuple[float, Floats]:
    level, positives, negatives = _by_level(scores, positive, shares)
    beaten = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    beating = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    value = min(float(positives @ beaten / positives.sum()), 1.0)
    of_positive, of_negative = (
        (beaten - value) / positives.sum(),
        (beating - value) / negatives.sum(),
    )
    return value, np.where(positive, of_positive[level], of_negative[level])


def _average_precision(scores: Floats, positive: Bools, shares: Floats) -> tuple[float, Floats]:
    level, positives, negatives = _by_level(-scores, positive, shares)
    flagged = np.cumsum(positives + negatives)
    precision = np.cumsum(positives) / flagged
    value = float(positives @ precision / positives.sum())
    # A row also changes the precision at every threshold that flags it.
    raises, lowers = (np.cumsum((positives / flagged * p)[::-1])[::-1] for p in (1, precision))
    slopes = positive * (precision - value + raises)[level] - lowers[level]
    return value, slopes / positives.sum()


def _log_loss(predictions: Floats, y: Ints, shares: Floats) -> tuple[float, Floats]:
    own = predictions[np.arange(len(y)), y]
    return _mean(-np.log(np.maximum(own, _LEAST_PROBABILITY)), shares)


def _balanced_accuracy(predictions: Floats, y: Ints, shares: Floats) -> tuple[float, Floats]:
    right, own = predictions.argmax(axis=1) == y, np.unique(y, return_inverse=True)[1]
    sizes = np.bincount(own, shares)
    recalls = np.bincount(own, shares * right) / sizes
    return float(recalls.mean()), (right - recalls[own]) / sizes[own] / len(sizes)


def _r2(predictions: Floats, y: Floats, shares: Floats) -> tuple[float, Floats]:
    errors, deviations = np.square(y - predictions[:, 0]), np.square(y - shares @ y)
    if not (np.ptp(y) and (variance := float(shares @ deviations))):
        return np.nan, np.zeros(len(y))
    unexplained = float(shares @ errors) / variance
    return 1 - unexplained, (unexplained * deviations - errors) / variance


def _mean_absolute_error(predictions: Floats, y: Floats, shares: Floats) -> tuple[float, Floats]:
    return _mean(np.abs(y - predictions[:, 0]), shares)


METRICS = {
    "auc": Metric("AUC", 1, partial(_one_against_rest, _auc)),
    "average_precision": Metric(
        "average precision", 1, partial(_one_against_rest, _average_precision)
    ),
    "log_loss": Metric("log loss", -1, _log_loss),
    "balanced_accuracy": Metric("balanced accuracy", 1, _balanced_accuracy),
    "r2": Metric("R²", 1, _r2),
    "mae": Metric("mean absolute error", -1, _mean_absolute_error),
}
