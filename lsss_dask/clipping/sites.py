"""One panel's sites, each examined against the consensus of the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lsss_dask.arrays import Bools, Floats, Ints, rows_by_value
from lsss_dask.clipping.consensus import Consensus, Panels, outcomes
from lsss_dask.clipping.dependence import Dependence
from lsss_dask.clipping.regions import Region, SiteRows, fit_region
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.summary import REVERSED
from lsss_dask.validation.loop import fill_missing_subjects

_FEWEST_ROWS = 10
_BLATANT = 9  # variances of a numeric label; classes never come near it


@dataclass(frozen=True)
class SiteDiagnosis:
    """What one site's references show. Arrays have an entry for each of `references`."""

    site: int
    references: Ints
    model: Consensus | None  # that it was judged by, unless that was the first round's vote
    consensus: Floats
    agreement: float  # the correlation of its labels with the consensus
    dependence: Dependence
    region: Region  # the likeliest, whether or not the site has a fault
    log_bayes_factor: float
    prior_log_odds: Floats  # that a row is in the region
    log_ratios: Floats  # by which the fault explains its label better
    agreement_in_region: float
    n_in_region: float  # independent rows
    #: How far the fault is from the consensus. For classes, its log Bayes factor for each row of
    #: the site; for numbers, the mean square by which it moves the labels in the region.
    distance: float

    @property
    def is_reversed(self) -> bool:
        """Whether labels in the region run against the consensus, by two standard errors."""
        return bool(self.agreement_in_region + 2 / max(self.n_in_region, 1) ** 0.5 < REVERSED)

    @property
    def is_blatant(self) -> bool:
        """Whether labels are reversed or far beyond bounds, as merely different sites' are not."""
        return self.is_reversed or self.distance > _BLATANT

    @property
    def log_odds(self) -> Floats:
        """The log odds that each row's label is faulty."""
        return self.prior_log_odds + self.log_ratios


def examine_panel(
    sample: ScoredSample,
    panels: Panels,
    panel: int,
    trusted: Bools,
    majority: Floats | None,
    design_effect: float,
) -> list[SiteDiagnosis]:
    """Examine sites by the `majority` opinion, or else by other panels' `trusted` references."""
    references = sample.references
    in_panel = panels.panel_of[references.sources] == panel
    rows = np.flatnonzero(in_panel & panels.known.ravel()[references.strata] & (sample.weights > 0))
    model = panels.fit(sample, trusted & ~in_panel) if len(rows) and majority is None else None
    consensus = model.predict(sample.rows.X[rows]) if model else None
    if majority is not None:
        consensus = majority[rows]
    return [
        _examine(sample, panels, model, consensus[own], rows[own], design_effect)
        for own in rows_by_value(references.sources[rows]).values()
        if consensus is not None and len(own) >= _FEWEST_ROWS
    ]


def correlation(consensus: Floats, y: Floats, weights: Floats) -> float:
    """Return the labels' correlation with the consensus, over all classes; 0 if one is constant."""
    shares = weights / (weights.sum() or 1)
    a, b = (each - shares @ each for each in (consensus, outcomes(consensus, y)))
    ab, aa, bb = (float(shares @ each.sum(axis=1)) for each in (a * b, a * a, b * b))
    return ab / max(float(np.sqrt(aa * bb)), 1e-6)


def _examine(
    sample: ScoredSample,
    panels: Panels,
    model: Consensus | None,
    consensus: Floats,
    own: Ints,
    design_effect: float,
) -> SiteDiagnosis:
    given, points = sample.rows[own], sample.references.points[own]
    site, y = int(sample.references.sources[own[0]]), panels.labels(given.y)
    weights = _as_independent_rows(sample.weights[own], given.extra.get("subject"))
    weights *= min(len(own) / design_effect / weights.sum(), 1)
    rows = SiteRows(panels.gate_features(given.X, points), consensus, y, weights)
    standing_out = sample.standing_out[own]
    errors = outcomes(consensus, y) - consensus
    elsewhere = sample.references.points[
        np.flatnonzero(sample.references.sources != site)[: len(own)]
    ]
    agreement = correlation(consensus, y, weights)
    # Classes that follow the consensus, though with other shares, merely differ.
    may_be_whole = not panels.n_classes or agreement < -REVERSED
    region, log_bayes_factor = fit_region(rows, panels.n_classes, may_be_whole)
    outside = -region.prior_log_odds(rows.features)
    if agreement < REVERSED and correlation(consensus, y, weights * expit(outside)) < -REVERSED:
        region = region.everywhere()  # no part of the site follows the consensus
    prior, log_ratios = region.prior_log_odds(rows.features), region.log_ratios(consensus, y)
    if panels.n_classes:
        distance = max(log_bayes_factor, 0) / weights.sum()
    else:
        moves = (region.faulty.predict(consensus) - region.sound.predict(consensus))[:, 0]
        distance = np.average(moves**2, weights=weights * expit(prior + log_ratios) + 1e-12)
    return SiteDiagnosis(
        site=site,
        references=own,
        model=model,
        consensus=consensus,
        agreement=agreement,
        dependence=Dependence.of(errors[~standing_out], points[~standing_out], elsewhere),
        region=region,
        log_bayes_factor=log_bayes_factor,
        prior_log_odds=prior,
        log_ratios=log_ratios,
        agreement_in_region=correlation(consensus, y, weights * expit(prior)),
        n_in_region=float(weights @ expit(prior)),
        distance=float(distance),
    )


def _as_independent_rows(weights: Floats, subjects: Ints | None) -> Floats:
    """Scale weights to add up to Kish's effective sample size, in which a subject is one draw."""
    totals: Floats | Ints = weights
    if subjects is not None:
        totals = np.bincount(
            np.unique(fill_missing_subjects(subjects), return_inverse=True)[1], weights
        )
    return weights * float(totals.sum() / (totals @ totals))
