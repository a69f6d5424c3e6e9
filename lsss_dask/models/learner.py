"""A model, the user's or ours, as jobs use it: trained on rows, and asked for predictions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.data.sources import places_in
from lsss_dask.errors import InputError
from lsss_dask.labels import canonical
from lsss_dask.models import defaults, training
from lsss_dask.models.feed import FrameBuilder, columns_for, protected
from lsss_dask.tasks.task import Task


@dataclass(frozen=True)
class Learner:
    """An unfitted model, or one in `FrozenEstimator`, which training leaves as it is."""

    role: str  # what messages call it
    model: Any
    task: Task
    feed: FrameBuilder | None = None
    fit_keywords: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, role: str, model: Any, task: Task, schema: Schema, seed: int) -> Self:
        """`model` is the user's own, the name of a kind of ours, or None for the usual kind."""
        if model is None or isinstance(model, str):
            model, keywords = defaults.of_kind(model or defaults.default_kind(schema), task, schema)
            return cls(role, training.seeded(model, seed), task, None, keywords)
        is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
        if not (is_estimator and get_tags(model).estimator_type == task.model_kind):
            raise InputError(f"{role} must be a scikit-learn {task.model_kind}; got {model!r:.80}")
        if isinstance(model, FrozenEstimator):
            learner = cls(role, model, task, columns_for(model.estimator, schema))
            learner._check_prefit(schema)
            return learner
        return cls(role, training.seeded(model, seed), task, columns_for(model, schema))

    @property
    def prefit(self) -> bool:
        return isinstance(self.model, FrozenEstimator)

    @property
    def name(self) -> str:
        """The class that makes the predictions."""
        model = self.model.estimator if self.prefit else self.model
        return type(model[-1] if isinstance(model, Pipeline) else model).__name__

    @property
    def takes_weights(self) -> bool:
        return training.takes_weights(self.model)

    def train(self, rows: Rows, action: str = "be trained") -> "Trained":
        """On encoded rows, with their weights if they have any."""
        if self.prefit:
            return Trained(self, self.model.estimator, self._prefit_places())
        with blamed_on(self.role, action):
            X = self.inputs(rows)
            if not self.task.n_classes:
                fitted = training.fit(self.model, X, rows.y, rows.weights, **self.fit_keywords)
                return Trained(self, fitted, None)
            present = np.unique(rows.y)
            if len(present) < 2:  # a fold that holds out the only row of the other class
                return Trained(self, DummyClassifier().fit(X, rows.y), present)
            labels = self._labels(present)
            y = labels[np.searchsorted(present, rows.y)]
            model = _with_class_weights(self.model, [self.task.strata[c] for c in present], labels)
            fitted = training.fit(model, X, y, rows.weights, **self.fit_keywords)
        return Trained(self, fitted, present[places_in(labels.tolist(), list(fitted.classes_))])

    def inputs(self, rows: Rows) -> Any:
        return self.feed.frame(rows.X) if self.feed else protected(rows.X)

    def _labels(self, present: Ints) -> Any:
        """Real labels where the model takes them, so that its own settings can name them."""
        classes = [self.task.strata[code] for code in present]
        parts = (self.model, *self.model.get_params().values())
        counts_from_zero = any(type(part).__module__.startswith("xgboost") for part in parts)
        if counts_from_zero or len(set(map(type, classes))) > 1:
            return np.arange(len(classes))
        return np.array(classes)

    def _prefit_places(self) -> Ints | None:
        if not self.task.n_classes:
            return None
        known = [canonical(label, f"the {self.role}") for label in self.model.classes_]
        return places_in(self.task.strata, known)

    def _check_prefit(self, schema: Schema) -> None:
        model = self.model.estimator
        if not (hasattr(model, "classes_") or hasattr(model, "n_features_in_")):
            raise InputError(f"the {self.role} inside FrozenEstimator has not been fitted")
        n_features = getattr(model, "n_features_in_", schema.n_features)
        if not self.feed and n_features != schema.n_features:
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
    learner: Learner
    model: Any
    codes: Ints | None  # of each of the model's classes, or -1; None for regression

    def predict(self, rows: Rows) -> Floats:
        """By (row, class of the task), or by (row, 1) for regression."""
        with blamed_on(self.learner.role, "predict for these rows"):
            return self.placed(predictions_of(self.model, self.inputs(rows)))

    def inputs(self, rows: Rows) -> Any:
        X = self.learner.inputs(rows)
        return (
            X[list(getattr(self.model, "feature_names_in_", X.columns))] if self.learner.feed else X
        )

    def placed(self, own: Floats) -> Floats:
        """The model's own columns as the task's. A class that it lacks gets no belief."""
        if np.isnan(own).any():
            raise InputError(f"the {self.learner.role} predicted NaN for some rows")
        n_classes = self.learner.task.n_classes
        if self.codes is None or np.array_equal(self.codes, np.arange(n_classes)):
            return own
        predictions = np.zeros((len(own), n_classes + 1))
        predictions[:, self.codes] = own
        return predictions[:, :-1]


def predictions_of(model: Any, X: Any) -> Floats:
    """A share for each of its classes, by its most informative method; or a regressor's number."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), np.float64)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), np.float64)
        margins = np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins
        return np.asarray(softmax(margins, 1))
    predicted = np.reshape(model.predict(X), (-1, 1))
    is_regressor = get_tags(model).estimator_type == "regressor"
    return np.asarray(predicted if is_regressor else predicted == model.classes_, np.float64)


def _with_class_weights(model: Any, classes: Sequence[Label], labels: Any) -> Any:
    """Its `class_weight` keyed by the labels that it will see, however the user spelt them."""
    label_of = dict(zip(classes, labels.tolist(), strict=True))
    changes = {
        name: {label_of[c]: w for key, w in value.items() if (c := canonical(key)) in label_of}
        for name, value in model.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    return clone(model).set_params(**changes) if changes else model


@contextmanager
def blamed_on(role: str, action: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"the {role} could not {action}: {reason}") from error
