"""What each source row, and each source, is worth to the target. The scale comes later."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from dask.tokenize import tokenize

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import places_in
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.models.transfer import TargetModel, likelihood_ratios
from lsss_dask.selection.auto.likeness import ENOUGH_ROWS, Leads, change_little

CAP = 3.0  # on the likelihood ratio, which is passed on as a share of this

_LEAST_RATIO = 1 / CAP
_WIDEST_MISS = 10  # standard deviations of the target's labels
_COSTLY_ROWS = 1_000_000  # source rows from which alike sources skip the ratios, which are slow
_MOST_CELLS = 1 << 21  # in the tables of rows x classes that are in memory at once


@dataclass(frozen=True)
class Weigher:
    """Says how much likelier a row's label is at the target than at its own source."""

    learnt: LearntSources
    target: TargetModel | None  # None if every row counts the same
    label_sd: float  # of the rows that `target` was adapted to
    stamp: str = ""
    alike: frozenset[Label] = frozenset()  # the sources that cannot be told from the target
    spared: tuple[int, ...] = ()  # the sites whose rows all get the ratio 1

    @classmethod
    def of(cls, learnt: LearntSources, target: Rows, sample: SourceSample, seed: int) -> Self:
        weigher = cls(learnt, None, float(np.std(target.y)), learnt.stamp)
        if learnt.model is None:
            return weigher
        fitted = learnt.adapted(target, seed)
        weigher = replace(weigher, target=fitted.model)
        leads = Leads.of(learnt.model, fitted, target)
        alike = learnt.model.sites[leads.are_alike]
        spared = alike[:0]
        if leads.n_rows >= ENOUGH_ROWS and sample.rows.extra["stands_for"].sum() >= _COSTLY_ROWS:
            others = sample.only(~np.isin(sample.source_of, alike))
            ratios, sites = weigher.ratios(others.rows, others.source_of), others.source_of
            even = [site for site in np.unique(sites) if change_little(ratios[sites == site])]
            spared = np.union1d(alike, even).astype(np.intp)
        given = (target.X, target.y, target.weights, target.extra.get("subject"))
        return replace(
            weigher,
            target=None if np.isin(sample.source_of, spared).all() else fitted.model,
            stamp=tokenize(learnt.stamp, given, seed, spared),
            alike=frozenset(learnt.sources[site] for site in alike),
            spared=tuple(spared.tolist()),
        )

    def from_only(self, target: Rows, seed: int) -> Self:
        """Return the weigher adapted to these target rows alone."""
        if not self.target:
            return self
        model = self.learnt.adapted(target, seed).model
        return replace(self, target=model, label_sd=float(np.std(target.y)))

    def __call__(self, rows: Rows, sources: Sequence[Label], places: Ints) -> Floats:
        if not self.target:
            return np.array(1 / CAP)
        return self.ratios(rows, places_in(self.learnt.sources, sources)[places]) / CAP

    def ratios(self, rows: Rows, sites: Ints) -> Floats:
        """Return the rows' likelihood ratios, capped, and 0 for the rows that are dropped."""
        ratios, source = np.ones(len(rows)), self.learnt.model
        if not (self.target and source):
            return ratios
        # A class that the target lacks is never kept, so any other may stand in for it.
        y = np.minimum(rows.y, n - 1) if (n := source.likelihood.n_classes) else rows.y
        step = _MOST_CELLS // source.likelihood.n_outputs
        parts: Iterable[slice | Ints] = (slice(i, i + step) for i in range(0, len(rows), step))
        if self.spared:
            wanted = np.flatnonzero(~np.isin(sites, self.spared))
            parts = (wanted[i : i + step] for i in range(0, len(wanted), step))
        widest_miss = _WIDEST_MISS * self.label_sd or np.inf
        for part in parts:
            ratios[part] = likelihood_ratios(
                self.target, source, rows.X[part], y[part], sites[part], CAP, widest_miss
            )
        return np.where(ratios >= _LEAST_RATIO, ratios, 0)
