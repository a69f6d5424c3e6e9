"""What the sources say about a new site, found by leaving sites out of a model of the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.boosting import Boosting, BoostingParams
from lsss_dask.models.transfer.learners.gaussian_process import fit_process
from lsss_dask.models.transfer.priors import Priors
from lsss_dask.models.transfer.sites import UnfoldedTrees
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.terms import blocks_of, terms_of
from lsss_dask.models.transfer.training import Training

_N_FOLDS = 3
_PARAMS = {
    "full": BoostingParams(35, 20, 0.22, columns=1, bins=63),
    "light": BoostingParams(20, 12, 0.3, columns=1, bins=63),
}
_MOST_ROWS = {"full": 10_000, "light": 4_000}
_MOST_BLOCKS, _BLOCK_ROWS, _FEWEST_ROWS = 12, 150, 10
_FEWEST_OTHERS = 50  # rows, outside the fold of the largest site
_LOG_SD = 0.7


class SiteStudy(NamedTuple):
    priors: Priors
    rows: Rows  # some of each site
    margins: Floats  # theirs, with the site left out


def study_sites(source: SourceModel, rows: Rows, training: Training) -> SiteStudy | None:
    """Correct a model of the other sites to each site, and see how large each term has to be.

    `source.priors` are what is expected before that. None if hardly any rows are of a second site.
    """
    rows = training.at_most(rows, _MOST_ROWS[training.effort])
    fold_of = _balanced_folds(rows.extra["site"])
    if np.count_nonzero(fold_of) < _FEWEST_OTHERS:
        return None
    blocks, tested, margins = [], [], []
    names: list[str] = []
    for fold in np.unique(fold_of):
        train, test = (rows[np.flatnonzero((fold_of == fold) == side)] for side in (False, True))
        model = _as_one_site(source, train, training)
        for own in _some_sites(test, training):
            guess = model.first_guess(own.X)
            terms = terms_of(model, own, guess, training)
            blocks += blocks_of(terms, guess, training.outputs(own), own)
            names = list(terms)
            tested.append(own)
            margins.append(guess)
    before = source.priors
    found = fit_process(blocks, before.of(names), _LOG_SD, training.likelihood)
    priors = replace(before, **dict(zip(names, np.sqrt(found.variances).tolist(), strict=True)))
    priors = replace(priors, leaves=training.tuning.leaves_factor * priors.leaves)
    return SiteStudy(priors, Rows.stack(tested), np.concatenate(margins))


def _balanced_folds(sites: Ints) -> Ints:
    """Each row's fold: whole sites, largest first, each to the fold that has fewest rows."""
    sizes = np.bincount(sites)
    fold_of, totals = np.zeros(len(sizes), np.intp), np.zeros(_N_FOLDS)
    for site in np.argsort(-sizes, kind="stable"):
        fold_of[site] = totals.argmin()
        totals[fold_of[site]] += sizes[site]
    return fold_of[sites]


def _as_one_site(source: SourceModel, rows: Rows, training: Training) -> SourceModel:
    """A model in which the rows are of one site."""
    level = training.level(rows)
    trees = UnfoldedTrees.of_one_site(Boosting(rows, level, training).fit(_PARAMS[training.effort]))
    return replace(source, shares=np.ones(1), bias=level, unfolded=trees, heads=None)


def _some_sites(rows: Rows, training: Training) -> list[Rows]:
    """Some rows of each of a few sites, spread from the largest to the smallest."""
    sites, sizes = np.unique(rows.extra["site"], return_counts=True)
    sites = sites[sizes >= min(_FEWEST_ROWS, sizes.max())]
    most = max(_MOST_BLOCKS // _N_FOLDS // training.likelihood.n_outputs, 1)
    places = (
        np.flatnonzero(rows.extra["site"] == site) for site in sites[:: -(-len(sites) // most)]
    )
    return [training.prepared(training.at_most(rows[own], _BLOCK_ROWS))[0] for own in places]
