"""A sketch of the rows that a source model learnt from, by which a later target can be recognised.

It is a Bloom filter with one hash, of the features alone, and another of the subjects. About two in
five of all other rows match too, so only a batch of rows can be shown to have been seen.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.arrays import Bools, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.models.transfer import SourceModel
from lsss_dask.seeding import row_keys

_BITS_A_HASH = 2
_CELLS_AT_A_TIME = 1 << 20
_SIGNIFICANCE, _LEAST_SHARE = 2e-3, 0.1


@dataclass(frozen=True)
class Sketch:
    bits: NDArray[np.uint8]  # packed
    chance: float  # that a hash which was not seen matches

    @classmethod
    def of(cls, hashes: NDArray[np.uint64]) -> Self:
        """Sketch the hashes that occur once. In a coarse table, new rows match the others too."""
        distinct, counts = np.unique(hashes, return_counts=True)
        bits = np.zeros(8 * (_BITS_A_HASH * len(distinct) // 8 + 1), bool)
        bits[distinct[counts == 1] % len(bits)] = True
        # Good and Turing's estimate of how often a new row equals one that was seen just once
        recurring = 2 * np.count_nonzero(counts == 2) / max(len(hashes), 1)
        return cls(np.packbits(bits), float(1 - (1 - bits.mean()) * (1 - recurring)))

    def matches(self, hashes: NDArray[np.uint64]) -> Bools:
        return np.unpackbits(self.bits).astype(bool)[hashes % (8 * len(self.bits))]

    def share_of(self, hashes: NDArray[np.uint64]) -> float:
        """Return about the share of these that were seen, or 0 if chance explains it."""
        from scipy.special import bdtrc

        hashes = np.unique(hashes)
        n_found = int(self.matches(hashes).sum())
        if not n_found or bdtrc(n_found - 1, len(hashes), self.chance) > _SIGNIFICANCE:
            return 0.0
        share = (n_found / len(hashes) - self.chance) / (1 - self.chance)
        return share if share >= _LEAST_SHARE else 0.0


@dataclass(frozen=True)
class SeenRows:
    features: Sketch
    subjects: Sketch | None

    @classmethod
    def of(cls, rows: Rows, schema: Schema) -> Self:
        has_subjects = "subject" in schema.roles and "subject" in rows.extra
        subjects = Sketch.of(np.unique(rows.extra["subject"])) if has_subjects else None
        return cls(Sketch.of(_hashes(rows.X, schema)), subjects)

    def among(self, rows: Rows, schema: Schema) -> tuple[float, Bools]:
        """Return about the share of these rows that were seen, or whose subjects were.

        Also mark the rows that may have been. The others were not.
        """
        asked = [(self.features, _hashes(rows.X, schema))]
        if self.subjects and "subject" in schema.roles and "subject" in rows.extra:
            asked.append((self.subjects, rows.extra["subject"]))
        share, marked = 0.0, np.zeros(len(rows), bool)
        for sketch, hashes in asked:
            if found := sketch.share_of(hashes):
                share, marked = max(share, found), marked | sketch.matches(hashes)
        return share, marked


@dataclass(frozen=True)
class KeptSource:
    """A source model that a later target can start from."""

    model: SourceModel
    seen: SeenRows


def _hashes(X: Matrix, schema: Schema) -> NDArray[np.uint64]:
    """Return each row's hash. A zero adds nothing to it, so dense and sparse rows agree."""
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
