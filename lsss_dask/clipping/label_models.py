"""How a site's labels may follow from the consensus: soundly, or through a fault.

The consensus is class probabilities, or one column of standardised numbers. Each model gives the
density of a label beside it, and takes one EM step towards weighted rows.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats

Labels: TypeAlias = Any  # an array of class codes, or of standardised numbers

_MOST_LOG_ODDS = 0.5  # by which a sound site may favour a class, and disfavour another
_SOUND_SLOPES, _MOST_OFFSET = (0.5, 2.0), 2.5
_LEAST_NOISE = 0.1  # or a line would fit one repeated value infinitely well
_DEGREES = 4  # of freedom of the errors, so that single wild labels are no fault


class LabelModel(Protocol):
    def predict(self, consensus: Floats) -> Floats: ...

    def log_density(self, consensus: Floats, y: Labels) -> Floats: ...

    def stepped(self, consensus: Floats, y: Labels, weights: Floats) -> Self: ...

    def cost(self, consensus: Floats, y: Labels, weights: Floats) -> float:
        """Return the log likelihood that fitting its parameters gains by chance, as in BIC."""


def starting_models(n_classes: int) -> tuple[LabelModel, ...]:
    """Return a sound model that is the consensus itself, and then faults that are unlike it."""
    if not n_classes:
        return Line(0, 1, 0.5, is_sound=True), Line(0, 0, 1.5), Line(0, -1, 0.5)
    mostly_others = (1 - 0.9 * np.eye(n_classes)) / (n_classes - 0.9)
    return ClassBalance(np.zeros(n_classes)), Confusion(mostly_others)


@dataclass(frozen=True)
class ClassBalance:
    """Sound classes: the consensus, with some classes a little more common."""

    log_odds: Floats

    def predict(self, consensus: Floats) -> Floats:
        odds = consensus * np.exp(self.log_odds)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def log_density(self, consensus: Floats, y: Labels) -> Floats:
        return np.asarray(np.log(self.predict(consensus)[np.arange(len(y)), y]))

    def stepped(self, consensus: Floats, y: Labels, weights: Floats) -> Self:
        expected = weights @ self.predict(consensus)
        observed = np.bincount(y, weights, len(expected))
        log_odds = self.log_odds + np.log((observed + 1) / (expected + 1))
        return type(self)((log_odds - log_odds.mean()).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))

    def cost(self, consensus: Floats, y: Labels, weights: Floats) -> float:
        return 0.0  # a site without a fault has it too


@dataclass(frozen=True)
class Confusion:
    """Faulty classes: swapped, shuffled, or all the same."""

    matrix: Floats  # P(label | true class), by (true class, label)

    def predict(self, consensus: Floats) -> Floats:
        return consensus @ self.matrix

    def log_density(self, consensus: Floats, y: Labels) -> Floats:
        return np.asarray(np.log((consensus * self.matrix.T[y]).sum(axis=1)))

    def stepped(self, consensus: Floats, y: Labels, weights: Floats) -> Self:
        counts = self._counts(consensus, y, weights) + 0.5 / len(self.matrix)
        return type(self)(counts / counts.sum(axis=1, keepdims=True))

    def cost(self, consensus: Floats, y: Labels, weights: Floats) -> float:
        counts = self._counts(consensus, y, weights)
        return float(np.log1p(counts).sum() - np.log1p(counts.max(axis=1)).sum()) / 2

    def _counts(self, consensus: Floats, y: Labels, weights: Floats) -> Floats:
        """Return the expected number of rows, by (true class, label)."""
        joint = consensus * self.matrix.T[y]
        shape = len(self.matrix), len(y)
        by_label = sp.csc_array((weights / joint.sum(axis=1), y, np.arange(len(y) + 1)), shape)
        return np.asarray(by_label @ joint).T


@dataclass(frozen=True)
class Line:
    """Numbers: a line in the consensus, with Student's errors.

    A sound line stays near the identity. A faulty one is free, so it covers labels that are
    mirrored, shifted, scaled, shuffled or constant.
    """

    offset: float
    slope: float
    noise: float
    is_sound: bool = False

    def predict(self, consensus: Floats) -> Floats:
        return self.offset + self.slope * consensus

    def log_density(self, consensus: Floats, y: Labels) -> Floats:
        squares = self._squared_errors(consensus, y) / self.noise**2
        return np.asarray(-(_DEGREES + 1) / 2 * np.log1p(squares / _DEGREES) - np.log(self.noise))

    def stepped(self, consensus: Floats, y: Labels, weights: Floats) -> Self:
        x, variance = consensus[:, 0], self.noise**2
        robust = (_DEGREES + 1) / (_DEGREES + self._squared_errors(consensus, y) / variance)
        robust = robust * weights + 1e-12
        mean_x, mean_y = robust @ x / robust.sum(), robust @ y / robust.sum()
        # A unit normal prior on the slope, about 1 if the line is sound and 0 if not.
        covariance = robust @ ((x - mean_x) * (y - mean_y)) + self.is_sound * variance
        slope = covariance / (robust @ np.square(x - mean_x) + variance)
        slope = np.clip(slope, *_SOUND_SLOPES) if self.is_sound else slope
        offset = mean_y - slope * mean_x
        offset = np.clip(offset, -_MOST_OFFSET, _MOST_OFFSET) if self.is_sound else offset
        line = replace(self, offset=float(offset), slope=float(slope))
        variance = (robust @ line._squared_errors(consensus, y) + variance) / (weights.sum() + 1)
        return replace(line, noise=max(float(variance) ** 0.5, _LEAST_NOISE))

    def cost(self, consensus: Floats, y: Labels, weights: Floats) -> float:
        return 1.5 * float(np.log1p(weights.sum()))

    def _squared_errors(self, consensus: Floats, y: Labels) -> Floats:
        return np.asarray(np.square(y - self.predict(consensus)[:, 0]))
