"""Which sites have a fault. The consensus is refitted without the suspects until they settle.

Real sites all differ, and with enough rows every difference is significant. So a region is a fault
only if the consensus is of no use in it, or is far off.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.clipping.clusters import find_clusters
from lsss_dask.clipping.consensus import Panels, own_opinion
from lsss_dask.clipping.dependence import Dependence
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.sites import SiteDiagnosis, examine_panel
from lsss_dask.clipping.summary import REVERSED, UNRELATED

N_REFITS = 3

_SETTLED = 0.1  # the share of suspects that may still change in the last round
_LEAST_LOG_BAYES_FACTOR = 3
_LEAST_SHARE = 0.03  # of a site; smaller faults are left to the search for clusters
_FAR_CLASSES = 0.12  # nats for each row of the site
_FAR_NUMBERS = 1.5  # variances of the label
_TIMES_TYPICAL = 2  # a fault that is not reversed must be this many times the typical distance
_MOST_IN_CLUSTERS, _MOST_NATS = 0.7, 2  # a share of a region's evidence; what one row adds to it
_CORRELATED_ERRORS = 0.3
_MOST_DESIGN_EFFECT = 2  # above it, rows are near copies


@dataclass(frozen=True)
class Suspects:
    clusters: Bools  # of the references
    examined: tuple[SiteDiagnosis, ...] = ()
    regions: tuple[SiteDiagnosis, ...] = ()  # the sites with a contradicting region, worst first
    settled: bool = False

    @property
    def are_outvoted(self) -> bool:
        """Whether enough sites agree for the others to be blamed."""
        n_sites, n_reversed = len(self.examined), sum(each.is_reversed for each in self.regions)
        return n_sites - len(self.regions) >= max(2, n_sites / 3) and 2 * n_reversed < n_sites

    @property
    def blamed(self) -> tuple[SiteDiagnosis, ...]:
        return self.regions if self.are_outvoted else ()

    @property
    def are_blatant(self) -> bool:
        # Among near copies, a few hard cases repeated many times can look blatant by chance.
        is_chance = self.dependence.design_effect > _MOST_DESIGN_EFFECT
        return not is_chance and any(each.is_blatant for each in self.blamed)

    @property
    def dependence(self) -> Dependence:
        sizes = [len(each.references) for each in self.examined]
        return Dependence.typical([each.dependence for each in self.examined], sizes)

    @property
    def errors_are_independent(self) -> bool:
        return self.dependence.neighbour_correlation < _CORRELATED_ERRORS

    @property
    def log_odds(self) -> Floats:
        """Each reference's log odds that its label came through a blamed region's fault."""
        log_odds = np.full(len(self.clusters), -np.inf)
        for each in self.blamed:
            log_odds[each.references] = each.log_odds
        return log_odds

    @property
    def in_clusters(self) -> Bools:
        """The clusters that may go. Where two sites differ over a region, neither is blamed."""
        return self.clusters & (not self.regions or len(self.examined) > 2)

    @property
    def in_worst_regions(self) -> Bools:
        """The references that the next consensus does without, as it does without the clusters.

        A fault taints the consensus and so makes sound sites look odd. Only a minority is dropped.
        """
        dropped = np.zeros(len(self.clusters), bool)
        for each in self.regions[: (len(self.examined) - 1) // 2]:
            dropped[each.references] = each.log_odds > 0
        return dropped


def at_first(sample: ScoredSample, panels: Panels) -> Suspects:
    """Return the suspects before any round: the clusters alone."""
    return Suspects(find_clusters(sample, panels))


def opinion(
    sample: ScoredSample, panels: Panels, site: int, first: Suspects
) -> tuple[Floats, float] | None:
    return own_opinion(sample, panels, site, ~first.clusters)


def examine(
    sample: ScoredSample, panels: Panels, panel: int, last: Suspects, majority: Floats | None
) -> list[SiteDiagnosis]:
    """Examine one panel's sites for another round, unless the suspects have settled."""
    if last.settled:
        return []
    trusted = ~last.clusters & ~last.in_worst_regions
    return examine_panel(sample, panels, panel, trusted, majority, last.dependence.design_effect)


def revised(panels: Panels, last: Suspects, by_panel: Sequence[list[SiteDiagnosis]]) -> Suspects:
    """Return the suspects after one more round."""
    if last.settled:
        return last
    examined = tuple(each for panel in by_panel for each in panel)
    found = Suspects(last.clusters, examined, _contradicting(examined, panels.n_classes, last))
    before, now = last.in_worst_regions, found.in_worst_regions
    if found.regions:
        settled = bool(last.regions) and (before != now).sum() <= _SETTLED * now.sum()
    else:  # the vote is a rough consensus, so any doubt gets a second look
        settled = not any(e.model is None and _has_region(e, last.clusters) for e in examined)
    return replace(found, settled=bool(settled))


def _contradicting(
    examined: Sequence[SiteDiagnosis], n_classes: int, last: Suspects
) -> tuple[SiteDiagnosis, ...]:
    if not examined:
        return ()
    agreement = np.median([each.agreement for each in examined])
    # Until the worst suspects are out of the consensus, every site may be far from it.
    typical = np.quantile([each.distance for each in examined], 0.4) if last.regions else 0

    def contradicts(each: SiteDiagnosis) -> bool:
        if each.agreement_in_region < REVERSED:
            return True
        is_far = each.distance > (_FAR_CLASSES if n_classes else _FAR_NUMBERS)
        is_unrelated = each.agreement_in_region < UNRELATED * agreement
        return bool((is_far or is_unrelated) and each.distance > _TIMES_TYPICAL * typical)

    found = [each for each in examined if _has_region(each, last.clusters) and contradicts(each)]
    return tuple(sorted(found, key=lambda each: each.distance * (each.agreement - 1)))


def _has_region(site: SiteDiagnosis, clusters: Bools) -> bool:
    """Say whether the region is beyond chance, and more than the site's clusters over again."""
    faulty = site.log_odds > 0
    if site.log_bayes_factor < _LEAST_LOG_BAYES_FACTOR or faulty.mean() < _LEAST_SHARE:
        return False
    evidence = site.log_ratios.clip(0, _MOST_NATS) * faulty
    return bool(evidence @ clusters[site.references] < _MOST_IN_CLUSTERS * evidence.sum())
