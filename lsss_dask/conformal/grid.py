"""Choosing the grid that scores are rounded to before they are counted."""

import numpy as np

from lsss_dask.arrays import Floats

USUAL_STEPS = 1000
SINGLE_PRECISION = 1.2e-7


def steps_for(target_scores: Floats) -> int:
    """About 1000 steps across [0, 1], placed so as to contain the scores' own grid, if any."""
    candidates = np.r_[USUAL_STEPS : USUAL_STEPS // 2 : -1, USUAL_STEPS + 1 : 2 * USUAL_STEPS + 1]
    for score in np.unique(target_scores).astype(np.float64):
        error = np.abs(score - np.rint(score * candidates) / candidates)
        candidates = candidates[error <= SINGLE_PRECISION]
        if len(candidates) == 0:
            return USUAL_STEPS
    return int(candidates[0])
