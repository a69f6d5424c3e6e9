"""Which candidate to take, and what to expect of it."""

import numpy as np

from lsss_dask.selection.auto.scales import ALONE, MIDDLE, POOLED
from lsss_dask.selection.outcome import Estimate, Estimates
from lsss_dask.tasks.metrics import Measured


def choose(measured: Measured) -> int:
    """The middle scale, unless another candidate is clearly better."""
    leads = measured.over(MIDDLE)
    best = int(np.argmax(leads.values - leads.errors / 2))
    best = best if leads.values[best] > 0 else MIDDLE
    return best if measured.over(ALONE).values[best] >= 0 else ALONE


def estimates_of(measured: Measured, chosen: int, metric: str, trained_share: float) -> Estimates:
    gains = measured.over(ALONE)
    columns = np.transpose([measured.values, measured.errors, gains.values, gains.errors])
    return Estimates(*(Estimate(metric, *columns[i].tolist()) for i in (ALONE, POOLED, chosen)))
