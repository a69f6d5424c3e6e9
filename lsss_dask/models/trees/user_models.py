"""Predict for a user's fitted tree model, once the kernel has been seen to agree with it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.models.trees.ensemble import Trees, probe_rows
from lsss_dask.models.trees.forest import CompiledForest, is_compilable
from lsss_dask.models.trees.libraries.forests import read_forest, read_splits
from lsss_dask.models.trees.libraries.histogram import read_histogram_boosting
from lsss_dask.models.trees.libraries.lightgbm import read_lightgbm
from lsss_dask.models.trees.libraries.reading import TOLERANCE, Inputs, Reading
from lsss_dask.models.trees.libraries.understood import require
from lsss_dask.models.trees.libraries.xgboost import read_xgboost
from lsss_dask.models.trees.sums import CompiledTrees

logger = logging.getLogger(__name__)

READERS = {  # by the module that defines the model
    "sklearn.ensemble._forest": read_forest,
    "sklearn.ensemble._hist_gradient_boosting": read_histogram_boosting,
    "lightgbm.": read_lightgbm,
    "xgboost.": read_xgboost,
}
MOST_PROBE_ROWS = 1000
MOST_SET_BYTES = 1 << 26  # exceeded when identifiers serve as category codes


class TreeModel:
    """A library's model without the library. Threads may share it."""

    def __init__(self, reading: Reading, is_classifier: bool) -> None:
        self.reading, self.is_classifier = reading, is_classifier
        self.compiled = CompiledTrees(reading.trees)
        self.category_features = np.unique(self.trees.feature[self.trees.category_set >= 0])

    @property
    def trees(self) -> Trees:
        return self.reading.trees

    def predict(self, X: Any) -> Floats | None:
        """A classifier's `predict_proba`, or else `predict`, of an array, CSR matrix or frame.

        None for input that the library might read in another way, or refuse.
        """
        matrix = self.reading.inputs.matrix(X)
        if (
            matrix is None
            or matrix.shape[1] != self.trees.n_features
            or self._has_fractional_codes(matrix)
        ):
            return None
        predictions: Floats = _apply_link(self.reading, self.compiled.sums(matrix))
        if predictions.shape[1] > 1 or (self.is_classifier and self.reading.link == "identity"):
            return predictions
        if self.is_classifier:
            return np.hstack([1 - predictions, predictions])
        return predictions[:, 0]

    def _has_fractional_codes(self, X: Matrix) -> bool:
        """Whether any category code is not whole. Libraries differ in how they read those."""
        if not len(self.category_features):
            return False
        codes = X[:, self.category_features]
        codes = codes if isinstance(codes, np.ndarray) else codes.data
        return bool((np.floor(codes) < codes).any())


def read_trees(model: Any, probe: Any = None) -> TreeModel | None:
    """The fitted model for the kernel, or None if its library has to predict.

    It must agree with the library on rows made up from its splits, and on real ones in `probe`.
    """
    module = type(model).__module__
    reader = next((read for start, read in READERS.items() if module.startswith(start)), None)
    if reader is None:
        return None
    with _fall_back_to_library(model):
        reading = reader(model)
        require(reading.trees.categories.size <= MOST_SET_BYTES, "such large category codes")
        compiled = TreeModel(reading, hasattr(model, "predict_proba"))
        _check(compiled, model, probe)
        return compiled
    return None


def compile_forest(model: Any) -> CompiledForest | None:
    """Compile a forest of classifiers to score rows' own labels; None if it must predict itself."""
    if not is_compilable(model):
        return None
    with _fall_back_to_library(model):
        forest = CompiledForest(model)
        X = probe_rows(Trees.join([read_splits(tree) for tree in model.estimators_]), np.float32)
        shares = model.predict_proba(Inputs(getattr(model, "feature_names_in_", None)).as_given(X))
        _compare(1 - forest.scores(X, shares.argmax(axis=1))[0], shares.max(axis=1), TOLERANCE)
        return forest
    return None


@contextmanager
def _fall_back_to_library(model: Any) -> Iterator[None]:
    """Log and suppress any error: a changed library may break a reader, and can still predict."""
    try:
        yield
    except Exception as reason:
        logger.debug("%s predicts for itself: %r", type(model).__name__, reason)


@np.errstate(over="ignore")
def _apply_link(reading: Reading, sums: Floats) -> Any:
    margins: Floats = sums * reading.scale + reading.offset
    if reading.link == "logistic":
        return 1 / (1 + np.exp(-margins))
    if reading.link == "softmax":
        margins = np.exp(margins - margins.max(axis=1, keepdims=True))
        return margins / margins.sum(axis=1, keepdims=True)
    return np.exp(margins) if reading.link == "exp" else margins


def _check(compiled: TreeModel, model: Any, probe: Any) -> None:
    inputs = compiled.reading.inputs
    is_real = probe is not None and probe.shape[0]
    real = getattr(probe, "iloc", probe)[:MOST_PROBE_ROWS] if is_real else None
    matrix = inputs.matrix(real) if is_real else None
    if matrix is not None and (ours := compiled.predict(real)) is not None:
        _compare(ours, _own_prediction(model, real), compiled.reading.tolerance)
    # Rows of the type that will come later spare a compilation.
    dtype = np.float64 if matrix is not None and matrix.dtype == np.float64 else np.float32
    made_up = inputs.as_given(probe_rows(compiled.trees, dtype))
    # LightGBM's estimators warn of codes in place of the frame that they were fitted on.
    theirs = _own_prediction(getattr(model, "booster_", model), made_up)
    _compare(compiled.predict(made_up), theirs, compiled.reading.tolerance)


def _own_prediction(model: Any, X: Any) -> Any:
    method = next(m for m in ("predict_proba", "inplace_predict", "predict") if hasattr(model, m))
    return getattr(model, method)(X)


def _compare(ours: Any, theirs: Any, tolerance: float) -> None:
    if ours.shape == (*theirs.shape, 2):  # a booster gives the second class alone
        ours = ours[:, 1]
    agree = ours.shape == theirs.shape and abs(ours - theirs).max() <= tolerance * abs(theirs).max()
    require(agree, "a model whose predictions it cannot reproduce")
