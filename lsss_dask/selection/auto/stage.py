"""The stage of a selection in which `auto` validates its candidates.

    fit a scorer per fold ─► try each source in each fold ─► decide ─► try them together ─► cuts

It works on the samples that the scoring pass collected, so no source is read again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, Self, TypeAlias

import numpy as np
from dask.task_spec import TaskRef
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from lsss_dask.arrays import Floats
from lsss_dask.conformal.cut import Cut
from lsss_dask.conformal.rules import Evidence
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.sampling import Sampler
from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.models import models, scorers
from lsss_dask.models.learner import default_estimator
from lsss_dask.models.models import FrameBuilder, ScoringModel
from lsss_dask.selection.auto import choosing
from lsss_dask.selection.auto.candidates import ALONE, CANDIDATES, POOLED, Mixture, SourceSample
from lsss_dask.selection.auto.choosing import Decision
from lsss_dask.selection.auto.trials import Trials, sampler
from lsss_dask.selection.blocks import Scored, Scoring
from lsss_dask.selection.graph import Choice, SelectGraph
from lsss_dask.selection.inputs import SelectInputs
from lsss_dask.selection.outcome import AutoOutcome, Estimates, describe
from lsss_dask.selection.scorer import columns_for
from lsss_dask.selection.summary import SourceTest

Joint: TypeAlias = tuple[Mixture, Estimates]

STAGE = "validating"

_FOLD_TREES = 30  # they only order the sample; how much of it to keep comes from the full forest
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS = 4_000, 500
_SAMPLE_BYTES, _MOST_SAMPLE_BYTES = 1 << 23, 1 << 26  # the second only to match a large target
_MOST_SOURCES, _MOST_CLASSES = 4, 10  # for a full sample: the work grows with each of them


@dataclass(frozen=True)
class AutoStage:
    given: SelectInputs
    trials: Trials
    scorer: Any
    seed: int

    @classmethod
    def of(cls, given: SelectInputs, scorer: Any, estimator: Any, seed: int) -> Self:
        schema = given.target_data.schema
        if estimator is None:
            estimator = default_estimator(sorted(schema.categories))
        estimator = _ready_to_validate(estimator, seed)
        trials = Trials.of(estimator, columns_for(estimator, schema), given.target, seed)
        return cls(given, trials, scorer, seed)

    def sampler(self, source: Dataset) -> Sampler:
        n_classes, n_sources = len(self.given.target.classes), len(self.given.sources)
        n_target, row_bytes = len(self.trials.target.codes), max(source.row_bytes, 1)
        room = max(_SAMPLE_BYTES // row_bytes, min(n_target, _MOST_SAMPLE_BYTES // row_bytes))
        size = min(max(_SAMPLE_ROWS, 2 * n_target), room)
        share = min(_MOST_SOURCES / n_sources, 1) * min(_MOST_CLASSES / n_classes, 1)
        size = max(round(size * share), _FEWEST_SAMPLE_ROWS)
        return sampler(source.n_rows, size, n_classes, self.seed)

    def add_to(self, job: SelectGraph) -> Choice:
        graph, scoring, tests = job.graph, job.scoring, job.tests
        add, trials = partial(graph.add, STAGE), graph.constant(self.trials)
        offers = [add(_offer, trials, *each) for each in zip(job.evidence, job.merged, strict=True)]
        decisions: list[TaskRef] = []
        joint = None
        if self.trials.held_out:
            folds = list(enumerate(self._fold_scorers(graph, trials, scoring)))
            alone = [add(Trials.run, trials, fold, (), (), ((),)) for fold, _ in folds]
            for offer, test in zip(offers, tests, strict=True):
                tried = [add(_try_source, trials, *fold, offer) for fold in folds]
                shortfall = add(Trials.shortfall, trials, offer)
                decisions.append(add(_decide, trials, alone, tried, test, shortfall, self.seed))
            if len(offers) > 1:
                plans = add(choosing.joint_plans, decisions)
                tried = [add(_try_plans, trials, *fold, offers, plans) for fold in folds]
                joint = add(_decide_jointly, trials, plans, tried, decisions, self.seed)
        decided = (trials, offers, decisions, joint)
        return Choice(add(_cuts, *decided), not self.trials.weighted, add(_outcomes, *decided))

    def _fold_scorers(self, graph: Graph, trials: TaskRef, scoring: TaskRef) -> list[TaskRef]:
        n_folds, model = len(self.trials.held_out), self.scorer
        if isinstance(model, FrozenEstimator):  # it has seen no target row
            return [graph.add(STAGE, _prefit_model, scoring)] * n_folds
        if model is None:
            model = scorers.default_forest(self.seed).set_params(n_estimators=_FOLD_TREES)
        columns = columns_for(model, self.given.target_data.schema)
        seeded = models.seeded(model, self.seed)
        return [graph.add(STAGE, _fit_scorer, trials, k, seeded, columns) for k in range(n_folds)]


def _ready_to_validate(estimator: Any, seed: int) -> Any:
    models.require_classifier("estimator", estimator)
    if isinstance(estimator, FrozenEstimator):
        raise InputError("the estimator is trained on each candidate, so it cannot be frozen")
    return models.seeded(estimator, seed)


def _prefit_model(scoring: Scoring) -> ScoringModel:
    assert isinstance(scoring.scorer, scorers.HeldOut)
    return scoring.scorer.model


def _fit_scorer(
    trials: Trials, fold: int, model: Any, columns: FrameBuilder | None
) -> ScoringModel:
    return scorers.fit_rows(model, trials.target, trials.training_rows(fold), columns)


def _offer(trials: Trials, evidence: Evidence, scored: Scored) -> SourceSample:
    assert scored.sample is not None
    return SourceSample.of(evidence, scored.sample, trials.whole_target)


def _try_source(trials: Trials, fold: int, scorer: ScoringModel, offer: SourceSample) -> Floats:
    """Every candidate but the first, the target alone, which all sources share."""
    return _try_plans(trials, fold, scorer, [offer], [(each,) for each in CANDIDATES[1:]])


def _try_plans(
    trials: Trials,
    fold: int,
    scorer: ScoringModel,
    offers: Sequence[SourceSample],
    plans: Sequence[Mixture],
) -> Floats:
    places = [
        offer.places(scorer.scores(offer.X, offer.codes)) if len(offer.codes) else np.empty(0)
        for offer in offers
    ]
    return trials.run(fold, offers, places, plans)


def _decide(
    trials: Trials,
    alone: Sequence[Floats],
    tried: Sequence[Floats],
    test: SourceTest,
    shortfall: float,
    seed: int,
) -> Decision:
    beliefs = np.concatenate([np.hstack(alone), np.hstack(tried)])
    return choosing.decide(beliefs, trials.held_out_codes, test.p_value, shortfall, seed)


def _decide_jointly(
    trials: Trials,
    plans: Sequence[Mixture],
    tried: Sequence[Floats],
    decisions: Sequence[Decision],
    seed: int,
) -> Joint:
    return choosing.decide_jointly(plans, np.hstack(tried), trials.held_out_codes, decisions, seed)


def _plan(n_sources: int, decisions: Sequence[Decision], joint: Joint | None) -> Mixture:
    if joint:
        return joint[0]
    return (decisions[0].candidate,) if decisions else (ALONE,) * n_sources


def _cuts(
    trials: Trials,
    offers: Sequence[SourceSample],
    decisions: Sequence[Decision],
    joint: Joint | None,
) -> list[Cut]:
    chosen = zip(offers, _plan(len(offers), decisions, joint), strict=True)
    return [offer.cut(candidate, trials.weighted) for offer, candidate in chosen]


def _outcomes(
    trials: Trials,
    offers: Sequence[SourceSample],
    decisions: Sequence[Decision],
    joint: Joint | None,
) -> list[AutoOutcome]:
    model, weighted = trials.estimator, trials.weighted
    name = type(model[-1] if isinstance(model, Pipeline) else model).__name__
    outcomes = []
    for offer, candidate, own in zip_longest(
        offers, _plan(len(offers), decisions, joint), decisions
    ):
        weights = [weight for weight in offer.row_weights(candidate).tolist() if weight]
        outcomes.append(
            AutoOutcome(
                choice=describe(candidate.rows, weights, weighted),
                rows=candidate.rows if weights else ALONE.rows,
                estimator=name,
                alike=own is not None and own.start == POOLED,
                estimates=own.estimates if own else None,
                together=joint[1] if joint else None,
            )
        )
    return outcomes
