"""Between the passes of clipping: settle what goes, and make a model that judges any row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from dask.tokenize import tokenize

from lsss_dask.arrays import Bools, Floats, Ints, rows_by_value
from lsss_dask.clipping.consensus import Consensus, Panels
from lsss_dask.clipping.evidence import RemovalDecision
from lsss_dask.clipping.regions import Region
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.suspects import Suspects
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import SourceInput, places_in
from lsss_dask.divergence.greedy import Removal, within_limits
from lsss_dask.divergence.kernels import nearest_distances
from lsss_dask.divergence.ranking import STAYS, RemovalOrder
from lsss_dask.errors import InputError

_WILD = 1e6  # the score of a wild label, which goes first


@dataclass(frozen=True)
class RowJudge:
    """The model that judges any row. Every block of the last pass, and every pair, depends on it.

    Rows go in order of their score: in a faulty region the log odds of the fault, and elsewhere
    their spuriousness.
    """

    sample: ScoredSample  # without the references' features, for which their points stand
    removable: Bools | None  # of the references; None if any row that stands out may go
    removal: Removal
    order: RemovalOrder
    stamp: str
    panels: Panels | None = None
    regions: Mapping[int, tuple[Consensus, Region]] = field(default_factory=dict)  # by source

    def stratified(self, part: SourceInput, rows: Rows) -> tuple[Rows, Ints]:
        """Return the rows with their labels encoded, and the stratum of each."""
        numbers = []
        rows, classes = self.sample.stratifier(rows, part.name)
        pairs = (
            (part.sources_of(rows), self.sample.sources),
            ((classes, rows.extra["stratum"]), self.sample.strata),
        )
        for (found, places), known in pairs:
            if not set(found) <= set(known):
                raise InputError(f"{part.name} changed while it was being read; run the job again")
            numbers.append(places_in(known, found)[places])
        encoded = Rows(rows.X, numbers[1] if rows.y is None else rows.y, start=rows.start)
        return encoded, numbers[0] * len(self.sample.strata) + numbers[1]

    def assess(self, part: SourceInput, rows: Rows, strata: Ints) -> tuple[Floats, Ints]:
        """Return each row's spuriousness and slot. A reference keeps what it got in the sample."""
        sample, sources = self.sample, strata // len(self.sample.strata)
        at = sample.rows.extra["row"] - (part.offset + rows.start)
        sampled = np.flatnonzero((at >= 0) & (at < len(strata)))
        at, unseen = at[sampled], np.delete(np.arange(len(strata)), at[sampled])
        (spuriousness, scores), removable = np.zeros((2, len(strata))), np.zeros(len(strata), bool)
        points = sample.space(rows.X[unseen]) if len(unseen) else np.empty(0)
        for stratum, places in rows_by_value(strata[unseen]).items():
            own = unseen[places]
            spuriousness[own] = scores[own] = self._spuriousness(points[places], stratum)
            removable[own] = self._in_cluster(points[places], scores[own], stratum)
            if stratum // len(sample.strata) in self.regions:
                log_odds = self._log_odds(rows[own], points[places], stratum)
                scores[own[log_odds > 0]], removable[own[log_odds > 0]] = (
                    log_odds[log_odds > 0],
                    True,
                )
        wild = sample.screen(rows)
        scores[wild], removable[wild] = _WILD, True
        spuriousness[at] = sample.greedy.spuriousness[sampled]
        removable[at] = (sample.standing_out if self.removable is None else self.removable)[sampled]
        ranks = self.order.ranks_at(scores)
        ranks[at] = self.order.ranks[sampled]
        removable &= sample.limits.quotas[sources] > 0
        slots = ranks * sample.references.sizes.size + strata
        return spuriousness, np.where(removable, slots, STAYS)

    def _spuriousness(self, points: Floats, stratum: int) -> Floats:
        sample, none = self.sample, np.zeros(len(points), bool)
        if (scorer := sample.scorers.get(stratum)) is None:
            return np.zeros(len(points))
        return scorer.score(points, none, sample.references.points, sample.greedy.kept)[1]

    def _log_odds(self, rows: Rows, points: Floats, stratum: int) -> Floats:
        panels, (model, region) = self.panels, self.regions[stratum // len(self.sample.strata)]
        assert panels
        if not panels.known.flat[stratum]:
            return np.full(len(rows), -np.inf)
        features = panels.gate_features(rows.X, points)
        return region.log_odds(features, model.predict(rows.X), panels.labels(rows.y))

    def _in_cluster(self, points: Floats, spuriousness: Floats, stratum: int) -> Bools:
        """Mark the rows that stand out, if the nearest reference of their stratum may go."""
        references = self.sample.references
        stands_out: Bools = spuriousness > self.removal.thresholds[stratum // references.n_classes]
        stands_out &= stratum in self.sample.scorers
        if self.removable is None or not stands_out.any():
            return stands_out
        members = references.members[stratum]
        goes = (self.removable & ~self.sample.wild)[members]
        if not goes.any():
            return np.zeros_like(stands_out)
        to_going, to_staying = (
            nearest_distances(points[stands_out], references.points[members[side]], 1)[:, 0]
            for side in (goes, ~goes)
        )
        stands_out[stands_out] = to_going < to_staying
        return stands_out


def papers_judge(sample: ScoredSample) -> RowJudge:
    """Return a judge that follows the greedy removal, as in the paper."""
    return _judge(sample, None, sample.greedy)


def idle_judge(sample: ScoredSample) -> RowJudge:
    """Return a judge that keeps every row: without labels nothing shows that one does harm."""
    none = np.zeros(len(sample.rows), bool)
    return _judge(sample, none, replace(sample.greedy, order=np.empty(0, np.intp), kept=~none))


def tested_judge(
    sample: ScoredSample, panels: Panels, suspects: Suspects, evidence: RemovalDecision
) -> RowJudge:
    """Return a judge that removes the rows whose removal passed the test, and wild labels."""
    removable, regions = evidence.removable | sample.wild, {}
    scores = np.where(sample.wild, _WILD, sample.greedy.spuriousness)
    for each in (each for each in suspects.blamed if each.site in evidence.region_sites):
        assert each.model  # a region is always confirmed after the first round
        regions[each.site] = each.model, each.region
        scores[each.references[each.log_odds > 0]] = each.log_odds[each.log_odds > 0]
    order = within_limits(sample.references, scores, removable, sample.limits)
    kept = ~np.isin(np.arange(len(removable)), order)
    judge = _judge(sample, removable, Removal(order, scores, kept, sample.greedy.thresholds))
    return replace(judge, panels=panels, regions=regions)


def _judge(sample: ScoredSample, removable: Bools | None, removal: Removal) -> RowJudge:
    references = sample.references
    rows = Rows(sample.rows.X[:, :0].copy(), extra={"row": sample.rows.extra["row"]})
    stamp = tokenize(
        (sample.sources, sample.strata, sample.stratifier, rows.extra, sample.space),
        (references.points, references.strata, references.sizes),
        (sample.request.settings, sample.limits, sample.screen, removable, removal.spuriousness),
    )
    return RowJudge(replace(sample, rows=rows), removable, removal, RemovalOrder.of(removal), stamp)
