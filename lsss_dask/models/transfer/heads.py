"""Learning the source's smooth part: a network, or a linear model if the rows are wide."""

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.features import features_of
from lsss_dask.models.transfer.learners.linear import ridge, topics_of, total_variance
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin
from lsss_dask.models.transfer.learners.network import train_network
from lsss_dask.models.transfer.source import Heads
from lsss_dask.models.transfer.training import Training, is_wide
from lsss_dask.models.trees import Trees
from lsss_dask.seeding import derive_seed

_N_TOPICS = 64
_WIDE_PENALTY = 2.0


def fit_heads(rows: Rows, training: Training, trees: Trees | None = None) -> Heads:
    """One model of all the sites, and then a step from it towards each site's own rows."""
    shared = _wide_model(rows, training) if is_wide(rows) else train_network(rows, training, trees)
    (body,), sites = shared.maps, rows.extra["site"]
    n_heads = min(sites.max() + 1, max(4_000_000 // (body.weights.size + 1), 1))
    weights, bias = np.tile(body.weights, (n_heads, 1, 1)), np.tile(shared.bias, (n_heads, 1))
    for head in range(n_heads if n_heads > 1 else 0):
        own = np.flatnonzero(np.minimum(sites, n_heads - 1) == head)
        if len(own):
            step, shift = _site_step(shared, training.at_most(rows[own], 10_000), training)
            weights[head] += step
            bias[head] += shift
    topics: Floats = np.empty((len(body.weights), 0), np.float32)
    if is_wide(rows):
        sample = body.features.transform(training.at_most(rows, 20_000).X)
        topics = topics_of(sample, _N_TOPICS, derive_seed(training.seed, "topics"))
    return Heads(body.features, weights, bias, topics)


def _wide_model(rows: Rows, training: Training) -> Margin:
    features = features_of(rows, training, least_count=5)
    values, outputs = features.transform(rows.X), _linear_outputs(rows, training)
    weights, bias = ridge(values, outputs, rows.weights, total_variance(values))
    return Margin(bias, maps=(LinearMap(features, weights),))


def _linear_outputs(rows: Rows, training: Training) -> Floats:
    """Numbers as they are, or classes as numbers whose least-squares fit is like log odds."""
    outputs = training.outputs(rows)
    return outputs if training.likelihood.is_additive else (outputs - 0.5) * 8


def _site_step(shared: Margin, rows: Rows, training: Training) -> tuple[Floats, Floats]:
    """A Newton step in the last weights and the bias, with the mean curvature."""
    (body,) = shared.maps
    values = body.features.transform(rows.X)
    margins = values @ body.weights + shared.bias
    if is_wide(rows):
        errors, penalty = _linear_outputs(rows, training) - margins, _WIDE_PENALTY
    else:
        slopes, curvatures = training.likelihood.derivatives(margins, training.outputs(rows))
        errors = -slopes / np.maximum(curvatures.mean(axis=0), 0.1)
        errors = errors.clip(
            -3 * training.likelihood.longest_step, 3 * training.likelihood.longest_step
        )
        penalty = training.tuning.head_penalty
    step, shift = ridge(values, errors, rows.weights, penalty * total_variance(values))
    trust = len(rows) / (len(rows) + 20)
    return trust * step, trust * shift
