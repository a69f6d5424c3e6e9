"""Randomness that depends on the seed and a row's global index, never on chunks or workers."""

import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lsss_dask.compiled import kernel


@lru_cache
def derive_seed(seed: int, purpose: str) -> int:
    """An independent 32-bit seed for each purpose."""
    return int(np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(1)[0])


def row_keys(start: int, stop: int, seed: int, purpose: str) -> NDArray[np.uint64]:
    """A uniform random key for each row in `range(start, stop)`; no two rows share one."""
    return _split_mix(start, stop, np.uint64(derive_seed(seed, purpose) << 32))


@kernel
def _split_mix(start: int, stop: int, offset: np.uint64) -> NDArray[np.uint64]:
    """SplitMix64, whose state is a counter, so it can start at any row."""
    keys = np.empty(max(stop - start, 0), np.uint64)
    for row in range(len(keys)):
        key = np.uint64(start + row) * np.uint64(0x9E3779B97F4A7C15) + offset
        key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        keys[row] = key ^ key >> np.uint64(31)
    return keys
