"""Sites whose truth is known, and the model's functions on plain arrays."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import r2_score, roc_auc_score

from lsss_dask.data.rows import Rows
from lsss_dask.models import transfer
from lsss_dask.tasks.likelihood import Classes, Numbers

CATEGORICAL = (3,)


def truth(X):
    x = np.nan_to_num(X)
    return 2 * np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.isin(x[:, 3], [1, 4]) - 0.3


def table(n, n_classes, seed, sign=1):
    """Columns 0 to 3 matter, the last of them a category; 4 and 5 do not."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6)).astype(np.float32)
    X[:, 3] = rng.integers(6, size=n)
    X[rng.random(X.shape) < 0.03] = np.nan
    signal = sign * truth(X)
    if not n_classes:
        return X, signal + 0.5 * rng.normal(size=n)
    return X, np.digitize(signal + rng.logistic(size=n), np.linspace(-3, 3, n_classes + 1)[1:-1])


def documents(n, seed, sign=1):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    rates = 0.03 * np.exp(0.5 * sign * np.outer(2 * y - 1, np.cos(np.arange(600))))
    return sp.csr_matrix(rng.poisson(rates).astype(np.float32)), y


@cache
def source(n_classes, effort="full"):
    return fit_source(*table(1500, n_classes, 0), None, n_classes, CATEGORICAL, effort=effort)


def score(model, X, y):
    predicted = model.predict(X)
    if not model.likelihood.n_classes:
        return r2_score(y, predicted[:, 0])
    return np.mean(
        [roc_auc_score(y == c, predicted[:, c]) for c in range(model.likelihood.n_classes)]
    )


def likelihood_of(n_classes):
    return Classes(n_classes) if n_classes else Numbers()


def fit_source(X, y, sites, n_classes, categorical=(), weights=None, **how):
    rows = Rows(X, y).assign(site=sites, weight=weights)
    return transfer.fit_source(rows, likelihood_of(n_classes), categorical, **how)


def adapt(learnt, X, y, weights=None):
    return transfer.adapt(learnt, Rows(X, y).assign(weight=weights)).model


def fit_alone(X, y, n_classes, categorical=()):
    return transfer.fit_alone(Rows(X, y), likelihood_of(n_classes), categorical).model
