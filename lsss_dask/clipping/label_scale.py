"""The scale on which sites' numeric labels are compared. It is that of the typical site."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, rows_by_value

_SKEWED = 1.5  # skewness, from which positive labels are compared by their ratios
_UNITS_IN_LEAST = 100
_MOST_LOG_SPREAD = 0.9  # so that a hundredfold is far off, however widely labels vary
_LEAST_BOUND = 5


@dataclass(frozen=True)
class LabelScale:
    """A map from labels to standardised ones. The defaults leave labels as they are."""

    unit: float = 0.0  # if not 0, labels that are well above it are taken by their logarithm
    centre: float = 0.0
    spread: float = 1.0
    bound: float = np.inf  # once standardised; the consensus learns from no label beyond it

    @classmethod
    def of(cls, y: Floats, sites: Ints) -> Self:
        """Fit the scale by medians over the sites, so that no one site can move it."""
        by_site = [y[own] for own in rows_by_value(sites).values()]
        least = float(np.median([own.min() for own in by_site]))
        is_skewed = least > 0 and np.median(list(map(_skewness, by_site))) > _SKEWED
        plain = cls(least / _UNITS_IN_LEAST if is_skewed else 0.0)
        by_site = list(map(plain.standardised, by_site))
        centre = float(np.median([np.median(own) for own in by_site]))
        spreads = [np.sqrt(np.mean(np.square(own - centre))) for own in by_site]
        spread = float(np.median(spreads) or max(spreads) or 1)
        spread = min(spread, _MOST_LOG_SPREAD) if is_skewed else spread
        farthest = float(np.median([abs(own - centre).max() for own in by_site])) / spread
        return replace(plain, centre=centre, spread=spread, bound=max(2 * farthest, _LEAST_BOUND))

    def standardised(self, y: Floats) -> Floats:
        return ((np.arcsinh(y / self.unit) if self.unit else y) - self.centre) / self.spread

    def as_given(self, standardised: Floats) -> Floats:
        y = self.centre + self.spread * standardised
        y = np.where(abs(y) < 1e-9 * self.spread, 0, y)  # a label of 0 comes back as 0
        return np.asarray(self.unit * np.sinh(y) if self.unit else y)


def _skewness(y: Floats) -> float:
    return float(np.mean(((y - y.mean()) / (y.std() or 1)) ** 3))
