"""A bounded random sample of a stream of rows, the same however the stream is split.

Each row has a random key. The sample is the rows whose key is below a threshold, plus the
`floor` lowest keys of each stratum, so rare strata are present and each stratum's rows are a
uniform draw from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Matrix, earlier_alike, stack_rows
from lsss_dask.seeding import row_keys

_LARGEST_KEY = (1 << 64) - 1


@dataclass(frozen=True)
class Sample:
    """Sampled rows in the order of their keys, so any prefix of a stratum is random too."""

    X: Matrix
    strata: Ints
    rows: Ints  # global row numbers
    keys: NDArray[np.uint64]


@dataclass(frozen=True)
class Sampler:
    n_rows: int  # in the whole stream
    size: int  # expected rows, before rare strata are topped up
    floor: int  # rows of each stratum, where it has that many
    seed: int

    def extend(self, sample: Sample | None, X: Matrix, strata: Ints, start: int) -> Sample:
        """`sample`, updated with the rows from `start` on. Strata are small whole numbers."""
        keys = row_keys(start, start + len(strata), self.seed, "sample")
        limits = np.full(strata.max() + 1, _LARGEST_KEY, np.uint64)
        if sample is not None:
            last = earlier_alike(sample.strata) == self.floor - 1
            last &= sample.strata < len(limits)
            limits[sample.strata[last]] = np.maximum(sample.keys[last], self._threshold)
        near = np.flatnonzero(keys <= limits.take(strata))
        near = near[self._chosen(keys[near], strata[near])]
        new = Sample(X[near], strata[near], near + start, keys[near])
        return new if sample is None else self.merge([sample, new])

    def merge(self, samples: Sequence[Sample]) -> Sample:
        keys = np.concatenate([sample.keys for sample in samples])
        strata = np.concatenate([sample.strata for sample in samples])
        rows = np.concatenate([sample.rows for sample in samples])
        chosen = self._chosen(keys, strata)
        X = stack_rows([sample.X for sample in samples])
        return Sample(X[chosen], strata[chosen], rows[chosen], keys[chosen])

    @property
    def _threshold(self) -> np.uint64:
        return np.uint64(min(_LARGEST_KEY, _LARGEST_KEY * self.size // self.n_rows))

    def _chosen(self, keys: NDArray[np.uint64], strata: Ints) -> Ints:
        order = np.argsort(keys)
        return order[(keys[order] <= self._threshold) | (earlier_alike(strata[order]) < self.floor)]
