"""Learning the source: boosted trees beside a smooth model, and then how its sites differ."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.error_shape import error_shape
from lsss_dask.models.transfer.heads import fit_heads
from lsss_dask.models.transfer.label_scale import with_best_scale
from lsss_dask.models.transfer.learners.boosting import suits_trees
from lsss_dask.models.transfer.learners.margin import Margin
from lsss_dask.models.transfer.learners.network import train_network
from lsss_dask.models.transfer.learners.stacking import stack
from lsss_dask.models.transfer.learners.trend import fit_trend
from lsss_dask.models.transfer.priors import Priors
from lsss_dask.models.transfer.site_study import study_sites
from lsss_dask.models.transfer.site_trees import fit_site_trees
from lsss_dask.models.transfer.sites import unfold, with_site_column
from lsss_dask.models.transfer.source import Heads, SourceModel, ranks_of
from lsss_dask.models.transfer.training import LARGE, Effort, Training, is_wide
from lsss_dask.models.trees import CompiledTrees, Trees
from lsss_dask.tasks.likelihood import Likelihood, Numbers

_RANKED_SITES, _MIXED_SITES = 250, 32
_VALIDATION_FRACTIONS, _ENOUGH_HELD_OUT = (0.03, 0.1), 300
_FEWEST_ROWS = 100  # from which any are held out
_HALF_SHARE = 100  # rows, with which a site counts half as much as a large one
_SHIFT_SD = 0.25  # for each unit of log odds by which a class is rarer than about a quarter
_SEEN_ROWS = 10_000  # of the training rows, for their loss and the shape of their errors


def fit_source(
    rows: Rows,
    likelihood: Likelihood,
    categorical: Sequence[int] = (),
    seed: int = 0,
    threads: int = 1,
    effort: Effort = "full",
) -> SourceModel:
    """A model of a sample of the source. Light effort is quicker, here and in all that follows."""
    sites = rows.extra.get("site", np.zeros(len(rows), np.intp))
    sizes = np.bincount(sites)
    ranked = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _RANKED_SITES)]
    training = Training(likelihood, tuple(map(int, categorical)), effort, seed)
    rows, _ = training.prepared(rows.assign(site=ranks_of(sites, ranked), subject=None))
    training = with_best_scale(rows, training)
    likelihood = training.likelihood
    fold = (
        training.holdout(rows, _validation_fraction(rows, effort))
        if len(rows) >= _FEWEST_ROWS
        else None
    )
    train, test = (rows[fold.train], rows[fold.test]) if fold else (rows, rows)

    trees, heads = _fit_learners(train, test if fold else None, training, threads)
    trees, heads, bias = _blend(trees, heads, train, test, training)
    largest = sizes[ranked[: min(_MIXED_SITES, max(256 // likelihood.n_outputs, 1))]]
    shares = largest / (largest + _HALF_SHARE)
    model = SourceModel(
        likelihood, training.categorical, effort, len(rows), ranked, shares / shares.sum(),
        training.level(rows), bias, trees, unfold(trees, len(shares)) if trees else None, heads,
        Priors.broad(training.tuning, 1),
    )  # fmt: skip
    model = _with_errors(model, training.at_most(train, _SEEN_ROWS), test, training)
    evenly = _sites_weighed_evenly(rows)
    if trees and not is_wide(rows):
        model = _for_other_sites(model, evenly, training)
    if fold and likelihood.n_classes and not is_wide(rows):
        model = _with_true_shares(model, evenly, evenly[fold.test], training)
    return model


def _for_other_sites(model: SourceModel, rows: Rows, training: Training) -> SourceModel:
    """Add the priors and intervals found by leaving sites out, and the pooled model."""
    if not (study := study_sites(model, rows, training)):
        return model
    likelihood, intervals, pooled = training.likelihood, model.intervals, None
    if intervals and isinstance(likelihood, Numbers):
        predictions = likelihood.predictions(study.margins)
        intervals = intervals.rescored(likelihood, study.rows, predictions)
    if training.effort == "full" and len(rows) < LARGE:
        pooled = _fit_pooled(rows, training)
    return replace(model, priors=study.priors, pooled=pooled, intervals=intervals)


def _with_true_shares(
    model: SourceModel, rows: Rows, test: Rows, training: Training
) -> SourceModel:
    """Shift the margins, so that a rare class's mean probability on `test` rows nears its share.

    Learners memorise a rare class, and so think it rarer still among new rows. The few that are
    held out say little of its share, but all the `rows` say it well.
    """
    likelihood = training.likelihood
    predicted = likelihood.mean(model.first_guess(test.X))
    mean = np.average(predicted, 0, test.weights)
    level = training.level(rows)
    noise = np.linalg.norm(test.weights[:, None] * (predicted - mean), axis=0) / test.weights.sum()
    noise /= mean * (1 - mean)
    prior_sd = _SHIFT_SD * np.maximum(abs(level) - 1, 0)
    shift = (level - likelihood.link(mean)) * prior_sd**2 / (prior_sd**2 + noise**2 + 1e-12)
    pooled = model.pooled and replace(model.pooled, bias=model.pooled.bias + shift)
    return replace(model, bias=model.bias + shift, pooled=pooled)


def _fit_pooled(rows: Rows, training: Training) -> Margin:
    """One model for all sites.

    Told the site, a learner puts down to it what the columns could explain at a new one.
    """
    if training.tuning.pooled_is_trend:
        return fit_trend(rows, training)
    as_one_site = rows.assign(site=np.zeros(len(rows), np.intp))
    return train_network(as_one_site, replace(training, seed=training.seed + 1))


def _sites_weighed_evenly(rows: Rows) -> Rows:
    """Reweigh the rows so that each site's total is its share in the first guess."""
    sites = rows.extra["site"]
    weights = rows.weights / (np.bincount(sites, rows.weights) + _HALF_SHARE)[sites]
    return rows.assign(weight=weights / weights.mean())


def _validation_fraction(rows: Rows, effort: Effort) -> float:
    """The validation fraction: 3 to 10%, aiming at 300 rows; 10% for light effort or wide data."""
    least, most = _VALIDATION_FRACTIONS
    if effort == "light" or is_wide(rows):
        return most
    return min(max(_ENOUGH_HELD_OUT / len(rows), least), most)


def _fit_learners(
    train: Rows, test: Rows | None, training: Training, threads: int
) -> tuple[Trees | None, Heads | None]:
    """Fit the trees and the heads, as far as each suits the rows.

    With many rows the network needs no trees to guide it, and runs beside them on a thread.
    """
    if training.has_many_classes or not suits_trees(train):
        return None, fit_heads(train, training)
    if training.effort == "light" and not is_wide(train):
        return fit_site_trees(train, test, training, threads), None
    if len(train) < LARGE:
        trees = fit_site_trees(train, test, training, threads)
        return trees, fit_heads(train, training, trees)
    with ThreadPoolExecutor(min(threads, 2)) as pool:
        boosting = pool.submit(fit_site_trees, train, test, training, max(threads - 1, 1))
        heads = pool.submit(fit_heads, train, training)
        return boosting.result(), heads.result()


def _blend(
    trees: Trees | None, heads: Heads | None, train: Rows, test: Rows, training: Training
) -> tuple[Trees | None, Heads | None, Floats]:
    """The trees and the heads, each times its weight, and a bias."""
    sites = test.extra["site"]
    margins = [CompiledTrees(trees).sums(with_site_column(test.X, sites))] if trees else []
    margins += [heads.margins(test.X, sites)] if heads else []
    share = 0.5 if is_wide(train) else training.tuning.network_weight
    prior_means = [1 - share, share] if trees and heads else [1]
    prior_sds = [1e-3 if test is train else 0.5 if is_wide(train) else 0.1] * len(margins)
    level = np.average(np.tensordot(prior_means, margins, 1), 0, test.weights)
    level += prior_means[0] * training.level(train) if trees else 0
    weights, bias = stack(margins, test, training.likelihood, prior_means, prior_sds, level)
    if trees:
        trees = replace(trees, values=weights[0] * trees.values)
    if heads:
        heads = replace(heads, weights=weights[-1] * heads.weights, bias=weights[-1] * heads.bias)
    return trees, heads, bias


def _with_errors(model: SourceModel, seen: Rows, test: Rows, training: Training) -> SourceModel:
    """Add the size and the shape of its errors, and priors for when no site can be left out."""
    likelihood = training.likelihood
    on_seen, on_test = (model.margins(rows.X, rows.extra["site"]) for rows in (seen, test))
    dispersion = likelihood.dispersion(on_test, training.outputs(test), test.weights)
    training_loss, loss = (
        float(np.average(likelihood.losses(margins, training.outputs(rows))[0], 0, rows.weights))
        for rows, margins in ((seen, on_seen), (test, on_test))
    )
    intervals = None
    if isinstance(likelihood, Numbers):
        intervals = error_shape(likelihood, seen, likelihood.predictions(on_seen), training)
    priors = Priors.narrow(training.tuning, dispersion**0.5)
    return replace(
        model, priors=priors, intervals=intervals, dispersion=dispersion, loss=loss,
        training_loss=training_loss,
    )  # fmt: skip
