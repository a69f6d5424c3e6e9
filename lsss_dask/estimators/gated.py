"""The clipping paper's gated model, as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from lsss_dask.clipping.clip import clip
from lsss_dask.clipping.gate import gate
from lsss_dask.divergence.gating import Choice
from lsss_dask.errors import InputError
from lsss_dask.estimators.arguments import seed_of
from lsss_dask.estimators.base import OnTables, estimator_has
from lsss_dask.models.learner import Trained


class GatedClassifier(ClassifierMixin, OnTables):  # type: ignore[misc]
    """Train on all rows (M0) and on the clipped rows (M1); predict with the nearer one (M2).

    Each call of `predict` is taken to be one new data set, and `gate` says which model it gets.
    So a row's prediction can depend on the rows that come with it.

    Parameters
    ----------
    estimator
        The classifier to train twice; by default a linear SVM that scales its features.
    rule, max_share, count, protect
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
        rule: str | None = None,
        max_share: float | None = None,
        count: int | None = None,
        protect: Any = (),
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.max_share = max_share
        self.count = count
        self.protect = protect
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Clip the data and train both models. `groups` gives the source of each row."""
        if groups is None:
            raise InputError("GatedClassifier needs the source of each row: fit(X, y, groups=...)")
        data, seed = self._checked(X, y), seed_of(self.random_state)
        given = self._open(data, {})
        learner, rows = self._learner(given, seed), given.target
        clipping = clip(
            data, seed=seed, groups=groups, rule=self.rule, task=self._task, count=self.count,
            max_share=self.max_share, protect=self.protect, progress=False,
        )  # fmt: skip
        on_all = on_clipped = learner.train(rows)
        if clipping.n_removed:
            # A class that clipping removed whole is put back, so that both models know every class.
            kept = np.asarray(clipping.mask)
            on_clipped = learner.train(rows[kept | ~np.isin(rows.y, rows.y[kept])])
        self.clipping_ = replace(clipping, datasets=None)  # or the model would carry all of X
        self._trained = {"all": on_all, "clipped": on_clipped}
        self.models_ = {name: trained.model for name, trained in self._trained.items()}
        self._ask_for_columns_of(self._trained.values())
        return self

    def gate(self, X: Any) -> Choice:
        """Which model predicts for the data set `X`, and the divergences that decide it."""
        new = self._new(X)
        choice: Choice = gate(self.clipping_, (new, None), progress=False)
        return choice

    def predict(self, X: Any) -> Any:
        codes = self._model_for(X).decide(self._rows(X))
        return self._labels[codes]

    @available_if(estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._model_for(X).predict(self._rows(X))[:, self._codes]

    @available_if(estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        trained = self._model_for(X)
        return trained.model.decision_function(trained.inputs(self._rows(X)))

    def _model_for(self, X: Any) -> Trained:
        choice = self.gate(X)
        return self._trained[choice.model]
