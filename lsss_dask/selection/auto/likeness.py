"""How each source as a whole stands to the target: whether it is alike, and how far to trust it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.learning.sample import SourceSample
from lsss_dask.models.transfer import Adapted, SourceModel, TargetModel
from lsss_dask.models.transfer.training import sample_indices
from lsss_dask.tasks.likelihood import Classes
from lsss_dask.tasks.metrics import METRICS

ENOUGH_ROWS = 200

# In standard errors. With enough rows a smaller lead is slight, and validation corrects a mistake.
_CLEAR_LEAD, _CLEAR_LEAD_IF_ENOUGH = 1.0, 2.0
_SLIGHT = 0.01  # of log likelihood for each row, which is about that share of an absolute error
_MOST_COMPARED = 1_000  # target rows
_FEW_DROPPED, _SLIGHT_SPREAD = 0.01, 0.15
_LEAST_TRUST, _TRUST_IN_NOISE = 0.1, 0.02
_FEWEST_ROWS_FOR_A_SLOPE = 10
_SPREADS_OF_ANOTHER_UNIT = 3
_MOST_CELLS = 1 << 21  # rows x classes


@dataclass(frozen=True)
class Leads:
    """How far the target's model beats each ranked site's own, on held-out target rows."""

    values: Floats
    errors: Floats
    slight: float  # a lead that is worth nothing in training, however sure it is
    n_rows: int

    @classmethod
    def of(cls, source: SourceModel, fitted: Adapted, target: Rows) -> Self:
        some = sample_indices(len(fitted.test_rows), _MOST_COMPARED, 0)
        rows, likelihood = target[fitted.test_rows[some]], source.likelihood
        has_classes = isinstance(likelihood, Classes)
        metric, leads = METRICS["log_loss" if has_classes else "mae"], []
        for rank in range(len(source.sites)):
            theirs = likelihood.predictions(source.margins(rows.X, np.full(len(rows), rank)))
            both = np.array([theirs, fitted.held_out[some]])
            losses = metric.measure(both, rows.y, rows.weights, rows.extra.get("subject"))
            leads.append((losses.over(0).values[1], losses.over(0).errors[1]))
        values, errors = np.transpose(leads)
        return cls(values, errors, _SLIGHT * (1 if has_classes else losses.values[1]), len(rows))

    @property
    def are_alike(self) -> Bools:
        """Whether each lead could be chance; or, if there are enough rows to tell, is slight."""
        most = _CLEAR_LEAD * self.errors
        if self.n_rows >= ENOUGH_ROWS:
            most = np.maximum(_CLEAR_LEAD_IF_ENOUGH * self.errors, self.slight)
        return np.asarray(self.values <= most)


def change_little(ratios: Floats) -> bool:
    """Whether a source's sample shows that its ratios are not worth computing for every row."""
    return bool(
        len(ratios) >= ENOUGH_ROWS
        and np.mean(ratios == 0) < _FEW_DROPPED
        and np.mean((ratios - 1) ** 2) < _SLIGHT_SPREAD**2
    )


def trust_of(sample: SourceSample, target: TargetModel | None, label_sd: float) -> Floats:
    """Return for each source, from 0 to 1, how far its labels follow the target's model.

    The ratios cannot say this, since they average about 1 even over labels that are noise.
    """
    places = (np.flatnonzero(sample.source_of == place) for place in range(len(sample.sources)))
    slopes, errors = np.transpose([_slope(sample, own, target, label_sd) for own in places])
    trust = np.clip(slopes + errors, 0, 1) + _TRUST_IN_NOISE
    trust[slopes + 2 * errors < 0] = 0
    trust /= trust.max() or 1
    return np.where(trust >= _LEAST_TRUST, trust, 0)


def _slope(
    sample: SourceSample, own: Ints, target: TargetModel | None, label_sd: float
) -> tuple[float, float]:
    """Return the slope of some rows' labels on the target's predictions, and its standard error.

    It is 1 where the labels bear the predictions out, 0 for noise, and below for the opposite.
    Numbers in another unit count as the opposite: they follow the predictions, and ruin a model.
    """
    if not target or len(own) < _FEWEST_ROWS_FOR_A_SLOPE:
        return (1.0 if len(own) else -1.0), 0.0
    likelihood = target.likelihood
    own = own[: _MOST_CELLS // likelihood.n_outputs]
    predicted = target.predict(sample.rows.X[own])[:, -likelihood.n_outputs :]
    labels, weights = sample.rows.y[own], sample.weights[own]
    if isinstance(likelihood, Classes):
        labels = likelihood.outputs(labels)
    else:
        labels, spread = labels[:, None], max(label_sd, predicted.std())
        if np.median(abs(labels - predicted)) > _SPREADS_OF_ANOTHER_UNIT * spread > 0:
            return -1.0, 0.0
    x, y = (each - np.average(each, 0, weights) for each in (predicted, labels))
    sxx = float(weights @ (x * x).sum(axis=1))
    if not sxx:
        return 0.0, 1.0
    slope = float(weights @ (x * y).sum(axis=1)) / sxx
    return slope, float(np.linalg.norm(weights * (x * (y - slope * x)).sum(axis=1))) / sxx
