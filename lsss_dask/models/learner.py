"""A model, the user's or ours, as jobs use it: trained on rows, and asked for predictions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.data.sources import places_in
from lsss_dask.errors import InputError
from lsss_dask.labels import canonical
from lsss_dask.models import adjusting, defaults, training
from lsss_dask.models.feeding import Feed, FrameFeed, MatrixFeed, feeds_for
from lsss_dask.models.parts import BOOSTERS, from_library, library_of, unfitted_copy
from lsss_dask.models.picking import fitted_names
from lsss_dask.tasks.task import Task

_PROBE_ROWS = 200


@dataclass(frozen=True)
class Learner:
    """An unfitted model, or one in `FrozenEstimator`, which training leaves as it is."""

    role: str  # what messages call it
    model: Any
    task: Task
    schema: Schema | None = None  # None for our own models, which take `Rows.X` as it is
    fit_keywords: Mapping[str, Any] = field(default_factory=dict)
    labels: Any = None  # an array of the task's classes as the user wrote them, if that is known
    weight_unit: float = 1.0  # the weight that the model is given as 1

    @classmethod
    def of(
        cls, role: str, model: Any, task: Task, schema: Schema, seed: int, one_thread: bool = True
    ) -> Self:
        """Wrap the user's model, the name of one of our kinds, or None for the default kind."""
        if model is None or isinstance(model, str):
            kind = model or defaults.default_kind(task, schema)
            model, keywords = defaults.of_kind(kind, task, schema)
            return cls(role, adjusting.prepared(model, seed), task, None, keywords)
        is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
        if not (is_estimator and get_tags(model).estimator_type == task.model_kind):
            raise InputError(f"{role} must be a scikit-learn {task.model_kind}; got {model!r:.80}")
        if isinstance(model, FrozenEstimator):
            learner = cls(role, model, task, schema)
            learner._check_prefit(schema.without_derived())
            return learner
        return cls(role, adjusting.prepared(model, seed, one_thread), task, schema)

    def for_target(self, target: Rows) -> Self:
        """Return a copy whose unit of weight is the target's mean, as penalties assume 1."""
        return (
            self
            if target.weights is None
            else replace(self, weight_unit=float(target.weights.mean()))
        )

    @property
    def prefit(self) -> bool:
        return isinstance(self.model, FrozenEstimator)

    @property
    def name(self) -> str:
        """The name of the class that makes the predictions."""
        return type(_last_step(self.model.estimator if self.prefit else self.model)).__name__

    @property
    def takes_weights(self) -> bool:
        return training.takes_weights(self.model)

    def train(self, rows: Rows, action: str = "be trained") -> "Trained":
        """Fit the model on encoded rows, with their weights if any. A prefit one is only tried."""
        classifies = self.task.kind == "classification" and not self.prefit
        if classifies and len(present := np.unique(rows.y)) < 2:
            # A fold that holds out the only row of the other class.
            return Trained(self, DummyClassifier().fit([[0]], self._labels(present)), present)
        if len(rows) == 1 and not self.prefit:
            return Trained(self, DummyRegressor().fit([[0]], rows.y), None)
        attempt = partial(self._probe if self.prefit else self._fit, rows)
        model, refusals = self.model.estimator if self.prefit else self.model, []
        with blamed_on(self.role, action):
            if self.schema is None:
                return attempt(MatrixFeed())
            for feed in feeds_for(model, self.prefit, self.schema, rows):
                try:
                    return attempt(feed)
                except Exception as error:
                    if not _is_refusal(error):
                        raise
                    refusals.append(error)
            reasons = dict.fromkeys(map(_reason, (refusals[0], refusals[-1])))
            raise ValueError("; and with numbers in place of text: ".join(reasons)) from refusals[0]

    def _probe(self, rows: Rows, feed: Feed) -> "Trained":
        predictions_of(self.model.estimator, feed(rows[:_PROBE_ROWS]))
        return Trained(self, self.model.estimator, self._prefit_places(), feed)

    def _fit(self, rows: Rows, feed: Feed) -> "Trained":
        model, X = unfitted_copy(self.model), feed(rows)
        if isinstance(feed, FrameFeed) and feed.form == "categories":
            adjusting.declare_categories(model, list(X), list(X.select_dtypes("category")))
        weights = None if rows.weights is None else rows.weights / self.weight_unit
        fit = partial(training.fit, X=X, weights=weights, **self.fit_keywords)
        if self.task.kind == "regression":
            if self.schema is None or from_library(model, *BOOSTERS):
                model = adjusting.centring_labels(model, rows.y)
            return Trained(self, fit(estimator=model, y=rows.y), None, feed)
        present, places, sizes = np.unique(rows.y, return_inverse=True, return_counts=True)
        labels = self._labels(present)
        classes = (self.task.strata[code] for code in present)
        label_of = dict(zip(classes, labels.tolist(), strict=True))
        adjusting.suit_classes(model, label_of, int(sizes.min()))
        fitted = fit(estimator=model, y=labels[places])
        return Trained(self, fitted, present[_places_among(labels, fitted.classes_)], feed)

    def _labels(self, present: Ints) -> Any:
        """Return the labels to fit on: the real ones if possible, as settings may name them."""
        classes = [self.task.strata[code] for code in present]
        if from_library(self.model, "xgboost"):  # which counts from zero in every fit
            return np.arange(len(classes))
        # CatBoost mistakes True for text where classes have weights.
        if self.labels is not None and not (
            self.labels.dtype == bool and from_library(self.model, "catboost")
        ):
            return self.labels[present]
        return np.array(classes) if len(set(map(type, classes))) == 1 else np.arange(len(classes))

    def _prefit_places(self) -> Ints | None:
        if self.task.kind == "regression":
            return None
        known = [canonical(label, f"the {self.role}") for label in self.model.classes_]
        return places_in(self.task.strata, known)

    def _check_prefit(self, schema: Schema) -> None:
        model = self.model.estimator
        if not (len(getattr(model, "classes_", ())) or getattr(model, "n_features_in_", None)):
            raise InputError(f"the {self.role} inside FrozenEstimator has not been fitted")
        n_features = getattr(model, "n_features_in_", None) or schema.n_features
        by_name = fitted_names(model) and schema.feature_names
        if not by_name and n_features != schema.n_features:
            raise InputError(
                f"the prefit {self.role} takes {n_features:,} features, and the data has "
                f"{schema.n_features:,}"
            )
        places = self._prefit_places()
        if places is not None and (places < 0).all():
            raise InputError(f"the prefit {self.role} knows none of the target's classes")
        shapes = [v for name, v in model.get_params().items() if name.endswith("function_shape")]
        if "ovo" in shapes and not hasattr(model, "predict_proba") and len(model.classes_) > 2:
            raise InputError(f'the {self.role} needs decision_function_shape="ovr"')


@dataclass(frozen=True)
class Trained:
    """A fitted model, with the feed and the class codes that connect it to the task."""

    learner: Learner
    model: Any
    codes: Ints | None  # of each of the model's classes, or -1; None for regression
    feed: Feed = field(default_factory=MatrixFeed)

    def predict(self, rows: Rows) -> Floats:
        """Return predictions by (row, class of the task), or by (row, 1) for regression."""
        with blamed_on(self.learner.role, "predict for these rows"):
            return self.placed(predictions_of(self.model, self.inputs(rows)))

    def decide(self, rows: Rows) -> Any:
        """What the model's own `predict` gives, with classes as the task's codes."""
        with blamed_on(self.learner.role, "predict for these rows"):
            predicted = np.ravel(_call(self.model, "predict", self.inputs(rows)))
        if self.codes is None:
            return predicted
        return self.codes[_places_among(self.model.classes_, predicted)]

    def inputs(self, rows: Rows) -> Any:
        return self.feed(rows)

    def placed(self, own: Floats) -> Floats:
        """Reorder the model's columns as the task's classes. A class that it lacks gets 0."""
        if np.isnan(own).any():
            raise InputError(f"the {self.learner.role} predicted NaN for some rows")
        n_classes = self.learner.task.n_classes
        if self.codes is None or np.array_equal(self.codes, np.arange(n_classes)):
            return own
        predictions = np.zeros((len(own), n_classes + 1))
        predictions[:, self.codes] = own
        return predictions[:, :-1]


def predictions_of(model: Any, X: Any) -> Floats:
    """Return class probabilities by its most informative method, or a regressor's number."""
    if hasattr(model, "predict_proba"):
        return np.asarray(_call(model, "predict_proba", X), np.float64)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), np.float64)
        margins = np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins
        return np.asarray(softmax(margins, 1))
    predicted = np.reshape(_call(model, "predict", X), (-1, 1))
    is_regressor = get_tags(model).estimator_type == "regressor"
    return np.asarray(predicted if is_regressor else predicted == model.classes_, np.float64)


def _call(model: Any, method: str, X: Any) -> Any:
    """Call a method on `X`, telling CatBoost to use one core: it ignores its own setting here."""
    threads = {"thread_count": 1} if library_of(_last_step(model)) == "catboost" else {}
    with training.calling(model):
        return getattr(model, method)(X, **threads)


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _places_among(labels: Any, found: Any) -> Ints:
    """Return the index in `labels` of each of `found`, which may spell True as "True"."""
    distinct, places = np.unique(found, return_inverse=True)
    known, own = (np.asarray(each).tolist() for each in (labels, distinct))
    if not set(own) <= set(known):
        known, own = list(map(str, known)), list(map(str, own))
    return places_in(known, own)[places]


@contextmanager
def blamed_on(role: str, action: str) -> Iterator[None]:
    """Turn a model's refusal of its input or settings into an InputError that names its role."""
    try:
        yield
    except Exception as error:
        if not _is_refusal(error):
            raise
        raise InputError(f"the {role} could not {action}: {_reason(error)}") from error


def _is_refusal(error: Exception) -> bool:
    """Whether a model objects to its input or its settings, as opposed to failing by mishap."""
    library = type(error).__module__.lstrip("_").partition(".")[0]
    plain = isinstance(error, ValueError | TypeError | LookupError | AttributeError)
    return not isinstance(error, InputError) and (plain or library in (*BOOSTERS, "pandas"))


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
