"""What follows from flagging the rows whose probability reaches a threshold."""

from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Floats, Ints

_SHARES_FLAGGED = (0.01, 0.05, 0.1, 0.25, 0.5)
_FEWEST_FLAGGED = 10  # rows; the precision of fewer says little


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    flagged: float  # the share of all rows
    precision: float  # the share of the flagged rows that are positive
    recall: float  # the share of the positive rows that are flagged


def operating_points(
    probabilities: Floats, y: Ints, weights: Floats | None = None
) -> tuple[OperatingPoint, ...]:
    """Return a few round thresholds, highest first, for held-out probabilities of class 1.

    They are 0.5, and those that flag about 1% to 50% of the rows or as many as are positive.
    """
    weights = np.ones(len(y)) if weights is None else weights
    total, positive = weights.sum(), weights @ (y == 1)
    if not 0 < positive < total:
        return ()
    above = 1 - np.array([*_SHARES_FLAGGED, positive / total])
    cuts = np.quantile(probabilities, above, weights=weights, method="inverted_cdf")
    points: dict[int, OperatingPoint] = {}  # of thresholds that flag the same rows, one is enough
    for threshold in (0.5, *map(_rounded, cuts)):
        flagged = (probabilities >= threshold) & (weights > 0)
        if (n_flagged := int(flagged.sum())) >= _FEWEST_FLAGGED:
            size, hits = weights @ flagged, weights @ (flagged & (y == 1))
            shares = map(float, (size / total, hits / size, hits / positive))
            points.setdefault(n_flagged, OperatingPoint(threshold, *shares))
    return tuple(points[n_flagged] for n_flagged in sorted(points))


def _rounded(probability: float) -> float:
    """Round to two digits of the distance from 0 or from 1, whichever is nearer."""
    if probability > 0.9:
        return round(1 - float(f"{1 - probability:.2g}"), 12)
    return float(f"{probability:.2g}")
