"""The findings of all blocks as an evaluation's summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.evaluation.blocks import BlockEvaluator, Findings
from lsss_dask.evaluation.measuring import Judge, Stated, calibration
from lsss_dask.evaluation.sample import error_of_whole, mean_of, measured
from lsss_dask.evaluation.summary import Coverage, EvaluationSummary, MovedColumn
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.fitting.result import Model
from lsss_dask.names import listing
from lsss_dask.report.words import counted
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.metrics import METRICS
from lsss_dask.tasks.regression import Regression
from lsss_dask.tasks.task import Task
from lsss_dask.tasks.thresholds import operating_points
from lsss_dask.tasks.wild_labels import wild_labels
from lsss_dask.validation.loop import fill_missing_subjects

_MANY_UNKNOWN = 0.05  # with more of the rows in classes that the model lacks, its score fails


@dataclass(frozen=True)
class Claims:
    """What a model said of itself, in the metric that is being measured."""

    score: Stated | None  # for its target, or else for a new site
    by_site: dict[int, Stated | None]  # by the place of its model, if every site has one
    n_labels: int  # that its intervals were set from, or 0 if they were many

    @classmethod
    def of(cls, model: Model, metric: str) -> Self:
        score, same = None, metric == model.metric
        if same and model.estimates:
            score = model.estimates.chosen.value, model.estimates.chosen.error
        if same and (new := model.new_site):  # two errors span to the bad end of its range
            worst = new.low if METRICS[metric].sign > 0 else new.high
            score = new.value, abs(worst - new.value) / 2
        by_site = {
            site.model: (own.value, own.error) if same and (own := site.estimate) else None
            for site in model.sites
        }
        return cls(score, by_site, model.n_target)

    def at(self, site: str, predictor: Predictor) -> Stated | None:
        """Return the score that the model stated for this site."""
        if not predictor.sites:
            return self.score
        return self.by_site.get(predictor.sites.place(site), self.score)


def summary_of(
    evaluating: BlockEvaluator, found: Findings, claims: Claims, described: dict[str, Any]
) -> EvaluationSummary:
    """Return the summary. `described` has the fields that were known before any row was read."""
    predictor, metric, sample = evaluating.predictor, METRICS[evaluating.metric], found.sample
    if not len(sample):
        known = f" that is one of {listing(predictor.classes)}" * bool(found.n_unknown)
        raise InputError(f"no row of the data has a label{known}, and a weight above 0")
    if "subject" in sample.extra:
        sample = sample.assign(subject=fill_missing_subjects(sample.extra["subject"]))
    is_whole = len(sample) == found.n_rows
    value = measured(metric, sample)[0] if is_whole else found.totals.value(evaluating.metric)

    by_site = {name: claims.at(name, predictor) for name in found.site_sizes}
    stated = set(by_site.values()) if claims.by_site and by_site else {claims.score}
    mixed = bool(claims.by_site) and len(by_site) > 1  # no score was stated for sites together
    judge = Judge(_task(predictor, evaluating.metric), None if mixed else stated.pop())
    whole = judge.score("all", found.n_rows, sample, (value, error_of_whole(metric, sample)))
    sites = judge.by_site(sample, found.site_sizes, by_site)
    judged = [site.holds for site in sites if site.holds is not None]
    holds = all(judged) if mixed and judged else whole.holds
    if judge.stated and found.n_unknown > _MANY_UNKNOWN * (found.n_rows + found.n_unknown):
        holds = False
    bins, gap, calibrated = calibration(sample, bool(predictor.classes), evaluating.metric == "mae")
    two_classes = len(predictor.classes) == 2
    probabilities = sample.extra["predicted"]
    if found.n_unknown:  # a fit from the model would refuse them
        described = described | {"model_has_sources": False}
    return EvaluationSummary(
        metric=evaluating.metric,
        value=value,
        error=whole.error,
        stated=judge.stated,
        holds=holds,
        n_unknown=found.n_unknown,
        n_rows=found.n_rows,
        n_sampled=len(sample),
        calibration=bins,
        calibration_error=gap,
        calibrated=calibrated,
        coverage=_coverage(evaluating.level, sample, claims.n_labels),
        thresholds=operating_points(probabilities, sample.y, sample.weights) if two_classes else (),
        sites=sites,
        periods=judge.by_period(sample),
        moved=_moved(predictor, found),
        compared_columns=bool(found.histograms.size),
        not_compared=tuple(dict.fromkeys(name for name, _ in predictor.schema.derived.values())),
        classes=predictor.classes,
        warnings=tuple(_warnings(predictor, found)),
        notes=(f"Rows with no label were left out: {found.n_unlabelled:,}.",)
        * bool(found.n_unlabelled),
        **described,
    )


def _task(predictor: Predictor, metric: str) -> Task:
    if predictor.classes:
        return Classification(classes=tuple(range(len(predictor.classes))), metric_name=metric)
    return Regression(edges=(), spread=1.0, metric_name=metric)


def _coverage(level: float | None, sample: Rows, n_labels: int) -> Coverage | None:
    if level is None:
        return None
    share, error = mean_of(sample.extra["covered"], sample)
    by_chance = (level * (1 - level) / n_labels) ** 0.5 if n_labels else 0.01
    return Coverage(level, share, error, bool(level - share <= 2 * np.hypot(error, by_chance)))


def _moved(predictor: Predictor, found: Findings) -> tuple[MovedColumn, ...]:
    if not (predictor.ranges and predictor.ranges.marginals):
        return ()
    schema, moves = predictor.schema, predictor.ranges.marginals.moves(found.histograms)
    own = (move for move in moves if move.feature not in schema.derived)
    moved = (MovedColumn(schema.column_of(m.feature), m.share, m.how) for m in own)
    return tuple(sorted(moved, key=lambda column: -column.share))


def _warnings(predictor: Predictor, found: Findings) -> Iterator[str]:
    if found.n_unknown:
        yield (
            f"Left out of these figures are {counted(found.n_unknown, 'row')} of classes that the "
            "model does not have, and never predicts."
        )
    if len(wild := found.sample.y[wild_labels(found.sample, predictor.model.likelihood)]):
        yield (
            f"The label {wild[0]:z.10g} lies far from the others, and counts in these figures. If "
            "it is a total or stands for no label, remove its rows or give it to --missing."
        )
    yield from predictor.oddity_counter.notes(found.oddities)
