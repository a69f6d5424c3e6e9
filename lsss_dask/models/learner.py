"""The model that is trained after selection: its default, and how weights reach it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter, validate_data

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.errors import InputError

Estimator: TypeAlias = Any  # a scikit-learn classifier

_DENSE_SHARE = 0.25  # with fewer nonzero cells than this, zero means "absent", and stays zero


def default_estimator(categorical: Sequence[int] = ()) -> Pipeline:
    """A linear SVM for raw features; `categorical` lists the columns that hold category codes."""
    svm = LinearSVC(class_weight="balanced", dual=False, tol=1e-3, random_state=0)
    return Pipeline([("features", LinearFeatures(tuple(categorical))), ("svm", svm)])


class LinearFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill in NaN, one-hot encode category codes, and scale rows to a mean square length of 1.

    Columns are standardised, unless most cells are zero (as in text): then they are only
    shrunk where their values are large. The values decide this, not how they are stored.
    """

    def __init__(self, categorical: Sequence[int] = ()) -> None:
        self.categorical = categorical

    def fit(self, X: Matrix, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Matrix:
        numbers, codes = self._split(X, reset=True)
        self.encoder_ = OneHotEncoder(handle_unknown="ignore").fit(codes) if codes.size else None
        filled = numbers.count_nonzero() if sp.issparse(numbers) else np.count_nonzero(numbers)
        self.centre_: Floats | None = None
        if filled >= _DENSE_SHARE * np.prod(numbers.shape):
            self.centre_, self.scale_, square_length = _moments(_dense(numbers))
        else:
            self.scale_, square_length = _magnitudes(_sparse(numbers))
        self.length_ = np.sqrt(square_length + codes.shape[1]) or 1.0
        return self._join(numbers, codes)

    def transform(self, X: Matrix) -> Matrix:
        return self._join(*self._split(X, reset=False))

    def _split(self, X: Matrix, reset: bool) -> tuple[Matrix, Floats]:
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        if not len(self.categorical):
            return X, np.empty((X.shape[0], 0))
        is_code = np.isin(np.arange(X.shape[1]), self.categorical)
        return X[:, ~is_code], _dense(X[:, is_code])

    def _join(self, numbers: Matrix, codes: Floats) -> Matrix:
        factors = 1 / (self.scale_ * self.length_)
        if self.centre_ is None:
            numbers = _sparse(numbers)
            numbers.data *= factors[numbers.indices]
        else:
            numbers = (_dense(numbers) - self.centre_) * factors
            numbers[np.isnan(numbers)] = 0
        if self.encoder_ is None:
            return numbers
        one_hot = self.encoder_.transform(codes) / self.length_
        return sp.hstack([sp.csr_matrix(numbers), one_hot], format="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _dense(X: Matrix) -> Matrix:
    return X.toarray() if sp.issparse(X) else X


def _sparse(X: Matrix) -> Matrix:
    """A CSR copy that stores neither zeros nor NaN."""
    X = sp.csr_matrix(X, copy=True)
    X.data[np.isnan(X.data)] = 0
    X.eliminate_zeros()
    return X


def _moments(X: Floats) -> tuple[Floats, Floats, float]:
    """Each column's mean and spread, and the mean square length of a standardised row."""
    missing = np.isnan(X)
    known = np.maximum(len(X) - missing.sum(axis=0), 1)
    centred = np.where(missing, 0, X)
    mean = centred.sum(axis=0) / known
    centred -= mean
    centred[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / known)
    varies = spread > 1e-12 * np.abs(mean)  # what is left of a constant column is rounding
    return mean, np.where(varies, spread, np.inf), float(known[varies].sum() / len(X))


def _magnitudes(X: Matrix) -> tuple[Floats, float]:
    """Each column's typical nonzero size, at least 1, and the mean square length after scaling."""
    squares = np.bincount(X.indices, X.data**2, X.shape[1])
    mean_square = np.maximum(squares / np.maximum(np.bincount(X.indices, None, X.shape[1]), 1), 1)
    return np.sqrt(mean_square), float((squares / mean_square).sum() / X.shape[0])


def takes_weights(estimator: Estimator) -> bool:
    """Whether `fit` can hand sample weights to the estimator, or to its final step."""
    return _weight_keyword(estimator) is not None


def balances(estimator: Estimator) -> bool:
    """Whether it gives every class the same total weight, however many rows each has."""
    return any(
        name.endswith("class_weight") and str(value).startswith("balanced")
        for name, value in estimator.get_params().items()
    )


def fit(estimator: Estimator, X: Matrix, y: Any, weights: Floats | None = None) -> Estimator:
    """A fitted clone. Weights reach the final step of a pipeline, or are refused.

    Several threads may call this at once, and get what they would get one at a time.
    """
    keywords = {}
    if weights is not None and (weights != 1).any():
        keyword = _weight_keyword(estimator)
        if keyword is None:
            raise InputError(
                f"{type(estimator).__name__} takes no sample weights, and this selection has "
                "some; use an estimator that takes them, or a rule without weights"
            )
        keywords[keyword] = weights
    model = clone(estimator)
    with _TURNS.take(alone=_draws_globally(model)), config_context(enable_metadata_routing=False):
        model.fit(X, y, **keywords)
    return model


def _weight_keyword(estimator: Estimator) -> str | None:
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        inner = _weight_keyword(final)
        return inner and f"{name}__{inner}"
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return _weight_keyword(estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _draws_globally(estimator: Estimator) -> bool:
    """liblinear and libsvm each keep one random generator per process, which every fit reseeds."""
    return any(
        (isinstance(part, LinearSVC) and (part.dual is not False or part.penalty != "l2"))
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for part in (estimator, *estimator.get_params().values())
    )


class _Turns:
    """Lets fits run side by side, except those that must have the process to themselves."""

    def __init__(self) -> None:
        self._door = threading.Condition()
        self._inside: list[int] = []

    @contextmanager
    def take(self, alone: bool) -> Iterator[None]:
        me = threading.get_ident()
        with self._door:
            if alone:
                self._door.wait_for(lambda: set(self._inside) <= {me})
                yield
                return
            self._inside.append(me)
        try:
            yield
        finally:
            with self._door:
                self._inside.remove(me)
                self._door.notify_all()


_TURNS = _Turns()
