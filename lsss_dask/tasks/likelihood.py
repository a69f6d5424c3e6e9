"""How labels scatter around a model's margin: one record for each kind of label.

A margin is a predicted number, the logarithm of an amount, or the log odds of one class against
the rest. Two classes share one margin. `margins` and `outputs` are always rows x outputs.
"""

from typing import Any, ClassVar, Self, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from lsss_dask.arrays import Floats, Ints

_LARGEST_LOG = 20.0  # of odds or of an amount
_PILE = 20  # rows that share the lowest or highest label, from which it is a limit
_USUAL_CEILINGS = (1.0, 100.0)  # of shares and percentages


class Classes(msgspec.Struct, frozen=True, tag=True):
    """A Bernoulli likelihood for each class against the rest."""

    is_additive: ClassVar[bool] = False  # whether a margin is in the labels' own unit
    has_dispersion: ClassVar[bool] = False  # whether the size of the noise has to be learnt
    longest_step: ClassVar[float] = 3.0  # of Newton's method on a margin

    n_classes: int
    balanced: bool = False  # decide as if all classes were equally common

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def objective(self) -> dict[str, Any]:
        """LightGBM's settings for this likelihood."""
        name = "multiclassova" if self.n_outputs > 1 else "binary"
        return {"objective": name, "num_class": self.n_outputs}

    def outputs(self, y: Any) -> Floats:
        """Whether each row is in each class."""
        if self.n_outputs == 1:
            return np.asarray(y, float)[:, None]
        return np.asarray(y[:, None] == np.arange(self.n_classes), np.float32)

    def strata(self, y: Any) -> Ints | None:
        """The kinds of row that folds should spread evenly."""
        return np.asarray(y, np.intp)

    def mean(self, margins: Floats) -> Floats:
        """The expected outputs."""
        return np.asarray(1 / (1 + np.exp(-np.clip(margins, -_LARGEST_LOG, _LARGEST_LOG))))

    def link(self, means: Floats) -> Floats:
        """The margins that give these expected outputs."""
        means = np.clip(means, 1e-6, 1 - 1e-6)
        return np.asarray(np.log(means / (1 - means)))

    def predictions(self, margins: Floats) -> Floats:
        """A probability for each class, which is never quite 0 or 1."""
        if self.n_classes == 1:
            return np.ones_like(margins)
        shares = self.mean(margins)
        if self.n_classes == 2:
            return np.hstack([1 - shares, shares])
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def unit(self, outputs: Floats) -> float:
        """The usual size of a difference in margins."""
        return 1.0

    def shift(self, margins: Floats, outputs: Floats, weights: Floats) -> Floats:
        """About the constant that fits best when added to the margins."""
        expected = np.average(self.mean(margins), 0, weights)
        # The prior has half a row of the rarer outcome: to see none of a rare class says little.
        prior_rows = 0.5 / np.maximum(np.minimum(expected, 1 - expected), 1e-6)
        found = (weights @ outputs + prior_rows * expected) / (weights.sum() + prior_rows)
        return self.link(found) - self.link(expected)

    def output_losses(self, margins: Floats, outputs: Floats) -> Floats:
        """Half the deviance of each output by itself."""
        return np.asarray(np.logaddexp(0, margins) - outputs * margins)

    def derivatives(self, margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """The slope and the curvature of `output_losses`."""
        shares = self.mean(margins)
        return shares - outputs, np.maximum(shares * (1 - shares), 1e-3)

    def losses(self, margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """Each row's loss under `predictions`, and its slope in each margin."""
        shares = self.mean(margins)
        if self.n_outputs == 1:
            return self.output_losses(margins, outputs)[:, 0], shares - outputs
        scaled = shares / shares.sum(axis=1, keepdims=True)
        return -np.log((outputs * scaled).sum(axis=1)), (scaled - outputs) * (1 - shares)

    def dispersion(self, margins: Floats, outputs: Floats, weights: Floats) -> float:
        """What the losses are divided by to give a log likelihood."""
        return 1.0

    def fitted_to(self, y: Any) -> Self:
        """Return the likelihood with the scale and the limits that these labels show."""
        return self

    def widened_for(self, y: Any) -> Self | None:
        """Return it without the limits that these labels pass; None if it cannot fit them."""
        return self


class Numbers(msgspec.Struct, frozen=True, tag=True):
    """A Gaussian likelihood. The methods are described in `Classes`."""

    is_additive: ClassVar[bool] = True
    has_dispersion: ClassVar[bool] = True
    longest_step: ClassVar[float] = np.inf
    n_classes: ClassVar[int] = 0
    n_outputs: ClassVar[int] = 1

    scale: float = 1.0  # of the labels
    lowest: float = -np.inf
    highest: float = np.inf

    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "l2"}

    def outputs(self, y: Any) -> Floats:
        return np.asarray(y, float)[:, None]

    def strata(self, y: Any) -> Ints | None:
        return None

    def mean(self, margins: Floats) -> Floats:
        return margins

    def link(self, means: Floats) -> Floats:
        return means

    def predictions(self, margins: Floats) -> Floats:
        return np.clip(margins, self.lowest, self.highest)

    def stabilised(self, labels: Floats) -> Floats:
        """The labels on a scale on which the noise is about even."""
        return labels

    def unstabilised(self, values: Floats) -> Floats:
        return values

    def unit(self, outputs: Floats) -> float:
        return float(np.std(outputs)) or self.scale

    def shift(self, margins: Floats, outputs: Floats, weights: Floats) -> Floats:
        return np.asarray(np.average(outputs - margins, 0, weights))

    def output_losses(self, margins: Floats, outputs: Floats) -> Floats:
        return np.square(margins - outputs) / 2

    def derivatives(self, margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        return margins - outputs, np.ones(outputs.shape)

    def losses(self, margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        return self.output_losses(margins, outputs)[:, 0], self.derivatives(margins, outputs)[0]

    def dispersion(self, margins: Floats, outputs: Floats, weights: Floats) -> float:
        mean_loss = np.average(self.output_losses(margins, outputs)[:, 0], weights=weights)
        return max(2 * float(mean_loss), (1e-6 * self.unit(outputs)) ** 2)

    def fitted_to(self, y: Any) -> Self:
        low, high = float(y.min()), float(y.max())
        lowest, highest = 0.0 if low >= 0 else -np.inf, np.inf
        if low >= 0:
            highest = next((top for top in _USUAL_CEILINGS if 0.9 * top < high <= top), highest)
        if low < high:
            lowest = low if np.count_nonzero(y == low) >= _PILE else lowest
            highest = high if np.count_nonzero(y == high) >= _PILE else highest
        return replace(self, scale=self._scale_of(y) or 1.0, lowest=lowest, highest=highest)

    def widened_for(self, y: Any) -> Self | None:
        low = float(y.min())
        lowest = max(each for each in (-np.inf, min(self.lowest, 0), self.lowest) if each <= low)
        highest = self.highest if y.max() <= self.highest else np.inf
        return replace(self, lowest=float(lowest), highest=highest)

    def _scale_of(self, y: Any) -> float:
        return float(np.std(y))


class Medians(Numbers, frozen=True, tag=True):
    """A Laplace likelihood, whose best margin is the median."""

    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "l1"}

    def unit(self, outputs: Floats) -> float:
        return self._scale_of(outputs) or self.scale

    def shift(self, margins: Floats, outputs: Floats, weights: Floats) -> Floats:
        return np.quantile(outputs - margins, 0.5, 0, method="inverted_cdf", weights=weights)

    def output_losses(self, margins: Floats, outputs: Floats) -> Floats:
        return np.asarray(self._corner * self._distances(margins, outputs))

    def derivatives(self, margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """The slope, and the curvature of iteratively reweighted least squares."""
        curvatures = self._corner / self._distances(margins, outputs)
        return (margins - outputs) * curvatures, curvatures

    @property
    def _corner(self) -> float:
        """How far from zero the absolute error is rounded off."""
        return self.scale / 3

    def _distances(self, margins: Floats, outputs: Floats) -> Floats:
        return np.hypot(margins - outputs, self._corner)

    def _scale_of(self, y: Any) -> float:
        return float(1.5 * np.median(abs(y - np.median(y))) or np.std(y))


class Amounts(Numbers, frozen=True, tag=True):
    """A Tweedie likelihood with a log link, for counts, prices and amounts with many zeros.

    Outputs are in units of the mean label, and their variance grows as the mean to `power`.
    """

    is_additive: ClassVar[bool] = False
    longest_step: ClassVar[float] = 1.5

    power: float = 1.5

    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "tweedie", "tweedie_variance_power": self.power}

    def outputs(self, y: Any) -> Floats:
        # LightGBM refuses labels that are all zero.
        return np.asarray(np.maximum(super().outputs(y) / self.scale, 1e-12))

    def mean(self, margins: Floats) -> Floats:
        return np.exp(np.clip(margins, -_LARGEST_LOG, _LARGEST_LOG))

    def link(self, means: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(means, 1e-9)))

    def predictions(self, margins: Floats) -> Floats:
        return super().predictions(self.scale * self.mean(margins))

    def stabilised(self, labels: Floats) -> Floats:
        return np.asarray(np.maximum(labels, 0) ** (1 - self.power / 2))

    def unstabilised(self, values: Floats) -> Floats:
        return np.asarray(np.maximum(values, 0) ** (1 / (1 - self.power / 2)))

    def unit(self, outputs: Floats) -> float:
        return float(np.clip(np.std(outputs) / np.mean(outputs), 0.2, 1))

    def shift(self, margins: Floats, outputs: Floats, weights: Floats) -> Floats:
        found, expected = weights @ outputs, weights @ self.mean(margins)
        are_zeros = found < 1e-9 * weights.sum()
        return self.link(np.where(are_zeros, 0.5 / weights.sum(), found / expected))

    def output_losses(self, margins: Floats, outputs: Floats) -> Floats:
        means, low, high = self.mean(margins), 1 - self.power, 2 - self.power
        losses = outputs**high / (low * high) - outputs * means**low / low + means**high / high
        return np.asarray(losses)

    def derivatives(self, margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        means = self.mean(margins)
        curvatures = means ** (2 - self.power)
        return curvatures * (1 - outputs / means), curvatures

    def widened_for(self, y: Any) -> Self | None:
        return super().widened_for(y) if -y[y < 0].sum() <= 0.01 * y[y > 0].sum() else None

    def _scale_of(self, y: Any) -> float:
        return float(np.mean(y))


Likelihood: TypeAlias = Classes | Numbers | Medians | Amounts
