"""Transfer as scikit-learn estimators: our own model, or yours on the selected rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.metaestimators import available_if

from lsss_dask.data.rows import Rows
from lsss_dask.engine.row_arrays import MemoryArrays
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.estimators.base import Transfer, estimator_has, warn_of
from lsss_dask.estimators.domains import Pair, ScoresTarget
from lsss_dask.estimators.drawing import draw, pooled, sampler_for
from lsss_dask.estimators.one_set import fit_one_set
from lsss_dask.fitting.graph import build
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.fitting.result import Model
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.selection.result import Selection, Selections
from lsss_dask.selection.stages import plan_selection
from lsss_dask.settings import DEFAULT_EPSILON, DEFAULT_RULE, DEFAULT_SAMPLE_ROWS, Settings

_ROWS_OF_EACH_CLASS = 100  # that a weighted sample keeps, however rare the class


class _LSSS(Transfer):
    _default = None

    estimator_: Any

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
        metric: str | None = None,
        subject: str | None = None,
        time: str | None = None,
        weight: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.epsilon = epsilon
        self.method = method
        self.scorer = scorer
        self.max_rows = max_rows
        self.balance = balance
        self.metric = metric
        self.subject = subject
        self.time = time
        self.weight = weight
        self.random_state = random_state

    def _fit(self, target: Pair, sources: Mapping[str, Any], label: str | None, seed: int) -> None:
        settings = Settings(
            self.rule, self.epsilon, self.method, self.max_rows, self.balance, seed=seed,
            task=self._task, metric=self.metric,
        )  # fmt: skip
        given = self._open(
            target, sources, self.scorer, label=label, metric=self.metric, subject=self.subject,
            time=self.time, weight=self.weight,
            source_classes=self._is_model_of_fit and is_classifier(self),
        )  # fmt: skip
        self._selections: tuple[Selection, ...] = ()
        if self.estimator is None:
            self.estimator_ = self._our_model(given, settings)
            return
        learner = self._learner(given, seed)
        selected = self._selected(given, settings, learner.takes_weights)
        self._trained = learner.train(pooled(given.target, selected))
        self.estimator_ = self._trained.model
        self._ask_for_columns_of([self._trained])

    @property
    def _is_model_of_fit(self) -> bool:
        chooses_rows = self.rule != "auto" or self.max_rows or self.balance
        return self.estimator is None and not chooses_rows

    def _our_model(self, given: TransferInputs, settings: Settings) -> Model | Predictor:
        classes = tuple(self._labels.tolist()) if is_classifier(self) else ()
        if given.sources and self._is_model_of_fit:
            plan = build(given, settings, self.scorer, None, DEFAULT_SAMPLE_ROWS, classes)
            self._select(given, settings)
            return run(plan, None, False)
        model = fit_one_set(given, self._selected(given, settings, weighted=True), settings.seed)
        return Predictor(model, given.encoder, classes, None)

    def _selected(self, given: TransferInputs, settings: Settings, weighted: bool) -> Rows:
        """Return the selected rows. A sampled one takes the weight of those that it stands for."""
        if not given.sources:
            return given.target[:0]
        selections = self._select(given, settings)
        n_selected = sum(each.n_selected for each in selections)
        floor = _ROWS_OF_EACH_CLASS if weighted else 0
        sampler = sampler_for(given.sources, n_selected, settings.seed, floor=floor)
        sample = draw(given, sampler, [each.weights for each in selections])
        return sample.rows.assign(weight=sample.weights) if weighted else sample.rows

    def _select(self, given: TransferInputs, settings: Settings) -> tuple[Selection, ...]:
        """Run `select`, and keep the result without its inputs, which would stay in memory."""
        result = run(plan_selection(given, settings, self.scorer, self.estimator), None, False)
        selections = result.sources if isinstance(result, Selections) else (result,)
        self._selections = tuple(replace(each, datasets=None) for each in selections)
        warn_of(each for each in selections[0].layout.warnings if each not in given.warnings)
        return self._selections

    @property
    def selection_(self) -> Selection | Selections | None:
        found = self._selections
        return Selections(found) if len(found) > 1 else next(iter(found), None)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state without training data, which a lazy result's graph may contain."""
        state = dict(super().__getstate__())
        if state.get("_selections"):
            state["_selections"] = tuple(map(_as_saved, self._selections))
        return state


class LSSSClassifier(ScoresTarget, ClassifierMixin, _LSSS):  # type: ignore[misc]
    """A classifier for the target that has also learnt from the source.

    With no estimator it is the model of `lsss_dask.fit`. With one, it selects source rows and
    trains the estimator on the target and the selection, with its weights.

    Parameters
    ----------
    estimator
        Your own classifier, or "boosting", "linear" or "forest".
    rule, epsilon, method, scorer, max_rows, balance, metric
        As for `select`. With another rule than "auto", or with `max_rows` or `balance`, our own
        model too is trained on the target and the selected rows.
    subject, time, weight
        Names of columns, as for `select`.
    random_state
        Seeds the selection, and any random state that `estimator` leaves open.

    Attributes
    ----------
    estimator_
        The fitted model.
    selection_
        The result of `select`: a `Selection`, `Selections` for several sources, or None for none.
    """

    def predict(self, X: Any) -> Any:
        if self.estimator is None:
            X = self._new(X)
            return self.estimator_.predict(X).astype(self.classes_.dtype)
        rows = self._rows(X)
        return self._labels[self._trained.decide(rows)]

    @available_if(estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        X = self._new(X) if self.estimator is None else self._rows(X)
        ask = self.estimator_.predict_proba if self.estimator is None else self._trained.predict
        return ask(X)[:, self._codes]

    @available_if(estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Return the estimator's scores, or our model's log odds.

        With more than two classes, our model gives log probabilities.
        """
        if self.estimator is None:
            logs = np.log(self.predict_proba(X))
            return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
        rows = self._rows(X)
        return self.estimator_.decision_function(self._trained.inputs(rows))


class LSSSRegressor(ScoresTarget, RegressorMixin, _LSSS):  # type: ignore[misc]
    """`LSSSClassifier` for labels that are numbers, with the same parameters and attributes."""

    def predict(self, X: Any) -> Any:
        X = self._new(X) if self.estimator is None else self._rows(X)
        return self.estimator_.predict(X) if self.estimator is None else self._trained.decide(X)

    @available_if(lambda self: self.estimator is None)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Return rows x (lower, upper): bounds that cover about `level` of new target labels."""
        X = self._new(X)
        return self.estimator_.predict_interval(X, level)


def _as_saved(selection: Selection) -> Selection:
    in_memory = isinstance(selection.input_arrays, MemoryArrays)
    return selection if in_memory else replace(selection, input_arrays=_not_saved)


def _not_saved(name: str) -> Any:
    raise InputError(f"a saved model lacks the {name} of a lazy source; store them with select")
