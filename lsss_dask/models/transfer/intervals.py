"""Conformal intervals whose width follows the row, on each side of the prediction by itself."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.models.transfer.learners.margin import Margin
from lsss_dask.tasks.likelihood import Numbers

_SIDES = np.array([-1.0, 1.0])
_TAIL = 0.06  # the share of labels that each side's width is fitted to leave outside
_SMOOTHING = 0.15  # of the pinball loss, in logarithms of errors
_DENSITY = 0.19  # of the logarithm of a Gaussian error, at that quantile
_PRIOR_SDS = np.array([0.15, 0.1, 0.25])  # of the three coefficients, around those known before
_REACH = 2.5  # standard deviations of the prediction, beyond which the width stays as it is
_MOST_SCORES = 1999
_FEWEST_ROWS = 9  # that can support a level of 0.9


@dataclass(frozen=True)
class Intervals:
    """Calibrated intervals: each side's log width is linear in the prediction and the noise.

    Widths are on the likelihood's stabilised scale. A level multiplies both by one of `scores`.
    """

    scores: Floats  # held-out errors over their widths, smallest first
    coefficients: Floats  # (1, prediction, noise) x (lower, upper)
    centre: float = 0.0  # of the predictions
    spread: float = 1.0
    noise: Margin | None = None  # the logarithm of the size of the source's errors
    gap: float = 0.0  # above the lowest label, in which there are hardly any others

    @classmethod
    def even(cls, likelihood: Numbers, predictions: Floats, noise: Margin | None = None) -> Self:
        """Intervals of one width and with no scores, for `fitted` to start from."""
        values = likelihood.stabilised(predictions)
        centre, spread = float(values.mean()), float(values.std()) or 1.0
        return cls(np.empty(0), np.zeros((3, 2)), centre, spread, noise)

    def bounds(self, likelihood: Numbers, X: Matrix, predictions: Floats, level: float) -> Floats:
        """Return rows x 2: the lower and upper bounds at this level."""
        values = likelihood.stabilised(predictions)
        widths = self.score_at(level) * np.exp(self._log_widths(self._features(X, values)))
        bounds = likelihood.unstabilised(values + _SIDES * widths)
        bounds[bounds[:, 0] < likelihood.lowest + self.gap, 0] = likelihood.lowest
        return np.clip(bounds, likelihood.lowest, likelihood.highest)

    def score_at(self, level: float) -> float:
        """The conformal quantile of the scores. Raises InputError if they are too few for it."""
        if not 0 < level < 1:
            raise InputError(f"an interval's level must be between 0 and 1, as 0.9 is; got {level}")
        n = len(self.scores)
        rank = max(math.ceil(round(level * (n + 1), 9)), 1)
        if rank > n:
            raise InputError(
                f"{n:,} held-out rows support an interval of level "
                f"{100 * n // (n + 1) / 100} at most; got {level}"
            )
        return float(self.scores[rank - 1])

    def fitted(self, likelihood: Numbers, rows: Rows, predictions: Floats) -> Self:
        """Return a copy with its shape and scores fitted to these held-out rows.

        Too few rows leave the shape as it was.
        """
        features, errors = self._errors(likelihood, rows, predictions)
        before = self._log_widths(features)
        if len(rows) < _FEWEST_ROWS:
            own = np.exp((errors - before).max(axis=1))
            if not len(self.scores):
                return replace(self, scores=np.sort(own))
            return replace(self, scores=self.scores * max(own.mean() / self.scores.mean(), 1))
        size = np.quantile((errors - before).max(axis=1), 1 - 2 * _TAIL)
        steps, held_out = zip(
            *(_tail_regression(features, side) for side in (errors - before - size).T), strict=True
        )
        coefficients = self.coefficients + np.column_stack(steps)
        coefficients[0] += size
        scores = _thinned(np.exp(np.max(held_out, axis=0)), rows.weights)
        scores, gap = (
            _with_tail_of(scores, self.scores / np.exp(size)),
            _gap(rows.y, likelihood.lowest),
        )
        return replace(self, scores=scores, coefficients=coefficients, gap=gap)

    def rescored(self, likelihood: Numbers, rows: Rows, predictions: Floats) -> Self:
        """Return a copy with the same shape, and the scores of these held-out rows."""
        features, errors = self._errors(likelihood, rows, predictions)
        scores = np.exp((errors - self._log_widths(features)).max(axis=1))
        return replace(self, scores=_thinned(scores, rows.weights))

    def _errors(
        self, likelihood: Numbers, rows: Rows, predictions: Floats
    ) -> tuple[Floats, Floats]:
        """The features, and the logarithm of each error on its own side."""
        values = likelihood.stabilised(predictions)
        errors = _SIDES * (likelihood.stabilised(np.asarray(rows.y, float)[:, None]) - values)
        least = 1e-6 * abs(errors).mean() or 1e-300
        return self._features(rows.X, values), np.log(np.maximum(errors, least))

    def _features(self, X: Matrix, values: Floats) -> Floats:
        standardised = np.clip((values - self.centre) / self.spread, -_REACH, _REACH)
        noise = self.noise(X) if self.noise else np.zeros_like(values)
        return np.hstack([np.ones_like(values), standardised, noise])

    def _log_widths(self, features: Floats) -> Floats:
        # BLAS may round a row differently in another batch.
        return np.asarray((features[:, :, None] * self.coefficients).sum(axis=1))


def _tail_regression(features: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Coefficients for the upper quantile of `values`, and the leave-one-out residuals."""
    from scipy.optimize import minimize
    from scipy.special import expit

    information = _DENSITY / (_TAIL * (1 - _TAIL))  # makes the pinball loss a log likelihood

    def slopes(residuals: Floats) -> Floats:
        return np.asarray(information * (_TAIL - expit(residuals / _SMOOTHING)))

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        residuals = values - features @ coefficients
        losses = _SMOOTHING * np.logaddexp(0, residuals / _SMOOTHING) - _TAIL * residuals
        pull = coefficients / _PRIOR_SDS**2
        loss = information * losses.sum() + pull @ coefficients / 2
        return loss, features.T @ slopes(residuals) + pull

    found = minimize(objective, np.zeros(len(_PRIOR_SDS)), jac=True, method="L-BFGS-B").x
    residuals = values - features @ found
    curvature = information * _DENSITY * features.T @ features + np.diag(_PRIOR_SDS**-2)
    leverages = (features @ np.linalg.inv(curvature) * features).sum(axis=1)
    return found, residuals - leverages * slopes(residuals)


def _thinned(scores: Floats, weights: Floats | None) -> Floats:
    """Evenly spaced quantiles of the scores: each of them, if they are few and weigh the same."""
    n = min(len(scores), _MOST_SCORES)
    shares = (np.arange(n) + 0.5) / n
    return np.asarray(np.quantile(scores, shares, method="inverted_cdf", weights=weights))


def _with_tail_of(scores: Floats, others: Floats) -> Floats:
    """Return the scores stretched to as many as `others`, if those are more.

    Past the largest, they rise as those do, and are at least as large.
    """
    n, m = len(scores), len(others)
    if m <= n:
        return scores
    ranks = np.ceil(np.arange(1, m + 1) * (n + 1) / (m + 1)).astype(int)
    own = ranks[ranks <= n]
    factor = max(scores[-1] / others[len(own) - 1], 1)
    return np.asarray(np.r_[scores[own - 1], factor * others[len(own) :]])


def _gap(y: Floats, lowest: float) -> float:
    """The distance from a lowest label that many rows have, such as zero, to the rest."""
    above = y[y > lowest]
    if not len(above) or len(above) > (1 - _TAIL) * len(y):
        return 0.0
    return float(f"{np.quantile(above, _TAIL) - lowest:.2g}")
