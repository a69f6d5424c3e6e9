"""Fitting a scikit-learn model: repeatably, with weights, and from several threads at once."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.errors import InputError
from lsss_dask.models.lightgbm_threads import lightgbm_threads
from lsss_dask.models.parts import from_library, parts_of, unfitted_copy

Estimator: TypeAlias = Any  # a scikit-learn classifier or regressor


def takes_weights(estimator: Estimator) -> bool:
    """Whether `fit` can hand sample weights to the estimator, or to its final step."""
    return _weight_keyword(estimator) is not None


def balances(estimator: Estimator) -> bool:
    """Whether it gives every class the same total weight, however many rows each has."""
    return any(
        name.endswith("class_weight") and str(value).startswith("balanced")
        for name, value in estimator.get_params().items()
    )


def fit(
    estimator: Estimator, X: Matrix, y: Any, weights: Floats | None = None, **keywords: Any
) -> Estimator:
    """Return a fitted clone. Weights reach the final step of a pipeline, or are refused.

    Several threads may call this at once, and get what they would get one at a time.
    """
    if weights is not None and (weights != 1).any():
        keyword = _weight_keyword(estimator)
        if keyword is None:
            raise InputError(
                f"{type(estimator).__name__} takes no sample weights, and these rows have "
                "some; use an estimator that takes them, or leave out weight and balance"
            )
        keywords[keyword] = weights
    model = unfitted_copy(estimator)
    with _TURNS.take(alone=_uses_global_rng(model)), calling(model):
        model.fit(X, y, **keywords)
    return model


@contextmanager
def calling(model: Estimator) -> Iterator[None]:
    """Set what its libraries keep for a whole thread or process, during a fit or a prediction."""
    with ExitStack() as stack:
        stack.enter_context(config_context(enable_metadata_routing=False))
        for booster in from_library(model, "lightgbm")[:1]:
            stack.enter_context(lightgbm_threads(booster.n_jobs or 0))
        yield


def _weight_keyword(estimator: Estimator) -> str | None:
    if isinstance(estimator, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in estimator.steps):
            return None  # the final step gets other rows than those that were weighted
        name, final = estimator.steps[-1]
        inner = _weight_keyword(final)
        return inner and f"{name}__{inner}"
    if hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions"):
        return _weight_keyword(estimator.estimator)
    if hasattr(estimator, "regressor"):  # a TransformedTargetRegressor
        inner = estimator.regressor
        return "sample_weight" if inner is None else _weight_keyword(inner)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _uses_global_rng(estimator: Estimator) -> bool:
    """Whether it uses liblinear's or libsvm's process-wide generator, which every fit reseeds."""
    return any(
        (isinstance(part, LinearSVC) and (part.dual is not False or part.penalty != "l2"))
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for part in parts_of(estimator)
    )


class _Turns:
    """Lets fits run side by side, except those that must have the process to themselves."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: list[int] = []

    @contextmanager
    def take(self, alone: bool) -> Iterator[None]:
        me = threading.get_ident()
        with self._changed:
            if alone:
                self._changed.wait_for(lambda: set(self._running) <= {me})
                yield
                return
            self._running.append(me)
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(me)
                self._changed.notify_all()


_TURNS = _Turns()
