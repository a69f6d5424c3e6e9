"""The fitted model of the target, and what can be asked of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.models.transfer.intervals import Intervals
from lsss_dask.models.transfer.learners.forest import Forest
from lsss_dask.models.transfer.learners.margin import Margin, weighted_sum
from lsss_dask.models.transfer.learners.stacking import stack
from lsss_dask.tasks.likelihood import Classes, Likelihood, Numbers

_SLOPE_SD = 0.15  # of a correction to probabilities that were calibrated on other folds


@dataclass(frozen=True)
class TargetModel:
    likelihood: Likelihood
    margin: Margin  # and after its outputs, the source's margins if a forest is guided by them
    forests: tuple[tuple[float, Forest], ...]  # with their weights
    average: Floats  # the mean prediction: each class's share, or about the mean label
    dispersion: float  # of held-out rows
    intervals: Intervals | None = None

    def margins(self, X: Matrix) -> Floats:
        """Return the blend's margins, rows x outputs."""
        both, n_outputs = self.margin(X), self.likelihood.n_outputs
        margins, guide = both[:, :n_outputs], both[:, n_outputs:]
        for weight, forest in self.forests:
            margins = margins + weight * forest(X, guide)
        return margins

    def predict(self, X: Matrix) -> Floats:
        """Rows x classes of probabilities, or rows x 1 of numbers."""
        return self.likelihood.predictions(self.margins(X))

    def decide(self, predictions: Floats) -> Ints:
        """The likeliest classes; for balanced accuracy, those most above their usual share."""
        is_balanced = isinstance(self.likelihood, Classes) and self.likelihood.balanced
        return np.asarray(
            (predictions / self.average if is_balanced else predictions).argmax(axis=1)
        )

    def interval(self, X: Matrix, level: float = 0.9, predictions: Floats | None = None) -> Floats:
        """Rows x 2: bounds that hold about `level` of the target's new labels."""
        self.require_level(level)
        assert self.intervals
        assert isinstance(self.likelihood, Numbers)
        predictions = self.predict(X) if predictions is None else predictions
        return self.intervals.bounds(self.likelihood, X, predictions, level)

    def require_level(self, level: float) -> None:
        """Raise InputError unless the model has intervals of this level."""
        if not self.intervals:
            raise InputError("intervals are for regression; for classes, use the probabilities")
        self.intervals.score_at(level)

    def calibrated(self, rows: Rows, predictions: Floats, to_shares: bool = False) -> Self:
        """Return a copy whose intervals or probabilities are calibrated on these held-out rows.

        Mean probabilities stay as they were, since earlier rows are no guide to later ones' level,
        unless they are set `to_shares` of the rows' classes.
        """
        likelihood = self.likelihood
        weights = rows.weights_or_ones()
        rows = rows.assign(weight=weights / weights.mean())
        if isinstance(likelihood, Numbers):
            before = self.intervals or Intervals.even(likelihood, predictions)
            return replace(self, intervals=before.fitted(likelihood, rows, predictions))
        margins = likelihood.link(predictions[:, -likelihood.n_outputs :])
        level = np.average(margins, 0, rows.weights)
        slope = float(stack([margins], rows, likelihood, [1], [_SLOPE_SD], level)[0][0])
        shift = (1 - slope) * level
        wanted = likelihood.outputs(rows.y) if to_shares else likelihood.mean(margins)
        shift += likelihood.shift(slope * margins + shift, wanted, rows.weights)
        guides = np.zeros(len(self.margin.bias) - len(level))
        slopes = np.r_[np.full(len(level), slope), guides + 1]
        margin = weighted_sum([(slopes, self.margin), (1, Margin(np.r_[shift, guides]))])
        forests = tuple((slope * weight, forest) for weight, forest in self.forests)
        return replace(self, margin=margin, forests=forests)
