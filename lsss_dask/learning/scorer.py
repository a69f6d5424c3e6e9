"""Fit the scorer of the set test, in the way that suits it, and test rows with it."""

from typing import Any

import numpy as np
from dask.task_spec import TaskRef
from scipy.special import log_ndtr, ndtri_exp

from lsss_dask.conformal.convolution import log_p_convolution
from lsss_dask.conformal.grid import steps_for
from lsss_dask.conformal.ranksum import RankSummary
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import MOST_TASKS, Graph
from lsss_dask.errors import InputError
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.models.bagging import require_room
from lsss_dask.models.learner import Learner
from lsss_dask.models.scorers import CrossFitted, HeldOut, OutOfBag, Scorer, ScoringModel
from lsss_dask.settings import Settings
from lsss_dask.tasks.folds import make_folds

STAGE = "fitting the scorer"
DEFAULT_FOLDS = 10

_MOST_IN_A_BAG = 50_000  # a hundred such trees still see nearly every row of the largest target

# Two rows in different folds each help to score the other, which makes their scores move together.
# That can up to double the variance of their mean; benchmarks/calibration.py measures the rest.
_CROSS_FITTING_INFLATION = 1.4


def add_scorer(
    graph: Graph, model: Any, given: TransferInputs, settings: Settings
) -> tuple[TaskRef, str]:
    """Add the task that gives the `Scorer`. Return it, and in words its model and method."""
    schema, seed = given.target_data.schema, settings.seed
    learner = Learner.of("scorer", "forest" if model is None else model, given.task, schema, seed)
    scorer, how = _add_by_method(graph, learner, given, settings, is_default=model is None)
    named = learner.model.estimator if learner.prefit else learner.model
    return scorer, f"{type(named).__name__}, {how}"


def set_test(scorer: Scorer, rows: Rows, method: str) -> tuple[float, float]:
    """Return the log p-value and the effect size of source rows that are in memory."""
    target, source = np.sort(scorer.target_scores), scorer.score(rows)[1]
    ranks = RankSummary.of(target, source)
    if method == "ranksum":
        log_p = ranks.log_p(target)
    else:
        steps = steps_for(target)
        levels = ((scores * steps + 0.5).astype(np.intp) for scores in (target, source))
        log_p = log_p_convolution(*(np.bincount(each, minlength=steps + 1) for each in levels))
    return allowing_for(scorer.design_effect, log_p), ranks.effect_size(target)


def allowing_for(design_effect: float, log_p: float) -> float:
    """Apply Rao and Scott's correction for dependent rows, on the p-value's normal quantile."""
    return float(log_ndtr(ndtri_exp(log_p) / design_effect**0.5)) if design_effect > 1 else log_p


def _add_by_method(
    graph: Graph, learner: Learner, given: TransferInputs, settings: Settings, is_default: bool
) -> tuple[TaskRef, str]:
    # The test asks where rows came from, so the user's weights play no part in it.
    rows, seed = given.target.assign(weight=None), settings.seed
    if len(np.unique(rows.extra.get("subject", ()))) == len(rows):
        rows = rows.assign(subject=None)
    target, subjects = graph.constant(rows), rows.extra.get("subject")

    def fit(*fitted_on: Any) -> TaskRef:
        return graph.add(STAGE, ScoringModel, learner, target, *fitted_on)

    if learner.prefit:
        if settings.folds or settings.holdout:
            raise InputError("a prefit scorer is never fitted, so it takes no folds or holdout")
        return graph.add(STAGE, HeldOut, fit(), target, np.arange(len(rows))), "prefit"
    # Never stratified: a held-out row's class would be better represented in training than a
    # source row's, and with ten classes the test would reject twice as often.
    if settings.holdout:
        splits = make_folds(len(rows), seed, holdout=settings.holdout, subjects=subjects)
        if not splits or len(np.unique(rows.y[splits[0].train])) < 2:
            raise InputError(
                f"a holdout of {settings.holdout} leaves fewer than two classes or values to fit "
                "the scorer on"
            )
        return graph.add(STAGE, HeldOut, fit(splits[0].train), target, splits[0].test), "holdout"
    if settings.folds is None and OutOfBag.suits(learner):
        require_room(len(rows), given.task.n_classes)
        if is_default and len(rows) > _MOST_IN_A_BAG:
            learner.model.set_params(max_samples=_MOST_IN_A_BAG)
        return graph.add(STAGE, OutOfBag, learner, target, seed), "out-of-bag"
    if min(settings.folds or 0, len(rows)) > MOST_TASKS:
        raise InputError(f"folds is limited to {MOST_TASKS:,}; got {settings.folds:,}")
    folds = make_folds(len(rows), seed, settings.folds or DEFAULT_FOLDS, subjects=subjects)
    fold_of = np.empty(len(rows), np.int16)
    for number, fold in enumerate(folds):
        fold_of[fold.test] = number
    by_fold = [fit(fold.train) for fold in folds]
    inflation = 1.0 if settings.folds else _CROSS_FITTING_INFLATION
    how = "leave-one-out" if len(folds) == len(rows) else f"{len(folds)}-fold"
    return graph.add(STAGE, CrossFitted, fit(), by_fold, fold_of, target, seed, inflation), how
