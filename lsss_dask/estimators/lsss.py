"""Section 4.3 of the LSSS paper as a scikit-learn classifier: select, then train."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from lsss_dask.engine.row_arrays import HeldArrays
from lsss_dask.errors import InputError
from lsss_dask.estimators.base import Problem, TransferClassifier
from lsss_dask.estimators.training_rows import TrainingRows, draw, joined, share_that_fits
from lsss_dask.models import defaults, training
from lsss_dask.selection.result import Selection, Selections
from lsss_dask.selection.select import select
from lsss_dask.settings import DEFAULT_EPSILON, DEFAULT_RULE, Settings

_ROWS_OF_EACH_CLASS = 100  # that a weighted sample keeps, however rare the class


def _estimator_has(method: str) -> Callable[[Any], bool]:
    def check(self: Any) -> bool:
        given = defaults.linear_svm() if self.estimator is None else self.estimator
        return hasattr(getattr(self, "estimator_", given), method)

    return check


class LSSSClassifier(TransferClassifier):
    """Select source rows, then train on the target and the selection, with its weights.

    A selection too large for memory is represented by a weighted random sample of it.

    Parameters
    ----------
    estimator
        The classifier to train; by default a linear SVM that scales its features.
    rule, epsilon, method, scorer, max_rows, balance
        As for `select`.
    random_state
        Seeds the selection, and any random state that `estimator` leaves open.

    Attributes
    ----------
    estimator_
        The fitted classifier.
    selection_
        The result of `select`: a `Selection`, `Selections` for several sources, or None for none.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        rule: str = DEFAULT_RULE,
        epsilon: float = DEFAULT_EPSILON,
        method: str = "convolution",
        scorer: Any = None,
        max_rows: int | None = None,
        balance: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.epsilon = epsilon
        self.method = method
        self.scorer = scorer
        self.max_rows = max_rows
        self.balance = balance
        self.random_state = random_state

    def _fit(self, problem: Problem) -> None:
        settings = Settings(
            self.rule,
            self.epsilon,
            self.method,
            self.max_rows,
            self.balance,
            seed=problem.seed,
            task="classification",
        )
        selections: Sequence[Selection] = ()
        if problem.sources:
            selections = select(
                problem.target, problem.sources, scorer=self.scorer,
                estimator="linear" if self.estimator is None else self.estimator,
                progress=False, **vars(settings),
            )  # fmt: skip
        X, codes, weights = joined([problem.target_rows(), *_selected_rows(selections, problem)])
        self.estimator_ = training.fit(problem.estimator, X, problem.labels[codes], weights)
        self._selections = tuple(replace(each, datasets=None) for each in selections)

    @property
    def selection_(self) -> Selection | Selections | None:
        several = len(self._selections) > 1
        return Selections(self._selections) if several else next(iter(self._selections), None)

    def __getstate__(self) -> dict[str, Any]:
        """A saved model carries no training data, which a lazy result's graph may hold."""
        state = dict(super().__getstate__())
        if "_selections" in state:
            state["_selections"] = tuple(
                each
                if isinstance(each.input_arrays, HeldArrays)
                else replace(each, input_arrays=_not_saved)
                for each in self._selections
            )
        return state

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @available_if(_estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @available_if(_estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def _call(self, method: str, X: Any) -> Any:
        matrix = self._matrix(X)
        return getattr(self.estimator_, method)(matrix)


def _not_saved(name: str) -> Any:
    raise InputError(f"a saved model lacks the {name} of a lazy source; store them with select")


def _selected_rows(selections: Sequence[Selection], problem: Problem) -> list[TrainingRows]:
    """Each selection's rows, or a sample in which a row takes the weight of those it stands for."""
    chosen = list(zip(problem.sources, selections, strict=True))
    share = share_that_fits([(data, each.n_selected) for data, each in chosen])
    weighted, parts = training.takes_weights(problem.estimator), []
    for data, selection in (pair for pair in chosen if pair[1].n_selected):
        kept = np.array(selection.class_kept)[list(map(selection.classes.index, problem.classes))]
        shares = np.clip(weighted * _ROWS_OF_EACH_CLASS / np.maximum(kept, 1), share, 1)
        rows = draw(data, problem.classes, shares, problem.seed, selection.weights)
        parts.append(rows._replace(weights=rows.weights / shares[rows.codes]) if weighted else rows)
    return parts
