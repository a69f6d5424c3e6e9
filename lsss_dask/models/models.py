"""The paper's nonconformity function: the share of belief that a model gives to other classes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier

from lsss_dask.arrays import Floats, Ints, Label, Matrix
from lsss_dask.errors import InputError
from lsss_dask.labels import canonical
from lsss_dask.models import learner
from lsss_dask.models.trees import CompiledForest, is_compilable


@dataclass(frozen=True)
class FrameBuilder:
    """Names and text values, for models that were written for a DataFrame."""

    names: tuple[str, ...]
    categories: Mapping[int, tuple[str, ...]]
    dtypes: Mapping[str, str]  # as the user's own DataFrame had them

    def frame(self, X: Matrix) -> Any:
        import pandas as pd

        frame = pd.DataFrame(X, columns=list(self.names))
        for column, values in self.categories.items():
            codes = np.nan_to_num(X[:, column], nan=-1).astype(np.intp)
            frame[self.names[column]] = np.array([*values, np.nan], object)[codes]
        for column, name in enumerate(self.names):
            frame[name] = self._typed(frame[name], self.categories.get(column))
        return frame

    def _typed(self, cells: Any, values: tuple[str, ...] | None) -> Any:
        """Pipelines pick columns by type too. One that the type cannot hold stays as it is."""
        import pandas as pd

        dtype = self.dtypes.get(cells.name, "")
        if dtype == "category":
            return pd.Categorical(cells, values)
        is_whole = dtype.lower().startswith(("int", "uint", "bool")) and values is None
        if is_whole and (cells % 1 == 0).all():
            return cells.astype(dtype)
        return cells


class ScoringModel:
    """A fitted classifier that scores rows against their own class codes."""

    def __init__(
        self, model: Any, class_columns: Ints, columns: FrameBuilder | None = None
    ) -> None:
        """`class_columns[code]` is the class's place in `model.classes_`, or one past the end."""
        if len(class_columns) > 3 and _has_a_margin_for_each_pair(model):
            raise InputError('the scorer needs decision_function_shape="ovr"')
        self.class_columns = class_columns.astype(np.int32)
        self.columns = columns
        self.forest = CompiledForest(model) if is_compilable(model) and not columns else None
        self.model = None if self.forest else model

    def scores(self, X: Matrix, codes: Ints) -> Floats:
        own = self.class_columns.take(codes)
        if self.forest:
            return self.forest.scores(X, own)[0]
        with blamed_on("scorer", "score these rows"):
            beliefs = beliefs_of(self.model, self._as_fitted(protected(X)))
        if np.isnan(beliefs).any():
            raise InputError("the scorer predicted NaN for some rows")
        known = own < beliefs.shape[1]
        belief = beliefs[np.arange(len(own)), own * known] * known
        scores: Floats = np.clip(1 - belief.astype(np.float64), 0, 1)
        return scores

    def _as_fitted(self, X: Matrix) -> Any:
        if self.columns is None:
            return X
        frame = self.columns.frame(X)
        return frame[list(getattr(self.model, "feature_names_in_", frame.columns))]


def protected(X: Matrix) -> Matrix:
    """`X` in a form that a model which works in place cannot change."""
    return X.copy() if sp.issparse(X) else np.broadcast_to(X, X.shape)


def beliefs_of(model: Any, X: Any) -> Any:
    """A share for each class, from the most informative method that the model has."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X))
        return softmax(np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins, 1)
    return np.asarray(model.predict(X))[:, None] == model.classes_


def fit(
    model: Any,
    X: Matrix,
    codes: Ints,
    classes: Sequence[Label],
    columns: FrameBuilder | None,
    weights: Floats | None = None,
) -> tuple[Any, Ints]:
    """A fitted copy of `model`, and its `class_columns`."""
    if len(np.unique(codes)) < 2:  # a fold that holds out the only row of the other class
        model = DummyClassifier()
    # Real labels where they share a type, so that class_weight={"mine": 5} means something.
    uniform = len(set(map(type, classes))) == 1
    labels = np.array(classes) if uniform else np.arange(len(classes))
    model = _with_canonical_class_weights(model)
    fitted = learner.fit(model, columns.frame(X) if columns else X, labels[codes], weights)
    return fitted, class_columns(list(fitted.classes_), list(labels))


def _with_canonical_class_weights(model: Any) -> Any:
    changes = {
        name: {canonical(label): weight for label, weight in value.items()}
        for name, value in model.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    return clone(model).set_params(**changes) if changes else model


def class_columns(known: Sequence[Label], classes: Sequence[Label]) -> Ints:
    """Each class's place in `known`, then one more entry for classes that the target lacks."""
    place = {label: column for column, label in enumerate(known)}
    return np.array([*(place.get(label, len(known)) for label in classes), len(known)])


def require_classifier(role: str, model: Any) -> None:
    is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
    if not (is_estimator and is_classifier(model)):
        raise InputError(f"{role} must be a scikit-learn classifier; got {model!r:.80}")


def seeded(model: Any, seed: int) -> Any:
    """A copy of `model` that is repeatable, and gives one margin for each class."""
    model = clone(model)
    changes: dict[str, object] = {}
    for name, value in model.get_params().items():
        parameter = name.rpartition("__")[2]
        if parameter == "random_state" and value is None:
            changes[name] = seed
        elif parameter == "cv" and getattr(value, "random_state", 0) is None:
            value.random_state = seed
        elif parameter == "decision_function_shape":
            changes[name] = "ovr"
    return model.set_params(**changes)


def _has_a_margin_for_each_pair(model: Any) -> bool:
    shapes = [v for name, v in model.get_params().items() if name.endswith("function_shape")]
    return "ovo" in shapes and not hasattr(model, "predict_proba")


@contextmanager
def blamed_on(role: str, action: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"the {role} could not {action}: {reason}") from error
