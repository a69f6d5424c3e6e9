"""The graph of `fit`: a selection, and beside it the model.

sample ─► learn the sources ─┬─► adapt to the target ──────────┬─► sum up ─► finish
                             └─► adapt to each fold, and test ─┘
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.fitting.predictor import Predictor, WrittenLabel
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.result import Model, assemble
from lsss_dask.fitting.source_models import add_source_models
from lsss_dask.fitting.summary import FitRecord, ModelSummary
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import LearntSources, SourceSample, add_source_sample
from lsss_dask.models.transfer import TargetModel, column_importances, fit_alone
from lsss_dask.selection.auto.choice import estimates_of
from lsss_dask.selection.auto.stage import AutoStage
from lsss_dask.selection.auto.trials import Trials
from lsss_dask.selection.auto.validation import Validation
from lsss_dask.selection.stages import add_selection
from lsss_dask.settings import Settings
from lsss_dask.tasks.likelihood import Likelihood
from lsss_dask.validation.estimates import Estimates

STAGE = "fitting the model"

_SAMPLE_BYTES_A_ROW = 512  # wider rows are sampled in proportion, so that memory is bounded
_MOST_COLUMNS_NAMED = 20
_SCORER_ROWS = 20_000


def build(
    given: TransferInputs,
    settings: Settings,
    scorer: Any,
    estimator: Any,
    sample_rows: int,
    classes: tuple[WrittenLabel, ...],
) -> Plan[Model]:
    graph, seed, schema = Graph(), settings.seed, given.target_data.schema
    auto = AutoStage.of(given, estimator, seed)
    room = sample_rows * _SAMPLE_BYTES_A_ROW
    sample = add_source_sample(graph, given, seed, sample_rows, room)
    weighing = auto.add_to(graph, sample)  # under any rule: the model is set beside its trials
    by_rule = settings.rule != "auto"
    if scorer is None:
        settings = _with_bounded_scorer(settings, len(given.target))
    job, selection = add_selection(graph, given, settings, scorer, None if by_rule else weighing)

    add, fitting = partial(graph.add, STAGE), (given.task.likelihood, schema, seed)
    target, trials = graph.constant(replace(given.target, frame=None)), graph.constant(auto.trials)
    seen = add(_seen, target, sample, schema)
    learnt, by_fold = add_source_models(graph, given, sample, auto.trials)
    model = add(_adapted, target, learnt, *fitting)
    predictor = add(Predictor, model, schema, classes, seen, given.options.missing)
    tested = [add(_tested, trials, *fold, *fitting) for fold in enumerate(by_fold)]
    n_source = sum(data.n_rows for data in given.sources) - bool(given.skipped) * len(given.target)
    summary = add(_sum_up, predictor, learnt, n_source, trials, weighing[1], tested)
    record = add(FitRecord, summary, selection)
    return job.finish(record, partial(assemble, datasets=given.datasets), "fit")


def _with_bounded_scorer(settings: Settings, n_target: int) -> Settings:
    """A forest on all of a huge target would take ten times as long as the model."""
    if settings.folds or settings.holdout or n_target <= 2 * _SCORER_ROWS:
        return settings
    return replace(settings, holdout=round(1 - _SCORER_ROWS / n_target, 4))


def _seen(target: Rows, sample: SourceSample, schema: Schema) -> Ranges | None:
    return Ranges.of([target.X, sample.rows.X], schema)


def _adapted(
    target: Rows, learnt: LearntSources, likelihood: Likelihood, schema: Schema, seed: int
) -> TargetModel:
    if learnt.model:
        return learnt.adapted(target, seed).model
    return fit_alone(target, likelihood, sorted(schema.categories), seed).model


def _tested(trials: Trials, number: int, *fitting: Any) -> Floats:
    train, test = (trials.target[rows] for rows in trials.folds[number])
    return _adapted(train, *fitting).predict(test.X)


def _sum_up(
    predictor: Predictor,
    learnt: LearntSources,
    n_source: int,
    trials: Trials,
    validation: Validation,
    tested: Sequence[Floats],
) -> ModelSummary:
    estimates, lead = _estimates(trials, validation, tested)
    shares = column_importances(predictor.model, trials.target.X, trials.seed)
    names = predictor.schema.feature_names
    named = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_COLUMNS_NAMED)]
    source = learnt.model
    return ModelSummary(
        predictor=predictor,
        estimates=estimates,
        lead=lead,
        estimator=trials.learner.name,
        n_validated=len(trials.target),
        importances=tuple(
            (names[j] if names else f"column_{j + 1}", float(shares[j])) for j in named
        ),
        n_sampled=source.n_rows if source else 0,
        more_rows_would_help=bool(
            source and source.more_rows_would_help and source.n_rows < 0.9 * n_source
        ),
    )


def _estimates(
    trials: Trials, validation: Validation, tested: Sequence[Floats]
) -> tuple[Estimates | None, tuple[float, float] | None]:
    if validation.baselines is None:
        return None, None
    task = trials.learner.task
    measured = task.measure(
        np.array([*validation.baselines, np.concatenate(tested)]), trials.tested
    )
    estimates = estimates_of(measured, 2, task.metric_name, trials.trained_share)
    lead = estimates.chosen.gain - estimates.pooled.gain
    return estimates, (lead, float(measured.over(1).errors[2]))
