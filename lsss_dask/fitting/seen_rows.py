"""A sketch of the rows that a source model learnt from, by which a later target can be recognised.

It is a Bloom filter with one hash, of the features alone. About two in five of all other rows
match it too, so only a batch of rows can be shown to have been seen.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.arrays import Bools, Matrix
from lsss_dask.data.schema import Schema
from lsss_dask.models.transfer import SourceModel
from lsss_dask.seeding import row_keys

_BITS_A_ROW = 2
_CELLS_AT_A_TIME = 1 << 20
_SIGNIFICANCE, _LEAST_SHARE = 2e-3, 0.1


@dataclass(frozen=True)
class SeenRows:
    bits: NDArray[np.uint8]  # packed
    chance: float  # that a row which was not seen matches

    @classmethod
    def of(cls, X: Matrix, schema: Schema) -> Self:
        """Rows that recur are left out: in a coarse table, new rows will be like them too."""
        hashes, counts = np.unique(_hashes(X, schema), return_counts=True)
        bits = np.zeros(8 * (_BITS_A_ROW * len(hashes) // 8 + 1), bool)
        bits[hashes[counts == 1] % len(bits)] = True
        # Good and Turing's estimate of how often a new row equals one that was seen just once
        recurring = 2 * np.count_nonzero(counts == 2) / max(X.shape[0], 1)
        return cls(np.packbits(bits), float(1 - (1 - bits.mean()) * (1 - recurring)))

    def matches(self, X: Matrix, schema: Schema) -> Bools:
        """Mark the rows that may have been seen. The others were not."""
        return self._has(_hashes(X, schema))

    def _has(self, hashes: NDArray[np.uint64]) -> Bools:
        return np.unpackbits(self.bits).astype(bool)[hashes % (8 * len(self.bits))]

    def share_of(self, X: Matrix, schema: Schema) -> float:
        """Return about the share of these rows that were seen, or 0 if chance explains it."""
        from scipy.special import bdtrc

        hashes = np.unique(_hashes(X, schema))
        n_found = int(self._has(hashes).sum())
        if not n_found or bdtrc(n_found - 1, len(hashes), self.chance) > _SIGNIFICANCE:
            return 0.0
        share = (n_found / len(hashes) - self.chance) / (1 - self.chance)
        return share if share >= _LEAST_SHARE else 0.0


@dataclass(frozen=True)
class KeptSource:
    """A source model that a later target can start from."""

    model: SourceModel
    seen: SeenRows


def _hashes(X: Matrix, schema: Schema) -> NDArray[np.uint64]:
    """A zero adds nothing to a row's hash, so dense and sparse rows agree."""
    factors = row_keys(0, X.shape[1], 0, "columns") | np.uint64(1)
    factors[list(schema.learnt)] = 0  # cross-fitted, so unlike a new row's
    if sp.issparse(X):
        sums = sp.csr_matrix((_bits(X.data), X.indices, X.indptr), X.shape) @ factors
    else:
        parts = np.array_split(X, X.size // _CELLS_AT_A_TIME + 1)
        sums = np.concatenate([_bits(part) @ factors for part in parts])
    return np.asarray(sums >> np.uint64(24))


def _bits(values: Matrix) -> NDArray[np.uint64]:
    single = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float32)  # -0 is 0
    return single.view(np.uint32).astype(np.uint64)
