"""What the test on left-out sites must show for rows to go, and what each site's removal gains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.summary import Gain
from lsss_dask.clipping.suspects import Suspects
from lsss_dask.clipping.validation import Trial
from lsss_dask.tasks.metrics import Measured

_NOTHING, _REGIONS, _CLUSTERS, _BOTH = range(4)  # the removals that are tried

_CLEAR = 3  # standard errors, since the tested sites helped to find the suspects
_MOST_FOLDS = 0.75  # so with two or three, every one must gain
_MANY = 0.05  # of all rows; real sites without a fault seldom have so many in clusters
_GAIN_OVER_LOSS = 5  # one model's loss is passed over if the other gains this many times as much
_MOST_SITES_APART = 8

ByFold = Sequence[Floats | None]


@dataclass(frozen=True)
class RemovalDecision:
    removable: Bools  # of the references: those whose removal passed the test
    region_sites: frozenset[int]  # the sites whose regions go
    gains: tuple[Gain, ...]  # of that removal, or else of the one that failed
    #: For the sites that lose most: what removing their rows gains, once the others' are gone.
    site_gains: Mapping[int, Gain] = field(default_factory=dict)


def trial_of_kinds(sample: ScoredSample, suspects: Suspects) -> Trial:
    """Plan to try four removals: nothing, the regions, the clusters, and both."""
    regions, clusters = map(sample.within_limits, (suspects.log_odds > 0, suspects.in_clusters))
    removals = [np.zeros_like(regions), regions, clusters, regions | clusters]
    return Trial.of(sample, suspects, removals)


def weigh(
    sample: ScoredSample, suspects: Suspects, trial: Trial, by_fold: ByFold
) -> RemovalDecision:
    """Test the regions first, and then the clusters on top of what that decided."""
    # A linear model extrapolates wildly to some sites, so the trees decide where there are any.
    of_regions = trial.compare(by_fold, trial.models[-1], _NOTHING, _REGIONS)
    base = _REGIONS if regions_pass(of_regions, suspects.are_blatant) else _NOTHING
    share = sample.rows_behind(suspects.in_clusters) / sample.references.sizes.sum()
    are_many = bool(share >= _MANY) and suspects.errors_are_independent
    clusters_go = clusters_pass(_gains(trial, by_fold, base, base + _CLUSTERS), are_many)
    removable = ((suspects.log_odds > 0) & bool(base)) | (suspects.in_clusters & clusters_go)
    chosen = base + _CLUSTERS * clusters_go
    sites = frozenset(each.site for each in suspects.blamed if base)
    return RemovalDecision(removable, sites, _gains(trial, by_fold, _NOTHING, chosen or _BOTH))


def regions_pass(folds: Sequence[Measured], are_blatant: bool) -> bool:
    """Say whether most folds gain, and clearly so. Blatant faults need only not clearly lose."""
    if not folds:
        return False
    if are_blatant:
        mean = Measured.mean(folds).over(0)
        return bool(mean.values[1] > -2 * mean.errors[1])
    gains, errors = np.transpose([(f.over(0).values[1], f.over(0).errors[1]) for f in folds])
    combined = (gains / np.maximum(errors, 1e-12)).sum() / len(folds) ** 0.5  # Stouffer's z
    return bool(combined > _CLEAR and np.mean(gains > 0) >= _MOST_FOLDS)


def clusters_pass(gains: Sequence[Gain], are_many: bool) -> bool:
    """Say whether one model clearly gains and none loses. Many rows go unless all models lose.

    A far cluster tilts a linear model and is nothing to trees, so both are asked.
    """
    if not gains:
        return False
    best = max(each.gain for each in gains)
    if are_many:
        return best > 0 or all(each.gain > -2 * each.error for each in gains)
    loses = any(-each.gain > max(each.error, best / _GAIN_OVER_LOSS) for each in gains)
    return not loses and any(each.gain > _CLEAR * each.error for each in gains)


def trial_of_sites(sample: ScoredSample, trial: Trial, evidence: RemovalDecision) -> Trial:
    """Plan to put back each site's rows in turn, for one kind of model."""
    sites, removed = sample.references.sources, evidence.removable & trial.removals[_BOTH]
    if len(apart := _sites_apart(sample, evidence)) < 2:
        return replace(trial, validation=replace(trial.validation, folds=[]))
    removals = [removed, *(removed & (sites != site) for site in apart)]
    return replace(trial, models=(_deciding(evidence).model,), removals=removals)


def by_site(
    sample: ScoredSample,
    suspects: Suspects,
    evidence: RemovalDecision,
    trial: Trial,
    by_fold: ByFold,
) -> RemovalDecision:
    """Add each site's own gain, and spare a doubtful region that only rode on the others' gain."""
    apart = _sites_apart(sample, evidence)
    if len(apart) == 1:
        return replace(evidence, site_gains={apart[0]: _deciding(evidence)})
    gains = {s: g for n, s in enumerate(apart, 1) for g in _gains(trial, by_fold, n, 0)}
    spared = {
        each.site
        for each in suspects.blamed
        if (own := gains.get(each.site)) and own.gain < -own.error and not each.is_blatant
    } & evidence.region_sites
    removable = evidence.removable & ~np.isin(sample.references.sources, list(spared))
    return RemovalDecision(removable, evidence.region_sites - spared, evidence.gains, gains)


def _deciding(evidence: RemovalDecision) -> Gain:
    """Return the trees' gain if regions go, or else that of the model that gains most surely."""
    if evidence.region_sites:
        return evidence.gains[-1]
    return max(evidence.gains, key=lambda each: each.gain - each.error)


def _sites_apart(sample: ScoredSample, evidence: RemovalDecision) -> list[int]:
    """Return the few sites that lose the most rows."""
    references = sample.references
    going = evidence.removable & sample.unprotected
    losses = np.bincount(references.sources, references.weights * going)
    return [int(s) for s in np.argsort(-losses, kind="stable")[:_MOST_SITES_APART] if losses[s]]


def _gains(trial: Trial, by_fold: ByFold, before: int, after: int) -> tuple[Gain, ...]:
    gains = []
    for model in trial.models:
        if folds := trial.compare(by_fold, model, before, after):
            measured = Measured.mean(folds)
            values = measured.values[0], measured.over(0).values[1], measured.over(0).errors[1]
            gains.append(Gain(model, *map(float, values)))
    return tuple(gains)
