"""A linear model of the columns' ranks. Of all that sites teach, such trends carry over best."""

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.features import Features, features_of
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin
from lsss_dask.models.transfer.training import Training

_N_STEPS = 6  # between a column's quantiles; together they rise about as its rank does
_MOST_ROWS = 20_000
_PENALTY = 10.0  # on the squares of the slopes
_N_ITERATIONS = 6
# The share of a site's means that is taken out, as in a model with random effects. With all of
# them out, a class that only some sites have could not be told by the columns.
_WITHIN_SITES = 0.6


def fit_trend(rows: Rows, training: Training) -> Margin:
    """A slope for each column and a level for each category, which all sites share."""
    rows = training.at_most(rows, _MOST_ROWS)
    features = features_of(rows, training, least_count=20, n_steps=_N_STEPS)
    to_ranks = _to_ranks(features)
    ranks, outputs = features.transform(rows.X) @ to_ranks, training.outputs(rows)
    mean = np.average(ranks, 0, rows.weights)
    ranks, levels = ranks - mean, np.tile(training.level(rows), (len(rows), 1))
    for site in np.unique(rows.extra["site"]):
        own = np.flatnonzero(rows.extra["site"] == site)
        ranks[own] -= _WITHIN_SITES * np.average(ranks[own], 0, rows.weights[own])
        levels[own] += _WITHIN_SITES * (training.level(rows[own]) - levels[own])

    # Newton's method with each output's mean curvature, so that one decomposition serves all.
    weighted = rows.weights[:, None] * ranks
    spreads, axes = np.linalg.eigh(weighted.T @ ranks)
    slopes = np.zeros((ranks.shape[1], outputs.shape[1]))
    for _ in range(_N_ITERATIONS):
        errors, curvatures = training.likelihood.derivatives(levels + ranks @ slopes, outputs)
        curvature = np.average(curvatures, 0, rows.weights)
        gradient = axes.T @ (weighted.T @ errors + _PENALTY * slopes)
        slopes -= axes @ (gradient / (np.outer(spreads, curvature) + _PENALTY))
        levels -= np.average(errors, 0, rows.weights) / curvature
    bias = np.average(levels, 0, rows.weights) - mean @ slopes
    return Margin(bias, maps=(LinearMap(features, to_ranks @ slopes),))


def _to_ranks(features: Features) -> Floats:
    """Features x ranks: a number's features are averaged, and each category stands alone."""
    n_numbers = len(features.centre)
    owners = np.r_[features.columns[:n_numbers], -1 - np.arange(len(features.codes))]
    is_of = owners[:, None] == np.unique(owners)
    return np.asarray(is_of / is_of.sum(axis=0))
