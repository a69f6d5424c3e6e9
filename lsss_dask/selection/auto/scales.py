"""The candidates that are validated, and what each means for a sample and for whole sources."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats

#: The candidates: no source row, every row at weight 1, and three scales of the ratios.
ALONE, POOLED, FULL, MIDDLE, LOW = range(5)

_LOW_TOTAL = 0.25  # times the target's weight
_MOST_LOW_SCALE = 0.05
_OUTWEIGHED = 10  # times the target's weight, beyond which more makes little difference

_LEAST_PLAIN_RATIO = 0.75


@dataclass(frozen=True)
class Scales:
    """The candidates' scales, in trials (on part of the target and a sample) and in full."""

    low: float  # the scale of LOW, in trials
    per_row: float  # the weight in trials of each source row that a sampled one stands for
    hidden: float  # how many times more weight the sources have than trials can give them

    @classmethod
    def of(
        cls, target: float, target_used: float, sources: float, sample: float, trusted: float = 1
    ) -> Self:
        """Return the scales for the total weights of the target, its used part, sources and sample.

        Only the `trusted` share of the sources' weight will get any.
        """
        in_proportion = sources * target_used / target
        tried = min(in_proportion, max(sample, _OUTWEIGHED * target_used))
        low = min(_LOW_TOTAL * target_used / (tried * trusted), _MOST_LOW_SCALE)
        return cls(low, tried / sources, in_proportion / tried)

    def in_trials(self, candidate: int) -> float:
        return self._scale(candidate) * self.per_row

    def in_full(self, candidate: int) -> float:
        """Return the scale for whole sources. LOW and MIDDLE keep the total weight of the trial."""
        return self._scale(candidate) / (self.hidden if candidate in (LOW, MIDDLE) else 1)

    def _scale(self, candidate: int) -> float:
        return (0.0, 1.0, 1.0, float((2 * self.low) ** 0.5), self.low)[candidate]


def worth(ratios: Floats, plain: bool) -> Floats:
    """Rows' weights before any factor; or, as `plain` rows, whether they may be drawn."""
    return np.array(ratios >= _LEAST_PLAIN_RATIO if plain else ratios, float)
