"""Each suspect site's fault, described for the people who own its data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.clipping.consensus import Panels, outcomes
from lsss_dask.clipping.evidence import RemovalDecision
from lsss_dask.clipping.explaining import conditions_for
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.sites import SiteDiagnosis, correlation
from lsss_dask.clipping.summary import Curve, Fault, Gain, Labels
from lsss_dask.clipping.suspects import Suspects
from lsss_dask.explain.terms import FEWEST_QUOTED
from lsss_dask.learning.screening import wild_warning
from lsss_dask.report.words import counted

_WHOLE = 0.9  # of a site's rows
_MOST_POINTS = 6  # of a curve


@dataclass(frozen=True)
class Audit:
    faults: tuple[Fault, ...]
    gains: tuple[Gain, ...]
    n_contradicting: int
    warnings: tuple[str, ...]


def audit_of(
    sample: ScoredSample, panels: Panels, suspects: Suspects, evidence: RemovalDecision
) -> Audit:
    """Describe every region, and the clusters that go; sound sites often have a few that stay."""
    references, going = sample.references, evidence.removable & sample.unprotected
    # Two sites that disagree have one region between them.
    regions = suspects.regions[:1] if len(suspects.examined) == 2 else suspects.regions
    with_region = {each.site for each in regions}
    sound = [each for each in suspects.examined if each.site not in with_region]
    faults, contradicting = [], suspects.in_clusters
    for site in suspects.examined:
        own = going[site.references]
        goes = bool(own.any())
        # A site's clusters may go while its region stays. Then it is they that are described.
        is_region = site.site in (evidence.region_sites if goes else with_region)
        if not (goes or is_region):
            continue
        own = own | (is_region & (site.log_odds > 0))
        contradicting[site.references] |= own
        n_rows = float(references.weights[site.references] @ own)
        is_whole = n_rows >= _WHOLE * references.sizes[site.site].sum()
        # The whole region is described, since its suspects were picked for their labels.
        inside = own | (is_region & (site.prior_log_odds > 0))
        others = [each for each in sound or suspects.examined if each.site != site.site]
        fault = Fault(
            source=sample.names[site.site],
            kind="cluster" if not is_region else "source" if is_whole else "region",
            outcome="removed" if goes else "kept" if suspects.are_outvoted else "disputed",
            n_rows=round(n_rows),
            conditions=() if is_whole else conditions_for(sample, site.references, inside),
            labels=_labels(sample, panels, site, inside, others),
            gain=evidence.site_gains.get(site.site),
        )
        faults.append(fault)
    faults.sort(key=lambda fault: (fault.outcome != "removed", -fault.n_rows))
    warnings = tuple(_wild_labels(sample))
    return Audit(tuple(faults), evidence.gains, sample.rows_behind(contradicting), warnings)


def _wild_labels(sample: ScoredSample) -> Iterator[str]:
    if (wild := sample.wild & sample.unprotected).any():
        n_rows = sample.rows_behind(wild)
        which = "about " * bool(n_rows > wild.sum()) + counted(n_rows, "row")
        yield wild_warning(which, sample.rows.y[wild])


def _labels(
    sample: ScoredSample,
    panels: Panels,
    site: SiteDiagnosis,
    rows: Bools,
    others: Sequence[SiteDiagnosis],
) -> Labels | None:
    """Compare the rows' labels with the consensus; of classes, take the one most in excess."""
    if rows.sum() < FEWEST_QUOTED or not others:
        return None
    consensus, y, weights = _judged(sample, panels, [site], rows)
    observed, expected = (
        np.average(each, axis=0, weights=weights) for each in (outcomes(consensus, y), consensus)
    )
    column = int(np.argmax(observed - expected))
    labels = Labels(
        of_class=None,
        observed=float(panels.scale.as_given(observed[column])),
        expected=float(panels.scale.as_given(expected[column])),
        agreement=correlation(consensus, y, weights),
        usual_agreement=float(np.median([each.agreement for each in others])),
        curve=_curve(panels, column, consensus, y, weights),
        usual_curve=_curve(panels, column, *_judged(sample, panels, others, slice(None))),
    )
    return replace(labels, of_class=column) if panels.n_classes else labels


def _judged(
    sample: ScoredSample, panels: Panels, sites: Sequence[SiteDiagnosis], some: Bools | slice
) -> tuple[Floats, Floats, Floats]:
    """Return the consensus, the labels and the weights of some of the sites' references."""
    rows = np.concatenate([each.references for each in sites])[some]
    consensus = np.concatenate([each.consensus for each in sites])[some]
    return consensus, panels.labels(sample.rows.y[rows]), sample.weights[rows]


def _curve(panels: Panels, column: int, consensus: Floats, y: Floats, weights: Floats) -> Curve:
    pairs = np.c_[consensus[:, column], y == column if panels.n_classes else y]
    order = np.argsort(pairs[:, 0], kind="stable")
    bins = np.array_split(order, np.clip(len(y) // (2 * FEWEST_QUOTED), 1, _MOST_POINTS))
    means = np.array([np.average(pairs[rows], axis=0, weights=weights[rows]) for rows in bins])
    return Curve(*map(tuple, panels.scale.as_given(means.T).tolist()))
