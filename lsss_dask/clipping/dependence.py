"""Whether a site's rows are independent witnesses, or near copies such as a sensor gives."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from lsss_dask.arrays import Floats
from lsss_dask.divergence.kernels import nearest_distances

_FEWEST_ROWS, _MOST_PROBES = 10, 256
_COPY_RADIUS = 0.5  # of the distance to the nearest row of another site


@dataclass(frozen=True)
class Dependence:
    neighbour_correlation: float = 0.0  # of a row's error with that of its nearest row
    design_effect: float = 1.0  # how many rows say only as much as one

    @classmethod
    def of(cls, errors: Floats, points: Floats, elsewhere: Floats) -> Self:
        """Measure one site's errors, by (row, output). `elsewhere` are other sites' points.

        The design effect adds up the covariances of near copies, as Conley's variance does.
        """
        if len(points) < _FEWEST_ROWS:
            return cls()
        errors, probes = errors - errors.mean(axis=0), points[:_MOST_PROBES]
        own, squares = errors[: len(probes)], cdist(probes, points, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        nearest = errors[squares.argmin(axis=1)]
        copies = squares < np.square(_COPY_RADIUS * nearest_distances(probes, elsewhere, 1))
        variance = max((np.vdot(own, own) + np.vdot(nearest, nearest)) / 2, 1e-12)
        return cls(
            float(np.vdot(own, nearest) / variance),
            1 + max(float(np.vdot(own, copies @ errors) / variance), 0),
        )

    @classmethod
    def typical(cls, sites: list[Self], sizes: list[int]) -> Self:
        """Return the sites' medians, since a fault makes its own site's errors alike too."""
        pairs = [(each.neighbour_correlation, each.design_effect) for each in sites or [cls()]]
        weights = np.array(sizes or [1])
        return cls(*np.quantile(pairs, 0.5, 0, method="inverted_cdf", weights=weights).tolist())
