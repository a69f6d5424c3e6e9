"""A bounded sample of the predictions, for errors, curves and breakdowns. Of small data it is all.

It is a `Rows` whose `X` holds predictions. Its extra "chance" is each row's of being drawn, and its
weights are divided by that, so a weighted mean over it is one over all the rows.
"""

from functools import partial

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.seeding import row_keys
from lsss_dask.tasks.metrics import Metric

_ROWS, _CELLS = 200_000, 4_000_000  # rare strata may double these


def drawn(start: int, strata: Ints, n_rows: int, n_outputs: int) -> tuple[Ints, Floats]:
    """Return the rows drawn from a piece of `n_rows` in all, and their chances.

    A stratum that is rare in the piece, such as a small site or class, is drawn more often.
    """
    rate, counts = min(_ROWS, _CELLS // n_outputs) / n_rows, np.bincount(strata)
    even = len(strata) / int(np.count_nonzero(counts))
    chances = (rate * np.maximum(even / counts.clip(1), 1)).clip(max=1)[strata]
    keys = row_keys(start, start + len(strata), 0, "evaluation") >> np.uint64(11)
    rows = np.flatnonzero(keys < chances * 2.0**53)
    return rows, chances[rows]


def measured(metric: Metric, sample: Rows) -> tuple[float, float]:
    """Return the sample's own value of the metric, and its standard error."""
    found = metric.measure(sample.X[None], sample.y, sample.weights, sample.extra.get("subject"))
    return float(found.values[0]), float(found.errors[0])


def error_of_whole(metric: Metric, sample: Rows) -> float:
    """Return the standard error of the metric over all rows: the sample's, less sampling's own."""
    by_row = metric.measure(sample.X[None], sample.y, sample.weights).influence[0] ** 2
    chances, n = sample.extra["chance"], len(sample)
    if_independent = by_row @ chances * n / max(n - 1, 1)
    if "subject" not in sample.extra:
        return float(if_independent**0.5)
    by_subject = measured(metric, sample)[1] ** 2 - by_row @ (1 - chances)
    return float(max(by_subject, if_independent * (chances.min() < 1)) ** 0.5)


def mean_of(values: Floats, sample: Rows) -> tuple[float, float]:
    """Return the weighted mean of a value for each row, and its standard error."""
    return measured(_MEAN, Rows(values[:, None], sample.y, sample.extra))


def median_of(values: Floats, sample: Rows) -> tuple[float, float]:
    """Return the weighted median, and its standard error by Woodruff's method."""
    quantile = partial(np.quantile, values, weights=sample.weights, method="inverted_cdf")
    median = float(quantile(0.5))
    reach = min(2 * mean_of(0.5 + np.sign(values - median) / 2, sample)[1], 0.5)
    return median, float(quantile(0.5 + reach) - quantile(0.5 - reach)) / 4


def _mean(values: Floats, _: object, shares: Floats) -> tuple[float, Floats]:
    mean = float(shares @ values[:, 0])
    return mean, values[:, 0] - mean


_MEAN = Metric("mean", 1, _mean)
