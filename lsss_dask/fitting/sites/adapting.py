"""One site's model and its scores, and the model of a new site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.fitting.scoring import to_score
from lsss_dask.fitting.sites.folds import FoldSources
from lsss_dask.learning.calibration import calibrated
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.models.transfer import Adapted, Effort, TargetModel, adapt, fit_alone, for_new_site
from lsss_dask.tasks.folds import Fold
from lsss_dask.tasks.subjects import near_copies
from lsss_dask.tasks.task import Task
from lsss_dask.validation.estimates import Estimate
from lsss_dask.validation.loop import Validation

_MANY_SITES = 50  # from which each gets a lighter model, for the sake of time and size
_ROWS_TO_CALIBRATE = 20_000  # of all sites
_FEWEST_TO_CALIBRATE = 30


@dataclass(frozen=True)
class FittedSite:
    place: int  # among the sample's sources
    model: TargetModel
    estimate: Estimate | None
    as_new_site: Estimate | None
    left_out: Ints  # some of its rows in the sample,
    predictions: Floats  # as a model that saw none of the site predicted them


@dataclass(frozen=True)
class SiteFitter:
    task: Task
    categorical: tuple[int, ...]
    n_sites: int
    seed: int

    def __call__(self, place: int, sample: SourceSample, fold: FoldSources) -> list[FittedSite]:
        """Fit and score one site. The list is empty if it has no usable row."""
        own = np.flatnonzero(sample.source_of == place)
        if not len(own):
            return []
        rows = self._as_target(sample, own)
        model, test_rows, held_out = self._adapted(rows, fold.learnt)
        split, has_own = Fold(np.arange(len(rows)), test_rows), True
        if "tested" in rows.extra:
            split = Fold(*(np.flatnonzero(rows.extra[name]) for name in ("trained", "tested")))
            has_own = bool(len(split.train))
        others = fold.for_testing.model  # None if this is the only site
        if not (len(split.test) and (others or has_own)):
            return [FittedSite(place, model, None, None, own[:0], held_out[:0])]

        validation = Validation(self.task, rows, [split])
        prior = for_new_site(others) if others else model
        as_new, tried = prior.predict(validation.tested.X), model
        if "tested" in rows.extra:
            tried = self._adapted(rows[split.train], fold.for_testing).model if has_own else prior
            held_out = tried.predict(validation.tested.X)
            if has_own and len(split.test) >= _FEWEST_TO_CALIBRATE:
                model = calibrated(model, validation, held_out)
        scored = [to_score(self.task, prior, as_new), to_score(self.task, tried, held_out)]
        found = validation.estimates(validation.measure([np.array(scored)]), 1)
        estimate = found.chosen if found and has_own else None
        unlabelled = found.alone if found and others else None
        most = _ROWS_TO_CALIBRATE // self.n_sites if others else 0
        some = np.argsort(split.test)[:most]  # the sample is in random order
        return [FittedSite(place, model, estimate, unlabelled, own[split.test[some]], as_new[some])]

    def _as_target(self, sample: SourceSample, own: Ints) -> Rows:
        rows = sample.rows[own].assign(weight=sample.weights[own])
        if "subject" in rows.extra or len(rows) < _FEWEST_TO_CALIBRATE:
            return rows
        copies = near_copies(rows.X, list(self.categorical), rows.extra["stratum"])
        return rows.assign(subject=copies)

    def _adapted(self, rows: Rows, learnt: LearntSources) -> Adapted:
        effort: Effort = "light" if self.n_sites > _MANY_SITES else "full"
        if learnt.model:
            return adapt(replace(learnt.model, effort=effort), rows, self.seed)
        return fit_alone(rows, self.task.likelihood, self.categorical, self.seed, effort)


def new_site_model(
    learnt: LearntSources, sample: SourceSample, sites: Sequence[FittedSite]
) -> TargetModel:
    """Return a new site's model, calibrated on the left-out sites with equal weight for each."""
    assert learnt.model
    model, at = for_new_site(learnt.model), np.concatenate([site.left_out for site in sites])
    if len(at) < _FEWEST_TO_CALIBRATE:
        return model
    weights, site_of = sample.weights[at], sample.source_of[at]
    weights = weights / np.bincount(site_of, weights)[site_of]
    rows = sample.rows[at].assign(weight=weights, site=site_of)
    predictions = np.concatenate([site.predictions for site in sites])
    return model.calibrated(rows, predictions, to_shares=True)
