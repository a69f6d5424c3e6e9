"""Randomness that depends on the seed and a row's global index, never on chunks or workers."""

import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@lru_cache
def derive_seed(seed: int, purpose: str) -> int:
    """An independent 32-bit seed for each purpose."""
    return int(np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(1)[0])


def row_keys(start: int, stop: int, seed: int, purpose: str) -> NDArray[np.uint64]:
    """A uniform random key for each row in `range(start, stop)`; no two rows share one.

    This is SplitMix64, whose state is a counter, so it can start at any row.
    """
    keys = np.arange(start, stop, dtype=np.uint64)
    keys *= np.uint64(0x9E3779B97F4A7C15)
    keys += np.uint64(derive_seed(seed, purpose) << 32)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(multiplier)
    keys ^= keys >> np.uint64(31)
    return keys
