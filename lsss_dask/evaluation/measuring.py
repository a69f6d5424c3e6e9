"""Scores by site and period, and calibration, from the sample of the predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from lsss_dask.arrays import Ints, rows_by_value
from lsss_dask.data.rows import Rows
from lsss_dask.evaluation.periods import periods_of
from lsss_dask.evaluation.sample import mean_of, measured, median_of
from lsss_dask.evaluation.summary import CalibrationBin, Score
from lsss_dask.explain.terms import FEWEST_QUOTED
from lsss_dask.labels import Coded
from lsss_dask.tasks.task import Task
from lsss_dask.validation.estimates import are_enough, unseen_error

_TOLERANCE = 2.0  # standard errors
_BY_CHANCE = {"auc": 0.5, "r2": 0.0}
_MOST_SITES = 1_000
_MOST_BINS, _ROWS_A_BIN = 10, 50
_LARGE_GAP = 0.1  # of the labels' standard deviation
_FALSE_ALARMS = 0.01


Stated: TypeAlias = tuple[float, float]  # a score and its standard error


@dataclass(frozen=True)
class Judge:
    """Compares scores with the one that the model stated."""

    task: Task
    stated: Stated | None

    def score(self, name: str, n_rows: int, rows: Rows, found: Stated, n_looks: int = 1) -> Score:
        """Judge a value and error that were `found` on these rows, as one of `n_looks` such."""
        value, error = found[0], max(found[1], unseen_error(self.task, rows))
        holds = None
        if self.stated and are_enough(self.task, rows) and not np.isnan(value):
            (stated, stated_error), errors = self.stated, -ndtri(ndtr(-_TOLERANCE) / n_looks)
            shortfall = self.task.metric.sign * (stated - value)
            # However vague a claim was, a model that is now worse than chance has not kept it.
            chance = _BY_CHANCE.get(self.task.metric_name, -np.inf)
            is_useless = value + errors * error < chance < stated
            holds = bool(shortfall <= errors * np.hypot(error, stated_error) and not is_useless)
        return Score(name, n_rows, value, error, self.stated, holds)

    def by_site(
        self, sample: Rows, counts: Mapping[str, int], stated: Mapping[str, Stated | None]
    ) -> tuple[Score, ...]:
        """Score the largest sites, worst first, each against what was `stated` for it."""
        if len(counts) < 2:
            return ()
        sites = Coded.of(sample.groups, "the data").compact()
        names = list(map(str, sites.values))
        named = [(name, counts.get(name, 0), rows) for name, rows in _split(sites.places, names)]
        largest = sorted(named, key=lambda site: -site[1])[:_MOST_SITES]
        scores = self._scores(
            sample, [site for site in largest if site[1] >= FEWEST_QUOTED], stated
        )
        sign = self.task.metric.sign
        return tuple(sorted(scores, key=lambda score: (np.isnan(score.value), sign * score.value)))

    def by_period(self, sample: Rows) -> tuple[Score, ...]:
        if "time" not in sample.extra:
            return ()
        dated = sample[np.flatnonzero(np.isfinite(sample.extra["time"]))]
        if not len(dated):
            return ()
        names, places = periods_of(dated.extra["time"])
        sizes = 1 / dated.extra["chance"]
        periods = [(name, round(sizes[rows].sum()), rows) for name, rows in _split(places, names)]
        periods = [period for period in periods if period[1] >= FEWEST_QUOTED]
        return tuple(self._scores(dated, periods, {})) if len(periods) > 1 else ()

    def _scores(
        self,
        sample: Rows,
        parts: Sequence[tuple[str, int, Ints]],
        stated: Mapping[str, Stated | None],
    ) -> Iterator[Score]:
        for name, n_rows, places in parts:
            own, rows = replace(self, stated=stated.get(name, self.stated)), sample[places]
            yield own.score(name, n_rows, rows, measured(self.task.metric, rows), len(parts))


def calibration(
    sample: Rows, of_classes: bool, of_medians: bool
) -> tuple[tuple[CalibrationBin, ...], float, bool]:
    """Return bins of about equal weight, the mean gap in them, and whether that gap is harmless."""
    predicted, observed = sample.extra["predicted"], sample.extra["observed"]
    n_bins = min(max(len(sample) // _ROWS_A_BIN, 1), _MOST_BINS)
    shares = np.arange(1, n_bins) / n_bins
    edges = np.quantile(predicted, shares, weights=sample.weights, method="inverted_cdf")
    places, bins = np.searchsorted(edges, predicted), []
    for rows in rows_by_value(places).values():
        part = sample[rows]
        mean = float(np.average(predicted[rows], weights=part.weights))
        gap, error = (median_of if of_medians else mean_of)(observed[rows] - predicted[rows], part)
        if of_classes:  # a bin with no positive row has no spread, and yet is uncertain
            error = max(error, (mean * (1 - mean) / len(rows)) ** 0.5)
        share = float(part.weights.sum() / sample.weights.sum())
        bins.append(CalibrationBin(share, mean, mean + gap, error))
    gap = sum(each.share * abs(each.observed - each.predicted) for each in bins)
    statistic = sum(((b.observed - b.predicted) / max(b.error, 1e-100)) ** 2 for b in bins)
    spread = float(np.cov(observed, aweights=sample.weights, ddof=0)) ** 0.5
    harmless = gap < _LARGE_GAP * spread or chdtrc(len(bins), statistic) > _FALSE_ALARMS
    return tuple(bins), gap, bool(harmless or len(sample) < FEWEST_QUOTED)


def _split(places: Ints, names: Sequence[str]) -> Iterator[tuple[str, Ints]]:
    """Yield each name that has rows, with their numbers."""
    return ((names[place], rows) for place, rows in rows_by_value(places).items())
