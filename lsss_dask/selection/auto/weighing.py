"""What each source row, and each source, is worth to the target. The scale comes later."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from dask.tokenize import tokenize

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import places_in
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.models.transfer import Adapted, TargetModel, likelihood_ratios
from lsss_dask.models.transfer.training import some_of
from lsss_dask.tasks.metrics import METRICS

CAP = 3.0  # on the ratio; a merit is the ratio over this

_LEAST_RATIO = 1 / CAP
_LEAST_TRUST, _TRUST_IN_NOISE = 0.1, 0.02
_FEWEST_ROWS_FOR_A_SLOPE = 10
# A source is alike unless the target's model leads its own by so many standard errors. With enough
# held-out rows a smaller lead is slight, and validation can correct a mistake.
_CLEAR_LEAD, _CLEAR_LEAD_IF_ENOUGH, _ENOUGH_ROWS = 1.0, 2.0, 200
_COSTLY_ROWS = 1_000_000  # ratios cost more than scores, so among this many, alike sources get none
_FEW_DROPPED, _SLIGHT_SPREAD = 0.01, 0.15
_MOST_COMPARED = 1_000  # target rows
_MOST_CELLS = 1 << 21  # in the tables of rows x classes that are held at a time


@dataclass(frozen=True)
class Weigher:
    """The `Merits`: how much likelier a row's label is at the target than at its own source."""

    learnt: LearntSources
    target: TargetModel | None  # None if every row counts the same
    stamp: str
    alike: frozenset[Label] = frozenset()  # the sources that cannot be told from the target
    spared: tuple[int, ...] = ()  # the sites whose rows all get the ratio 1

    @classmethod
    def of(cls, learnt: LearntSources, target: Rows, sample: SourceSample, seed: int) -> Self:
        if learnt.model is None:
            return cls(learnt, None, learnt.stamp)
        fitted = learnt.adapted(target, seed)
        model = fitted.model
        given = (target.X, target.y, target.weights, target.extra.get("subject"))
        enough = len(fitted.held_rows) >= _ENOUGH_ROWS
        clear = _CLEAR_LEAD_IF_ENOUGH if enough else _CLEAR_LEAD
        alike = frozenset(source for source, lead in _leads(learnt, fitted, target) if lead < clear)
        spared: tuple[int, ...] = ()
        if enough and sample.rows.extra["stands_for"].sum() >= _COSTLY_ROWS:
            ratios = cls(learnt, model, "").ratios(sample.rows, sample.source_of)
            spared = tuple(
                site
                for site, name in enumerate(learnt.sources)
                if name in alike or _change_little(ratios[sample.source_of == site])
            )
        needless = np.isin(sample.source_of, spared).all()
        stamp = tokenize(learnt.stamp, given, seed, spared)
        return cls(learnt, None if needless else model, stamp, alike, spared)

    def from_only(self, target: Rows, seed: int) -> Self:
        """What it would have been with these target rows."""
        return (
            replace(self, target=self.learnt.adapted(target, seed).model) if self.target else self
        )

    def __call__(self, rows: Rows, sources: Sequence[Label], places: Ints) -> Floats:
        return self.ratios(rows, places_in(self.learnt.sources, sources)[places]) / CAP

    def ratios(self, rows: Rows, sites: Ints) -> Floats:
        """Capped, and 0 for the rows that are dropped."""
        ratios, source = np.ones(len(rows)), self.learnt.model
        if not (self.target and source):
            return ratios
        y = (
            np.minimum(rows.y, source.likelihood.n_classes - 1)
            if source.likelihood.n_classes
            else rows.y
        )
        parts: Iterable[slice | Ints] = _parts(len(rows), source.likelihood.n_classes)
        if self.spared:
            wanted = np.flatnonzero(~np.isin(sites, self.spared))
            parts = [wanted[part] for part in _parts(len(wanted), source.likelihood.n_classes)]
        for part in parts:
            X = rows.X[part]
            ratios[part] = likelihood_ratios(self.target, source, X, y[part], sites[part], CAP)
        return np.where(ratios >= _LEAST_RATIO, ratios, 0)

    def trust(self, sample: SourceSample) -> Floats:
        """For each source, from 0 to 1: how far its labels follow the target's model.

        The ratios cannot say this, since they average about 1 even over labels that are noise.
        """
        slopes, errors = self._slopes(sample)
        trust = np.clip(slopes + errors, 0, 1) + _TRUST_IN_NOISE
        trust[slopes + 2 * errors < 0] = 0
        trust /= trust.max() or 1
        return np.where(trust >= _LEAST_TRUST, trust, 0)

    def _slopes(self, sample: SourceSample) -> Floats:
        """Of each source's labels on the target's predictions, and their standard errors."""
        found = np.array([[1.0, 0.0]] * len(sample.sources))
        for place in range(len(sample.sources)):
            own = np.flatnonzero(sample.source_of == place)
            if not len(own):
                found[place] = -1, 0
            elif self.target and len(own) >= _FEWEST_ROWS_FOR_A_SLOPE:
                own = own[next(iter(_parts(len(own), self.target.likelihood.n_classes)))]
                predicted, y = self.target.predict(sample.rows.X[own]), sample.rows.y[own]
                classes = np.arange(self.target.likelihood.n_classes)
                labels = y[:, None] == classes if len(classes) else y[:, None]
                found[place] = _slope(labels, predicted, sample.weights[own])
        return found.T


def _change_little(ratios: Floats) -> bool:
    """Whether a source's sample shows that its ratios are not worth computing for every row."""
    return bool(
        len(ratios) >= _ENOUGH_ROWS
        and np.mean(ratios == 0) < _FEW_DROPPED
        and np.mean((ratios - 1) ** 2) < _SLIGHT_SPREAD**2
    )


def _leads(learnt: LearntSources, fitted: Adapted, target: Rows) -> Iterator[tuple[Label, float]]:
    """By how many standard errors the target's model beats each source's, on held-out rows."""
    source = learnt.model
    assert source
    some = some_of(len(fitted.held_rows), _MOST_COMPARED, 0)
    rows = target[fitted.held_rows[some]]
    for rank, site in enumerate(source.sites):
        theirs = source.likelihood.predictions(source.margins(rows.X, np.full(len(rows), rank)))
        losses = METRICS["log_loss" if source.likelihood.n_classes else "mae"].measure(
            np.array([theirs, fitted.held_out[some]]),
            rows.y,
            rows.weights,
            rows.extra.get("subject"),
        )
        lead = losses.over(0)
        yield learnt.sources[site], float(lead.values[1] / (lead.errors[1] or 1))


def _slope(labels: Floats, predicted: Floats, weights: Floats) -> tuple[float, float]:
    """1 where the labels bear the predictions out, 0 for noise, and below for the opposite."""
    x, y = (each - np.average(each, 0, weights) for each in (predicted, labels))
    spread = float(weights @ (x * x).sum(axis=1))
    if not spread:
        return 0.0, 1.0
    slope = float(weights @ (x * y).sum(axis=1)) / spread
    return slope, float(np.linalg.norm(weights * (x * (y - slope * x)).sum(axis=1))) / spread


def _parts(n_rows: int, n_classes: int) -> list[slice]:
    step = _MOST_CELLS // max(n_classes, 1)
    return [slice(first, first + step) for first in range(0, n_rows, step)]
