"""The first stage of a selection: fit the scorer, in the way that suits it."""

import math
from typing import Any

import numpy as np
from dask.task_spec import TaskRef
from sklearn.frozen import FrozenEstimator

from lsss_dask import labels
from lsss_dask.arrays import Ints
from lsss_dask.data.schema import Schema
from lsss_dask.engine.graph import MOST_TASKS, Graph
from lsss_dask.errors import InputError
from lsss_dask.models import models, scorers
from lsss_dask.models.models import FrameBuilder, ScoringModel
from lsss_dask.models.scorers import CrossFitted, HeldOut, OutOfBag, Target
from lsss_dask.settings import Settings

STAGE = "fitting the scorer"
DEFAULT_FOLDS = 10


def add_scorer(
    graph: Graph, model: Any, target: Target, schema: Schema, settings: Settings
) -> tuple[TaskRef, str]:
    """The task that gives the `Scorer`, and how it scores the target, in words."""
    model = scorers.default_forest(settings.seed) if model is None else model
    models.require_classifier("scorer", model)
    data, n_rows = graph.constant(target), len(target.codes)
    if isinstance(model, FrozenEstimator):
        if settings.folds or settings.holdout:
            raise InputError("a prefit scorer is never fitted, so it takes no folds or holdout")
        prefit = _prefit(model.estimator, target, schema)
        return graph.add(STAGE, HeldOut, prefit, data, np.arange(n_rows)), "prefit"

    def fit(rows: Ints) -> TaskRef:
        return graph.add(STAGE, scorers.fit_rows, seeded, data, rows, columns_for(model, schema))

    seeded = models.seeded(model, settings.seed)
    if settings.holdout:
        held, fitted = _held_out(target, settings.holdout, settings.seed)
        return graph.add(STAGE, HeldOut, fit(fitted), data, held), "holdout"
    if settings.folds is None and OutOfBag.suits(model):
        return graph.add(STAGE, OutOfBag, model, data, settings.seed), "out-of-bag"
    n_folds = min(settings.folds or DEFAULT_FOLDS, n_rows)
    if n_folds > MOST_TASKS:
        raise InputError(f"folds is limited to {MOST_TASKS:,}; got {n_folds:,}")
    # Not stratified: a held-out row would then be surer than a source row to find its class well
    # taught, and with ten classes the test rejected twice as often.
    folds = scorers.shuffled_rows(n_rows, settings.seed) % n_folds
    by_fold = [fit(np.flatnonzero(folds != fold).astype(np.int32)) for fold in range(n_folds)]
    whole = fit(np.arange(n_rows))
    how = "leave-one-out" if n_folds == n_rows else f"{n_folds}-fold"
    return graph.add(STAGE, CrossFitted, whole, by_fold, folds, data, settings.seed), how


def _held_out(target: Target, share: float, seed: int) -> tuple[Ints, Ints]:
    """Not stratified: the held-out rows must be as random a draw as the source's."""
    order = scorers.shuffled_rows(len(target.codes), seed)
    held, fitted = np.split(order, [max(math.ceil(round(share * len(order), 6)), 1)])
    if len(np.unique(target.codes[fitted])) < 2:
        raise InputError(f"a holdout of {share} leaves fewer than two classes to fit the scorer on")
    return np.sort(held), np.sort(fitted)


def _prefit(model: Any, target: Target, schema: Schema) -> ScoringModel:
    if not hasattr(model, "classes_"):
        raise InputError("the scorer inside FrozenEstimator has not been fitted")
    columns = columns_for(model, schema)
    if not columns and getattr(model, "n_features_in_", schema.n_features) != schema.n_features:
        raise InputError(
            f"the prefit scorer takes {model.n_features_in_:,} features, and the data has "
            f"{schema.n_features:,}"
        )
    known = [labels.canonical(label, "the scorer") for label in model.classes_]
    if not set(known) & set(target.classes):
        raise InputError("the prefit scorer knows none of the target's classes")
    return ScoringModel(model, models.class_columns(known, target.classes), columns)


def columns_for(model: Any, schema: Schema) -> FrameBuilder | None:
    """The column names, if the model picks its columns by name."""
    names = schema.feature_names
    if names is None or schema.sparse:
        return None
    fitted_by_name = hasattr(model, "classes_") and hasattr(model, "feature_names_in_")
    parts = [model, *model.get_params().values()]
    by_name = fitted_by_name or any(map(_picks_columns, parts))
    return FrameBuilder(names, schema.categories, schema.dtypes) if by_name else None


def _picks_columns(part: Any) -> bool:
    """A ColumnTransformer, a FunctionTransformer, or a booster that names its text columns."""
    categorical = getattr(part, "categorical_features", None)
    named = isinstance(categorical, list) and any(isinstance(name, str) for name in categorical)
    return named or hasattr(part, "transformers") or hasattr(part, "inverse_func")
