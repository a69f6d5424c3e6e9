"""Of the rows that stand out, those whose labels contradict what the other rows teach.

A linear model learns from the rows that do not stand out. A row contradicts it if the model is
wrong about that row and, on the whole, about its neighbours in its own source, or if it is a
badly predicted neighbour of such a row. One mislabelled row does not qualify, and neither does a
region that only one source has but the model gets right.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.data.rows import Rows
from lsss_dask.divergence.references import References, rows_by_value
from lsss_dask.divergence.space import Sphere
from lsss_dask.models.learner import Learner
from lsss_dask.tasks.task import Task

_MOST_ROWS = 8_000  # to train on
_NEIGHBOURS, _MOST_TIED = 10, 200
_WRONG_BELIEF = 0.3  # by which the likeliest other class leads the label
_WRONG_AMOUNT = 1.0  # in standard deviations of the label
_DISTANCES_AT_A_TIME = 1 << 20


def contradicting(sample: ScoredSample, seen: Bools, standing_out: Bools) -> Bools:
    """Judged from the `seen` references alone."""
    task, references, rows = sample.task, sample.references, for_linear_model(sample)
    found, usable = np.zeros(len(rows), bool), seen & (rows.weights > 0)
    common = usable & ~standing_out
    if task is None or not (usable & standing_out).any() or len(np.unique(rows.y[common])) < 2:
        return found
    errors = _errors(
        task, linear_learner(task).train(rows[thinned(common, _MOST_ROWS)]).predict(rows), rows.y
    )
    for own in rows_by_value(references.sources).values():
        if not len(own := own[usable[own]]):
            continue
        if not task.n_classes:  # a source whose labels are all higher contradicts nothing
            errors[own] -= np.median(errors[own])
        least = _WRONG_BELIEF if task.n_classes else _WRONG_AMOUNT * rows.y[common].std()
        for sign in (1,) if task.n_classes else (1, -1):
            wrong = sign * errors[own] / least
            suspects = np.flatnonzero(standing_out[own] & (wrong > 0))
            near = _neighbours(references.points[own], suspects)
            found[own[_clusters(near, suspects, wrong, rows.weights[own])]] = True
    return found


def _clusters(near: Matrix, suspects: Ints, wrong: Floats, weights: Floats) -> Ints:
    """The suspects whose neighbours are wrong by over 1 on average, and the clusters' edges."""
    inside = near @ (wrong * weights) > near @ weights
    links = near[:, suspects]
    links = links + links.T
    while (edge := ~inside & (wrong[suspects] > 1) & (links @ inside > 0)).any():
        inside |= edge
    return np.compress(inside, suspects)


def for_linear_model(sample: ScoredSample) -> Rows:
    """The references in their space, weighted so that each source's classes have their shares."""
    rows, weights = sample.rows, _within_source(sample.references)
    if rows.weights is not None:
        weights = weights * rows.weights / rows.weights.mean()
    X = Sphere.unrolled(sample.references.points.astype(np.float64))
    return replace(rows, X=X).assign(weight=weights)


def thinned(wanted: Bools, most: int) -> Bools:
    """At most so many of the wanted references, with every stratum's share as it was."""
    step = max(-(-int(wanted.sum()) // most), 1)
    some: Bools = wanted & (np.cumsum(wanted) % step == 0)
    return some


def linear_learner(task: Task) -> Learner:
    """With the metric that makes it give probabilities."""
    return Learner("linear model", replace(task, metric_name="log_loss").linear(), task)


def _within_source(references: References) -> Floats:
    sources, weights = references.sources, references.weights
    scaled: Floats = weights * (np.bincount(sources) / np.bincount(sources, weights))[sources]
    return scaled


def _errors(task: Task, predictions: Floats, y: Floats) -> Floats:
    """The residual; for classes, the belief in the likeliest other one less that in the label."""
    if not task.n_classes:
        return np.asarray(y - predictions[:, 0])
    is_label = np.arange(task.n_classes) == y[:, None]
    return np.asarray(np.where(is_label, 0, predictions).max(axis=1) - predictions[is_label])


def _neighbours(points: Floats, wanted: Ints) -> Matrix:
    """A sparse row for each wanted point, with 1 at its nearest points, itself among them."""
    k, parts = min(_NEIGHBOURS, len(points)), [sp.csr_matrix((0, len(points)))]
    step = max(_DISTANCES_AT_A_TIME // len(points), 1)
    for first in range(0, len(wanted), step):
        squares = cdist(points[wanted[first : first + step]], points, "sqeuclidean")
        # Ties count too, so that a row with many copies is not judged by a chance few.
        near = squares <= np.partition(squares, k - 1)[:, [k - 1]]
        parts.append(sp.csr_matrix(near & (near.cumsum(axis=1) <= _MOST_TIED), dtype=float))
    return sp.vstack(parts, "csr")
