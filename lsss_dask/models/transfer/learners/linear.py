"""Ridge regression, for wide data, very many classes and the differences between sites."""

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix, to_dense
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.gaussian_process import held_out_errors, inverse
from lsss_dask.tasks.folds import Fold

_MOST_STEPS = 50
_PENALTIES = (0.5, 0.05, 5.0)  # times the features' variance
_FREE_LEVEL = 10.0  # a constant in the kernel, large enough to leave the level unpenalised


def total_variance(features: Matrix) -> float:
    """The mean squared distance of a row from the mean row, or 1 if there is none."""
    if sp.issparse(features):
        squares = features.data @ features.data / features.shape[0]
        variance = squares - np.square(features.mean(axis=0)).sum()
        return float(variance) if variance > 1e-9 * squares else 1.0
    return float(features.var(axis=0).sum()) or 1.0


def ridge(
    features: Matrix, outputs: Floats, weights: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """Weights (features x outputs) and a bias, by conjugate gradients on all outputs at once."""
    kind = features.dtype  # a mixed product would copy the features
    row_weights = weights.astype(kind)[:, None]
    mean = (features.T @ row_weights)[:, 0] / row_weights.sum()
    level = weights @ outputs / weights.sum()
    residual = features.T @ (row_weights * (outputs - level)).astype(kind)
    unit = abs(residual).max(initial=0) or 1
    residual = residual / unit
    solution, direction = np.zeros_like(residual), residual.copy()
    size = (residual**2).sum(axis=0)
    enough = 1e-6 * size
    for _ in range(_MOST_STEPS):
        if (size <= enough).all():
            break
        image = features.T @ (row_weights * (features @ direction - mean @ direction))
        image += penalty * direction
        step = size / np.maximum((direction * image).sum(axis=0), 1e-30)
        solution += step * direction
        residual -= step * image
        before, size = size, (residual**2).sum(axis=0)
        direction = residual + size / np.maximum(before, 1e-30) * direction
    coefficients = solution.astype(float) * unit
    return coefficients, level - mean @ coefficients


def tuned_ridge(
    features: Matrix, outputs: Floats, rows: Rows, holdout: Fold | None
) -> tuple[Floats, Floats, Floats]:
    """Weights, a bias, and predictions of the holdout, or else of each row or subject left out."""
    variance = total_variance(features)
    if not holdout:
        return _kernel_ridge(features, outputs, rows, variance)
    train, test = holdout
    known, unseen = (features[train], outputs[train], rows.weights[train]), features[test]
    fits = [ridge(*known, penalty * variance) for penalty in _PENALTIES]
    trials = [unseen @ weights + bias for weights, bias in fits]
    best = _best([trial - outputs[test] for trial in trials])
    return *ridge(features, outputs, rows.weights, _PENALTIES[best] * variance), trials[best]


def _kernel_ridge(
    features: Matrix, outputs: Floats, rows: Rows, variance: float
) -> tuple[Floats, Floats, Floats]:
    level, mean = outputs.mean(axis=0), np.ravel(features.mean(axis=0, dtype=float))
    kernel = gram(features) / variance
    kernel -= kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    duals, errors = [], []
    for penalty in _PENALTIES:
        precision = inverse(kernel + _FREE_LEVEL + np.diag(penalty / rows.weights))[0]
        duals.append(precision @ (outputs - level))
        errors.append(held_out_errors(precision, duals[-1], rows.extra.get("subject")))
    best = _best(errors)
    total = duals[best].sum(axis=0)
    weights = (features.T @ duals[best] - np.outer(mean, total)) / variance
    return weights, level + _FREE_LEVEL * total - mean @ weights, outputs - errors[best]


def _best(errors: list[Floats]) -> int:
    """Return the index of the best errors: 0, unless another wins by two standard errors."""
    losses = np.square(errors).sum(axis=2)
    excess = losses - losses[0]
    return int(np.argmin(excess.mean(axis=1) + 2 * excess.std(axis=1) / losses.shape[1] ** 0.5))


def gram(features: Matrix) -> Floats:
    """Rows x rows: the products of the features, in float64, which Cholesky needs."""
    features = features.astype(float, copy=False)
    products = features @ features.T
    return to_dense(products)


def topics_of(features: Matrix, n_topics: int, seed: int) -> Floats:
    """Features x topics: the leading singular vectors, as in latent semantic analysis."""
    from sklearn.utils.extmath import randomized_svd

    n_topics = min(n_topics, *features.shape)
    if not n_topics:
        return np.empty((features.shape[1], 0), np.float32)
    vectors = randomized_svd(features, n_topics, n_iter=3, random_state=seed)[2]
    return np.ascontiguousarray(vectors.T, np.float32)
