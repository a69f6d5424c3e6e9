"""The sampled rows that stand for the sources. A stratum is one class of one source."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lsss_dask.arrays import Floats, Ints, earlier_alike, rows_by_value


@dataclass(frozen=True)
class References:
    """Points in random order, so that the first few of any stratum are a fair sample of it."""

    points: Floats
    strata: Ints  # source * n_classes + class
    sizes: Ints  # the rows in the data, sampled or not, by (source, class)

    @property
    def n_classes(self) -> int:
        return int(self.sizes.shape[1])

    @cached_property
    def sources(self) -> Ints:
        return self.strata // self.n_classes

    @cached_property
    def classes(self) -> Ints:
        return self.strata % self.n_classes

    @cached_property
    def members(self) -> dict[int, Ints]:
        return rows_by_value(self.strata)

    @cached_property
    def ranks(self) -> Ints:
        return earlier_alike(self.strata)

    @cached_property
    def weights(self) -> Floats:
        """How many rows each point stands for."""
        return self.sizes.ravel()[self.strata] / np.bincount(self.strata)[self.strata]

    def uniform(self, rows: Ints) -> Ints:
        """Return a uniform sample from `rows`, which are all the points of some strata, in order.

        It ends where the first of those strata stopped keeping rows.
        """
        sampled = np.unique(self.strata[rows[self.weights[rows] > 1]]).tolist()
        end = min((self.members[stratum][-1] for stratum in sampled), default=len(self.strata))
        return rows[rows <= end]
