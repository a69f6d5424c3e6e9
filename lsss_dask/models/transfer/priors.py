"""How far a target is expected to lie from the source, in each way that it can."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from lsss_dask.models.transfer.training import Tuning


@dataclass(frozen=True)
class Priors:
    """The prior standard deviation of each term, in the unit of margins; slopes have no unit."""

    level: float
    slope: float  # on the source's margin
    sites: float  # of the slope on each site's difference from the others
    leaves: float
    linear: float
    hidden: float  # the network's last weights
    subject: float
    noise: float  # for a likelihood that has a dispersion
    pooled: float = 0.25  # of the slope on the pooled model's difference from the first guess

    @classmethod
    def broad(cls, tuning: Tuning, unit: float) -> Self:
        """Priors for a target like no site. `unit` is 1 for log odds, or else the noise."""
        leaves, linear = tuning.leaves_sd * unit, tuning.linear_sd * unit
        return cls(1.5 * unit, 0.3, 0.3, leaves, linear, 0.2 * unit, 0.3 * unit, 0.8 * unit)

    @classmethod
    def narrow(cls, tuning: Tuning, unit: float) -> Self:
        """Priors for one more site, before the sites have shown how much they differ."""
        leaves, linear = 0.6 * tuning.leaves_sd * unit, 0.6 * tuning.linear_sd * unit
        return cls(0.4 * unit, 0.15, 0.4, leaves, linear, 0.15 * unit, 0.3 * unit, unit)

    def of(self, terms: Iterable[str]) -> list[float]:
        """Return the standard deviations of the named terms, and then that of the noise."""
        return [getattr(self, name) for name in (*terms, "noise")]
