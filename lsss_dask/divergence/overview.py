"""A few thousand references laid flat, for pictures."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.divergence.references import References
from lsss_dask.divergence.space import Sphere

_MOST_POINTS = 3000


@dataclass(frozen=True)
class Overview:
    """Points in two dimensions: equally many of each large source, in its classes' shares."""

    points: Floats  # (points, 2)
    sources: Ints
    classes: Ints
    removed: Bools

    @classmethod
    def of(cls, references: References, removed: Bools) -> Self:
        class_shares = references.sizes / references.sizes.sum(axis=1, keepdims=True)
        turn = references.ranks / class_shares.ravel()[references.strata]
        shown = np.sort(np.argsort(turn, kind="stable")[:_MOST_POINTS])
        points = _flattened(Sphere.unrolled(references.points[shown].astype(float)), removed[shown])
        return cls(points, references.sources[shown], references.classes[shown], removed[shown])


def _flattened(points: Floats, removed: Bools) -> Floats:
    """Project onto two principal axes, giving removed and kept points equal total weight."""
    if points.shape[1] > 2:
        weights = 1 / np.bincount(removed)[removed.astype(int)]
        centred = points - points[~removed].mean(axis=0)
        axes = np.linalg.eigh((centred.T * weights) @ centred)[1][:, :-3:-1]
        points = centred @ (axes * np.sign(axes.sum(axis=0)))
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1]))).astype(np.float32)
