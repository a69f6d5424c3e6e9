"""The clipping paper's gated model, as a scikit-learn classifier."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lsss_dask.clipping.clip import clip
from lsss_dask.clipping.gate import gate
from lsss_dask.divergence.gating import Choice
from lsss_dask.errors import InputError
from lsss_dask.estimators.base import seed_of
from lsss_dask.models import defaults, training
from lsss_dask.settings import DEFAULT_MAX_SHARE


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(self._template(), method)


class GatedClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Train on all rows (M0) and on the clipped rows (M1); predict with the nearer one (M2).

    Each call of `predict` is taken to be one new data set, and `gate` says which model it gets.
    So a row's prediction can depend on the rows that come with it.

    Parameters
    ----------
    estimator
        The classifier to train twice; by default a linear SVM that scales its features.
    max_share, count, protect
        As for `clip`.
    random_state
        Seeds the clipping.

    Attributes
    ----------
    clipping_
        The result of `clip` on the training data.
    models_
        The fitted classifiers, under "all" and "clipped".
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_share: float = DEFAULT_MAX_SHARE,
        count: int | None = None,
        protect: Any = (),
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.max_share = max_share
        self.count = count
        self.protect = protect
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` gives the source of each row."""
        if groups is None:
            raise InputError("GatedClassifier needs the source of each row: fit(X, y, groups=...)")
        X = validate_data(self, X.tocsr() if sp.issparse(X) else X, skip_check_array=True)
        check_classification_targets(y)
        clipping = clip(
            (X, y), seed=seed_of(self.random_state), groups=groups, max_share=self.max_share,
            count=self.count, protect=self.protect, progress=False,
        )  # fmt: skip
        on_all = on_clipped = training.fit(self._template(), X, y)
        if clipping.n_removed:
            kept = np.flatnonzero(_with_every_class(np.asarray(clipping.mask), y))
            on_clipped = training.fit(self._template(), *(_safe_indexing(a, kept) for a in (X, y)))
        self.clipping_ = replace(clipping, datasets=None)  # or the model would carry all of X
        self.models_ = {"all": on_all, "clipped": on_clipped}
        self.classes_ = on_all.classes_
        return self

    def gate(self, X: Any) -> Choice:
        """Which model predicts for the data set `X`, and the divergences that decide it."""
        check_is_fitted(self)
        validate_data(self, X, reset=False, skip_check_array=True)
        choice: Choice = gate(self.clipping_, (X, None), progress=False)
        return choice

    def predict(self, X: Any) -> Any:
        return self._model_for(X).predict(X)

    @available_if(_estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._model_for(X).predict_proba(X)

    @available_if(_estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._model_for(X).decision_function(X)

    def _model_for(self, X: Any) -> Any:
        choice = self.gate(X)
        return self.models_[choice.model]

    def _template(self) -> Any:
        return defaults.linear_svm() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags


def _with_every_class(mask: Any, y: Any) -> Any:
    """A class that clipping removed whole is put back, so that both models know every class."""
    y = np.ravel(y)
    return mask | ~np.isin(y, np.unique(y[mask]))
