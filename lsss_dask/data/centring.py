"""A small range on a large offset, such as seconds since 1970, made to survive float32."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows

_FEWEST_STEPS = 1 << 12  # of float32, across the middle half of a column's values


def offsets_of(block: Block) -> dict[int, float]:
    """A typical value of each column whose differences float32 would blur."""
    X = block.load().X
    offsets = {}
    for column in np.flatnonzero(((X.astype(np.float32) != X) & ~np.isnan(X)).any(axis=0)).tolist():
        values = np.unique(X[~np.isnan(X[:, column]), column])
        low, middle, high = values[[len(values) // 4, len(values) // 2, 3 * len(values) // 4]]
        if len(values) > 1 and high - low < _FEWEST_STEPS * np.spacing(np.float32(abs(middle))):
            offsets[column] = float(middle)
    return offsets


def centred(datasets: Sequence[Dataset], offsets: Mapping[int, float]) -> list[Dataset]:
    """Aligned data sets, with the offsets subtracted from their features."""
    if not offsets:
        return list(datasets)
    return [
        replace(
            data,
            schema=replace(data.schema, offsets=offsets),
            transform=_Centring(data.transform, offsets),
        )
        for data in datasets
    ]


@dataclass(frozen=True)
class _Centring:
    before: Callable[[Rows], Rows] | None
    offsets: Mapping[int, float]

    def __call__(self, rows: Rows) -> Rows:
        rows = self.before(rows) if self.before else rows
        X = rows.X.astype(np.float64)
        X[:, list(self.offsets)] -= list(self.offsets.values())
        return replace(rows, X=X)
