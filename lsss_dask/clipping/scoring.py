"""Between the passes of clipping: clip the references, and make a model that scores any row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.tokenize import tokenize

from lsss_dask.arrays import Bools, Floats, Ints, Label
from lsss_dask.clipping.inputs import protected_sources, require_sources
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample
from lsss_dask.data.sources import SourceInput
from lsss_dask.divergence.greedy import Limits, Removal, remove_greedily
from lsss_dask.divergence.ranking import STAYS, RemovalOrder
from lsss_dask.divergence.references import References, rows_by_value
from lsss_dask.divergence.space import Space
from lsss_dask.divergence.spuriousness import FEWEST_ROWS, Comparison, compare
from lsss_dask.engine.sampling import Stratify
from lsss_dask.errors import InputError
from lsss_dask.settings import ClipSettings


@dataclass(frozen=True)
class Request:
    """What the user asked for, and what is known about the inputs without reading them."""

    settings: ClipSettings
    protect: tuple[Any, ...]
    input_names: tuple[str, ...]
    grouped: bool
    text_columns: tuple[int, ...]
    stratify: Stratify

    def limits(self, names: tuple[str, ...], rows: Ints) -> tuple[Limits, list[int]]:
        """The limits for sources with these names and sizes, and which of them are protected."""
        protected = protected_sources(self.protect, names, self.grouped)
        share, count = self.settings.max_share, self.settings.count
        limits = Limits.of(rows, share, protected, count)
        if count is not None and count > limits.quotas.sum():
            raise InputError(
                f"count is {count:,}, but a share of {share:g} of each unprotected source is only "
                f"{limits.quotas.sum():,} rows; raise --max-share (max_share)"
            )
        return limits, protected


@dataclass(frozen=True)
class SpuriousnessModel:
    """The one graph node that every block of the second pass, and every pair, depends on."""

    names: tuple[str, ...]
    sources: tuple[Label, ...]
    classes: tuple[Label, ...]
    protected: list[int]
    space: Space
    references: References
    rows: Ints  # where the references are in the inputs
    uniform: Bools  # the references that are a uniform sample of all rows together
    comparisons: dict[int, Comparison]
    limits: Limits
    removal: Removal
    order: RemovalOrder
    stratify: Stratify
    stamp: str

    def strata_of(self, part: SourceInput, rows: Rows) -> Ints:
        numbers = []
        rows, classes = self.stratify(rows, part.name)
        pairs = (
            (part.sources_of(rows), self.sources),
            ((classes, rows.extra["stratum"]), self.classes),
        )
        for (found, places), known in pairs:
            if not set(found) <= set(known):
                raise InputError(f"{part.name} changed while it was being read; run the job again")
            numbers.append(np.array([known.index(label) for label in found])[places])
        strata: Ints = numbers[0] * len(self.classes) + numbers[1]
        return strata

    def assess(self, part: SourceInput, rows: Rows, strata: Ints) -> tuple[Floats, Ints]:
        """Each row's spuriousness and slot. A reference keeps what the greedy removal gave it."""
        at = self.rows - (part.offset + rows.start)
        sampled = np.flatnonzero((at >= 0) & (at < len(strata)))
        at, unseen = at[sampled], np.delete(np.arange(len(strata)), at[sampled])
        spuriousness = np.zeros(len(strata))
        if len(unseen):
            spuriousness[unseen] = self._spuriousness(self.space(rows.X)[unseen], strata[unseen])
        spuriousness[at] = self.removal.spuriousness[sampled]
        ranks = self.order.ranks_at(spuriousness)
        ranks[at] = self.order.ranks[sampled]
        sources = strata // len(self.classes)
        may_go = (spuriousness > self.removal.thresholds[sources]) & (
            np.isin(strata, list(self.comparisons)) & (self.limits.quotas[sources] > 0)
        )
        return spuriousness, np.where(may_go, ranks * self.references.sizes.size + strata, STAYS)

    def _spuriousness(self, points: Floats, strata: Ints) -> Floats:
        values = np.zeros(len(points))
        for stratum, rows in rows_by_value(strata).items():
            if comparison := self.comparisons.get(stratum):
                given = np.zeros(len(rows), bool), self.references.points, self.removal.kept
                values[rows] = comparison.score(points[rows], *given)[1]
        return values


def fit_model(sample: Sample, request: Request) -> SpuriousnessModel:
    settings = request.settings
    require_sources(sample.sources)
    names = tuple(map(str, sample.sources)) if request.grouped else request.input_names
    limits, protected = request.limits(names, sample.sizes.sum(axis=1))
    space = _fit_space(sample, request)
    references = References(space(sample.rows.X), sample.cells, sample.sizes)
    comparisons = compare(references, settings.seed)
    if not comparisons:
        raise InputError(
            f"there are too few rows to compare: no class has {FEWEST_ROWS} rows in one source "
            f"and {FEWEST_ROWS} in the others"
        )
    removal = remove_greedily(references, comparisons, limits, settings.one_by_one)
    stamp = tokenize(
        sample.sources, sample.strata, sample.rows.extra["row"], space, references.points
    )
    return SpuriousnessModel(
        names, sample.sources, sample.strata, protected, space, references,
        sample.rows.extra["row"], _uniform(references), comparisons, limits, removal,
        RemovalOrder.of(removal), request.stratify,
        tokenize(stamp, sample.cells, sample.sizes, settings, limits),
    )  # fmt: skip


def _fit_space(sample: Sample, request: Request) -> Space:
    # Rows lie farther out on axes that were fitted to them. So that the references stay like
    # the rows that they stand for, only some take part. Sparse rows are too thin to spare any.
    step = 1 if len(sample.rows) == sample.sizes.sum() or sp.issparse(sample.rows.X) else 4
    spanning = np.arange(len(sample.rows)) % step == 0
    space = Space.fit(sample.rows.X, request.text_columns, request.settings.seed, spanning)
    if not space.n_coordinates:
        raise InputError("every feature is constant or missing, so rows cannot be told apart")
    return space


def _uniform(references: References) -> Bools:
    """The references up to the key at which the first stratum stopped keeping rows."""
    ends = [rows[-1] for rows in references.members.values() if references.weights[rows[0]] > 1]
    return np.arange(len(references.strata)) <= min(ends, default=len(references.strata))
