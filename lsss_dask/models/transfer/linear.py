"""Ridge regression, for wide data, very many classes and the differences between sites."""

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix

_MOST_STEPS = 50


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
    remainder = features.T @ (row_weights * (outputs - level)).astype(kind)
    unit = abs(remainder).max(initial=0) or 1
    remainder = remainder / unit
    solution, direction = np.zeros_like(remainder), remainder.copy()
    size = (remainder**2).sum(axis=0)
    enough = 1e-6 * size
    for _ in range(_MOST_STEPS):
        if (size <= enough).all():
            break
        image = features.T @ (row_weights * (features @ direction - mean @ direction))
        image += penalty * direction
        step = size / np.maximum((direction * image).sum(axis=0), 1e-30)
        solution += step * direction
        remainder -= step * image
        before, size = size, (remainder**2).sum(axis=0)
        direction = remainder + size / np.maximum(before, 1e-30) * direction
    coefficients = solution.astype(float) * unit
    return coefficients, level - mean @ coefficients


def gram(features: Matrix) -> Floats:
    """Rows x rows: the products of the features, in float64, which Cholesky needs."""
    features = features.astype(float, copy=False)
    products = features @ features.T
    return np.asarray(products.toarray() if sp.issparse(products) else products)


def topics_of(features: Matrix, n_topics: int, seed: int) -> Floats:
    """Features x topics: the leading singular vectors, as in latent semantic analysis."""
    from sklearn.utils.extmath import randomized_svd

    n_topics = min(n_topics, *features.shape)
    if not n_topics:
        return np.empty((features.shape[1], 0), np.float32)
    vectors = randomized_svd(features, n_topics, n_iter=3, random_state=seed)[2]
    return np.ascontiguousarray(vectors.T, np.float32)
