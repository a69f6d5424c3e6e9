"""Transfer as scikit-learn estimators: our own model, or yours on the selected rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from lsss_dask.data.rows import Rows
from lsss_dask.engine.row_arrays import HeldArrays
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.estimators.base import Transfer, estimator_has
from lsss_dask.estimators.domains import Pair
from lsss_dask.estimators.drawing import draw, in_source_order, pooled, sampler_for
from lsss_dask.fitting.graph import build
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.fitting.result import Model
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.models.transfer import fit_alone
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
        )  # fmt: skip
        self._selections: tuple[Selection, ...] = ()
        if self.estimator is None:
            self.estimator_ = self._our_model(given, settings)
            return
        learner = self._learner(given, seed)
        self._trained = learner.train(self._training_rows(given, settings, learner.takes_weights))
        self.estimator_ = self._trained.model
        self._ask_for_columns_of([self._trained])

    def _our_model(self, given: TransferInputs, settings: Settings) -> Model | Predictor:
        n_classes, schema = given.task.n_classes, self._schema
        classes = tuple(self._labels.tolist()) if n_classes else ()
        if given.sources and self.rule == "auto" and not (self.max_rows or self.balance):
            plan = build(given, settings, self.scorer, None, DEFAULT_SAMPLE_ROWS, classes)
            self._keep(run(plan_selection(given, settings, self.scorer), None, False))
            return run(plan, None, False)
        rows = self._training_rows(given, settings, weighted=True)
        fitted = fit_alone(rows, given.task.likelihood, sorted(schema.categories), settings.seed)
        return Predictor(fitted.model, schema, classes, None)

    def _training_rows(self, given: TransferInputs, settings: Settings, weighted: bool) -> Rows:
        """The target and the selection. A sampled row takes the weight of those it stands for."""
        if not given.sources:
            return given.target
        selections = self._keep(
            run(plan_selection(given, settings, self.scorer, self.estimator), None, False)
        )
        n_selected = sum(each.n_selected for each in selections)
        floor = _ROWS_OF_EACH_CLASS if weighted else 0
        sampler = sampler_for(given.sources, n_selected, settings.seed, floor=floor)
        sample = draw(given, sampler, [each.weights for each in selections])
        weights = sample.rows.weights * (sample.stand_for if weighted else 1)
        return pooled(given.target, in_source_order(sample.rows.assign(weight=weights)))

    def _keep(self, result: Selection | Selections) -> tuple[Selection, ...]:
        """Without its inputs, which the model would otherwise hold in memory."""
        selections = result.sources if isinstance(result, Selections) else (result,)
        self._selections = tuple(replace(each, datasets=None) for each in selections)
        return self._selections

    @property
    def selection_(self) -> Selection | Selections | None:
        return _together(self._selections) if self._selections else None

    def __getstate__(self) -> dict[str, Any]:
        """A saved model carries no training data, which a lazy result's graph may hold."""
        state = dict(super().__getstate__())
        if state.get("_selections"):
            state["_selections"] = saved = tuple(map(_as_saved, self._selections))
            if isinstance(state.get("estimator_"), Model):
                state["estimator_"] = replace(self.estimator_, selection=_together(saved))
        return state


class LSSSClassifier(ClassifierMixin, _LSSS):  # type: ignore[misc]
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
            winners = self.predict_proba(X).argmax(axis=1)
            return self.classes_[winners]
        rows = self._rows(X)
        return self._labels[self._trained.decide(rows)]

    @available_if(estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        X = self._new(X) if self.estimator is None else self._rows(X)
        ask = self.estimator_.predict_proba if self.estimator is None else self._trained.predict
        return ask(X)[:, self._codes]

    @available_if(estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The estimator's own; or from our model, log odds for two classes and logs for more."""
        if self.estimator is None:
            logs = np.log(self.predict_proba(X))
            return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
        rows = self._rows(X)
        return self.estimator_.decision_function(self._trained.inputs(rows))


class LSSSRegressor(RegressorMixin, _LSSS):  # type: ignore[misc]
    """`LSSSClassifier` for labels that are numbers, with the same parameters and attributes."""

    def predict(self, X: Any) -> Any:
        X = self._new(X) if self.estimator is None else self._rows(X)
        return self.estimator_.predict(X) if self.estimator is None else self._trained.decide(X)

    @available_if(lambda self: self.estimator is None)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """By (row, 2): bounds that hold about `level` of the target's new labels."""
        X = self._new(X)
        return self.estimator_.predict_interval(X, level)


def _together(selections: tuple[Selection, ...]) -> Selection | Selections:
    return Selections(selections) if len(selections) > 1 else selections[0]


def _as_saved(selection: Selection) -> Selection:
    is_held = isinstance(selection.input_arrays, HeldArrays)
    return selection if is_held else replace(selection, input_arrays=_not_saved)


def _not_saved(name: str) -> Any:
    raise InputError(f"a saved model lacks the {name} of a lazy source; store them with select")
