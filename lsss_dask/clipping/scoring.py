"""Between the passes of clipping: settle what goes, and make a model that judges any row."""

from dataclasses import dataclass, replace

import numpy as np
from dask.tokenize import tokenize

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.validation import RemovalEvidence
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import SourceInput
from lsss_dask.divergence.greedy import Removal, within_limits
from lsss_dask.divergence.kernels import nearest_distances
from lsss_dask.divergence.ranking import STAYS, RemovalOrder
from lsss_dask.divergence.references import rows_by_value
from lsss_dask.errors import InputError


@dataclass(frozen=True)
class SpuriousnessModel:
    """The one graph node that every block of the second pass, and every pair, depends on."""

    sample: ScoredSample  # without the references' features, for which their points stand
    removable: Bools | None  # of the references; None if any row that stands out may go
    removal: Removal
    order: RemovalOrder
    stamp: str

    def strata_of(self, part: SourceInput, rows: Rows) -> Ints:
        numbers = []
        rows, classes = self.sample.stratifier(rows, part.name)
        pairs = (
            (part.sources_of(rows), self.sample.sources),
            ((classes, rows.extra["stratum"]), self.sample.strata),
        )
        for (found, places), known in pairs:
            if not set(found) <= set(known):
                raise InputError(f"{part.name} changed while it was being read; run the job again")
            numbers.append(np.array([known.index(label) for label in found])[places])
        strata: Ints = numbers[0] * len(self.sample.strata) + numbers[1]
        return strata

    def assess(self, part: SourceInput, rows: Rows, strata: Ints) -> tuple[Floats, Ints]:
        """Each row's spuriousness and slot. A reference keeps what it got in the sample."""
        sample, sources = self.sample, strata // len(self.sample.strata)
        at = sample.rows.extra["row"] - (part.offset + rows.start)
        sampled = np.flatnonzero((at >= 0) & (at < len(strata)))
        at, unseen = at[sampled], np.delete(np.arange(len(strata)), at[sampled])
        spuriousness, removable = np.zeros(len(strata)), np.ones(len(strata), bool)
        points = sample.space(rows.X[unseen]) if len(unseen) else np.empty(0)
        for stratum, own in rows_by_value(strata[unseen]).items():
            spuriousness[unseen[own]], removable[unseen[own]] = self._judge(points[own], stratum)
        spuriousness[at] = self.removal.spuriousness[sampled]
        if self.removable is not None:
            removable[at] = self.removable[sampled]
        ranks = self.order.ranks_at(spuriousness)
        ranks[at] = self.order.ranks[sampled]
        removable &= spuriousness > self.removal.thresholds[sources]
        removable &= np.isin(strata, list(sample.scorers)) & (sample.limits.quotas[sources] > 0)
        slots = ranks * sample.references.sizes.size + strata
        return spuriousness, np.where(removable, slots, STAYS)

    def _judge(self, points: Floats, stratum: int) -> tuple[Floats, Bools]:
        """A row outside the sample may go if the nearest reference of its stratum may."""
        references, scorer = self.sample.references, self.sample.scorers.get(stratum)
        none = np.zeros(len(points), bool)
        if scorer is None:
            return np.zeros(len(points)), none
        values = scorer.score(points, none, references.points, self.sample.greedy.kept)[1]
        if self.removable is None:
            return values, ~none
        odd = values > self.removal.thresholds[stratum // references.n_classes]
        members = references.members[stratum]
        goes = self.removable[members]
        if not goes.any():
            return values, none
        to_going, to_staying = (
            nearest_distances(points[odd], references.points[members[side]], 1)[:, 0]
            for side in (goes, ~goes)
        )
        odd[odd] = to_going < to_staying
        return values, odd


def fit_model(sample: ScoredSample, evidence: RemovalEvidence | None) -> SpuriousnessModel:
    """With no evidence to weigh, the greedy removal stands, as in the paper."""
    removal, removable, references = sample.greedy, None, sample.references
    if evidence is not None:
        removable = evidence.contradicting & evidence.favours_removal
        order = within_limits(references, removal.spuriousness, removable, sample.limits)
        removal = replace(removal, order=order, kept=~np.isin(np.arange(len(removable)), order))
    rows = Rows(sample.rows.X[:, :0].copy(), extra={"row": sample.rows.extra["row"]})
    stamp = tokenize(
        (sample.sources, sample.strata, sample.stratifier, rows.extra, sample.space),
        (references.points, references.strata, references.sizes),
        (sample.request.settings, sample.limits, removable),
    )
    order_of_all = RemovalOrder.of(removal)
    return SpuriousnessModel(replace(sample, rows=rows), removable, removal, order_of_all, stamp)
