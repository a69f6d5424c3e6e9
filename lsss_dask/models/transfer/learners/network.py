"""A small neural network of the source. It errs differently from trees, and it extrapolates."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.features import Layer, features_of
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin
from lsss_dask.models.transfer.training import Training
from lsss_dask.models.trees import Trees
from lsss_dask.seeding import derive_seed

_BATCH, _RATE = 256, 0.01
_DECAY = 3000.0  # over the number of rows: a prior, which more rows outweigh
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 20, 200, 4000
_MOST_COLUMNS_WITH_STEPS = 100
_WIDTHS = 48, 128
_LARGEST_SLOPE = 10.0  # of one row's loss, so that a huge amount cannot throw the weights


def train_network(rows: Rows, training: Training, trees: Trees | None = None) -> Margin:
    """Train two hidden layers by AdamW. Each site shifts the first; the mean shift is kept.

    `trees` of the same rows show it where a column's effect changes sharply.
    """
    rng = np.random.default_rng(derive_seed(training.seed, "network"))
    likelihood, tuning = training.likelihood, training.tuning
    guide = (
        trees if tuning.network_has_steps and rows.X.shape[1] <= _MOST_COLUMNS_WITH_STEPS else None
    )
    features = features_of(rows, training, least_count=30, guide=guide)
    rows = training.at_most(rows, 30_000_000 // max(len(features.columns), 32))
    site_of, outputs = rows.extra["site"], training.outputs(rows)
    inputs, sites = features.transform(rows.X), np.eye(site_of.max() + 1, dtype=np.float32)
    level, unit = training.level(rows), training.unit(rows)
    width = int(np.clip(4 * likelihood.n_outputs, *_WIDTHS))
    sizes = [inputs.shape[1] + len(sites), width, width, likelihood.n_outputs]
    weights = [(rng.normal(size=s) / s[0] ** 0.5).astype(np.float32) for s in pairwise(sizes)]
    biases = [np.zeros(size, np.float32) for size in sizes[1:]]
    weights[0][-len(sites) :] = 0

    n_updates = int(np.clip(_EPOCHS * len(rows) / _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    decay = min(_DECAY / len(rows), 3) * (1 if training.has_many_classes else tuning.network_decay)
    optimiser = _Adam(weights + biases, [decay] * len(weights) + [0] * len(biases))
    for step in range(1, n_updates + 1):
        batch = rng.integers(len(rows), size=_BATCH)
        values = [np.hstack([inputs[batch], sites[site_of[batch]]])]
        for matrix, bias in zip(weights[:-1], biases, strict=False):
            values.append(np.maximum(values[-1] @ matrix + bias, 0))
        margins = level + unit * (values[-1] @ weights[-1] + biases[-1])
        errors = likelihood.derivatives(margins, outputs[batch])[0] / unit
        errors = errors.clip(-_LARGEST_SLOPE, _LARGEST_SLOPE)
        errors = (errors * rows.weights[batch, None] / _BATCH).astype(np.float32)
        rate = _RATE * min(step / 30, 1 - step / n_updates)
        optimiser.step(_gradients(values, weights, errors), rate)

    mean_shift = np.bincount(site_of) / len(rows) @ weights[0][-len(sites) :]
    first = Layer(weights[0][: -len(sites)], (biases[0] + mean_shift).astype(np.float32))
    body = replace(features, layers=(first, Layer(weights[1], biases[1])))
    bias = biases[-1].astype(float) * unit + level
    return Margin(bias, maps=(LinearMap(body, weights[-1].astype(float) * unit),))


def _gradients(values: list[Floats], weights: list[Floats], errors: Floats) -> list[Floats]:
    """Return the gradients of each matrix of weights, and then of each bias."""
    slopes = [errors]
    for value, matrix in zip(values[:0:-1], weights[:0:-1], strict=True):
        slopes.insert(0, slopes[0] @ matrix.T * (value > 0))
    by_weight = [value.T @ slope for value, slope in zip(values, slopes, strict=True)]
    return by_weight + [slope.sum(axis=0) for slope in slopes]


class _Adam:
    def __init__(self, parameters: list[Floats], decays: list[float]) -> None:
        self.parameters, self.decays, self.n_steps = parameters, decays, 0
        self.moments = [np.zeros((2, *each.shape), np.float32) for each in parameters]

    def step(self, gradients: list[Floats], rate: float) -> None:
        self.n_steps += 1
        for values, decay, (mean, square), gradient in zip(
            self.parameters, self.decays, self.moments, gradients, strict=True
        ):
            gradient += 1e-12  # or an idle unit's moments sink to denormal numbers, which are slow
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            size = np.sqrt(square / (1 - 0.99**self.n_steps)) + 1e-4
            values -= rate * (mean / size + decay * values)
