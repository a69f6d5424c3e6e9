"""The sampled rows, placed in one space and put through the paper's greedy removal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, Label, Matrix
from lsss_dask.clipping.inputs import protected_sources, require_sources
from lsss_dask.clipping.strata import Stratifier
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample
from lsss_dask.data.schema import SCORE, TOPIC, Schema
from lsss_dask.divergence.greedy import Limits, Removal, remove_greedily, within_limits
from lsss_dask.divergence.references import References
from lsss_dask.divergence.space import Space
from lsss_dask.divergence.spuriousness import FEWEST_ROWS, StratumScorer, stratum_scorers
from lsss_dask.errors import InputError
from lsss_dask.learning.screening import Screen, wild_in_any
from lsss_dask.settings import PAPER_MAX_SHARE, ClipSettings
from lsss_dask.tasks.task import Task

_TOPICS_COMPARED = 4


@dataclass(frozen=True)
class ClipRequest:
    """What the user asked for, and what is known about the inputs without reading them."""

    settings: ClipSettings
    protect: tuple[Any, ...]
    input_names: tuple[str, ...]
    grouped: bool
    schema: Schema

    def names(self, sample: Sample) -> tuple[str, ...]:
        return tuple(map(str, sample.sources)) if self.grouped else self.input_names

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
class ScoredSample:
    request: ClipRequest
    names: tuple[str, ...]
    sources: tuple[Label, ...]
    strata: tuple[Label, ...]
    stratifier: Stratifier
    task: Task | None  # None without labels
    rows: Rows  # one for each reference, with its label as the task encodes it
    space: Space
    references: References
    scorers: dict[int, StratumScorer]
    limits: Limits
    protected: list[int]
    greedy: Removal
    wild: Bools  # the references with a label such as -999
    screen: Screen  # marks any rows that have one

    @cached_property
    def weights(self) -> Floats:
        """Training weights: the user's own, with each source's classes at their true shares."""
        sources, weights = self.references.sources, self.references.weights
        weights = weights * (np.bincount(sources) / np.bincount(sources, weights))[sources]
        own, weights = self.rows.weights, weights * ~self.wild
        return weights if own is None else np.asarray(weights * own / own.mean())

    @cached_property
    def standing_out(self) -> Bools:
        above: Bools = self.greedy.spuriousness > self.greedy.thresholds[self.references.sources]
        return above & np.isin(self.references.strata, list(self.scorers))

    @property
    def unprotected(self) -> Bools:
        return self.limits.quotas[self.references.sources] > 0

    def rows_behind(self, references: Bools) -> int:
        """Estimate the rows that these stand for, in the sources that are not protected."""
        return round(float(self.references.weights[references & self.unprotected].sum()))

    def within_limits(self, wanted: Bools) -> Bools:
        """Mark as many of the wanted references as their sources may lose."""
        going = within_limits(self.references, self.greedy.spuriousness, wanted, self.limits)
        return np.isin(np.arange(len(wanted)), going)


def thinned(wanted: Bools, most: int) -> Bools:
    """Mark at most so many of the wanted references, with every stratum's share as it was."""
    counts = np.cumsum(wanted) * min(most / max(wanted.sum(), 1), 1)
    return np.diff(counts.astype(int), prepend=0) > 0


def score_sample(sample: Sample, stratifier: Stratifier, request: ClipRequest) -> ScoredSample:
    settings, names = request.settings, request.names(sample)
    require_sources(names)
    if sample.rows.weights is not None and not sample.rows.weights.any():
        raise InputError("all or nearly all weights are 0; drop the rows that have no weight")
    limits, protected = request.limits(names, sample.sizes.sum(axis=1))
    space, points = _fit_space(sample, request)
    references = References(points, sample.cells, sample.sizes)
    scorers = stratum_scorers(references, settings.seed)
    if not scorers:
        raise InputError(
            f"there are too few rows to compare: no class has {FEWEST_ROWS} rows in one source "
            f"and {FEWEST_ROWS} in the others"
        )
    # The paper's premise is that most of a source is sound, so its procedure always has a limit.
    usual = Limits.of(sample.sizes.sum(axis=1), PAPER_MAX_SHARE, protected, None)
    greedy = remove_greedily(
        references, scorers, limits if settings.max_share < 1 else usual, settings.one_by_one
    )
    task, rows = stratifier.task(sample, settings.metric), sample.rows
    if task and task.n_classes:
        rows = replace(rows, y=rows.extra["stratum"])
    wild, screen = np.zeros(len(rows), bool), Screen()
    if task and not task.n_classes and settings.rule == "auto":
        wild = wild_in_any(rows.y, references.sources, task.likelihood)
        screen = Screen.of_labels(rows.y, wild)
    return ScoredSample(
        request, names, sample.sources, sample.strata, stratifier, task, rows, space, references,
        scorers, limits, protected, greedy, wild, screen,
    )  # fmt: skip


def _fit_space(sample: Sample, request: ClipRequest) -> tuple[Space, Any]:
    # Rows lie farther out on axes that were fitted to them. So that the references stay like
    # the rows that they stand for, only some take part. Sparse rows are too thin to spare any.
    step = 1 if len(sample.rows) == sample.sizes.sum() or sp.issparse(sample.rows.X) else 4
    spanning = np.arange(len(sample.rows)) % step == 0
    text_columns = tuple(request.schema.categories)
    space = Space.fit(
        _comparable(sample.rows.X, request.schema), text_columns, request.settings.seed, spanning
    )
    if not space.n_coordinates:
        raise InputError("every feature is constant or missing, so rows cannot be told apart")
    return space, space(sample.rows.X)


def _comparable(X: Matrix, schema: Schema) -> Matrix:
    """Return `X` with 0 in the features that would mislead a distance, so that they are ignored.

    Scores were learnt from labels, a date parts sites of different periods, and a text's lesser
    topics would outnumber the other columns.
    """
    first = {f"{TOPIC} {number + 1}" for number in range(_TOPICS_COMPARED)}
    unwanted = [
        feature
        for feature, (_, part) in schema.derived.items()
        if part == "date" or (part.startswith((SCORE, TOPIC)) and part not in first)
    ]
    return np.where(np.isin(np.arange(X.shape[1]), unwanted), 0, X) if unwanted else X
