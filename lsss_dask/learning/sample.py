"""Sample a job's sources and learn a model of them, as tasks. `auto` and `fit` share this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from dask.task_spec import TaskRef
from dask.tokenize import tokenize

from lsss_dask.arrays import Bools, Floats, Ints, Label, earlier_alike
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.sources import places_in
from lsss_dask.engine.code import code_stamp
from lsss_dask.engine.cores import usable_threads
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import checkpointed
from lsss_dask.engine.sampling import add_sample
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.models.transfer import Adapted, Effort, SourceModel, adapt, fit_source
from lsss_dask.store.output import Output
from lsss_dask.tasks.likelihood import Likelihood
from lsss_dask.tasks.task import Task

STAGE = "learning the sources"

_FLOOR = 200  # rows of each class of each source, so that rare ones are learnt too
_FEWEST_ROWS = 500
_ROWS_WORTH_THREADS = 100_000  # on fewer, threads mostly wait for cores that other tasks have
_FEWEST_STRIPES, _ROWS_FROM_A_STRIPE = 16, 10_000


@dataclass(frozen=True, eq=False)
class SourceSample:
    """Encoded rows that could be trained on, in random order, with the user's weights.

    The extra column "source" counts along `sources`, and "stands_for" is the number of that
    source's rows that each one represents.
    """

    rows: Rows
    sources: tuple[Label, ...]  # the groups, or else the inputs' numbers

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def source_of(self) -> Ints:
        places: Ints = self.rows.extra["source"]
        return places

    @property
    def weights(self) -> Floats:
        """With these, a sum over the sample estimates the weighted sum over the sources."""
        weights: Floats = self.rows.extra["stands_for"] * own_weights(self.rows)
        return weights

    def only(self, kept: Bools) -> "SourceSample":
        return self if kept.all() else replace(self, rows=self.rows[np.flatnonzero(kept)])

    def thinned(self, n_rows: int, floor: int = 1) -> "SourceSample":
        """About so many of the rows, with up to `floor` of each rare class of each source."""
        if len(self) <= n_rows:
            return self
        strata = self.rows.extra["stratum"]
        cells = self.source_of * (strata.max() + 1) + strata
        sizes = np.bincount(cells)[cells]
        floor = min(floor, n_rows // 2 // len(np.unique(cells)))
        wanted = np.clip(np.ceil(sizes * n_rows / len(self)), floor, sizes)
        rows = self.rows.assign(stands_for=self.rows.extra["stands_for"] * sizes / wanted)
        return replace(self, rows=rows[earlier_alike(cells) < wanted])


@dataclass(frozen=True)
class LearntSources:
    model: SourceModel | None  # None if no source row could be trained on
    sources: tuple[Label, ...]  # the model's sites count along these
    stamp: str

    def adapted(self, target: Rows, seed: int) -> Adapted:
        """The model of a target, from its encoded rows."""
        assert self.model
        return adapt(self.model, target, seed)


def add_source_sample(
    graph: Graph,
    given: TransferInputs,
    seed: int,
    n_rows: int,
    n_bytes: int,
    larger: TaskRef | None = None,
) -> TaskRef:
    """The task that gives a `SourceSample` of about `n_rows`, or of what fits in `n_bytes`.

    If the job draws a `larger` one anyway, thinning that spares a pass over the sources.
    """
    room = n_bytes // max(*(data.row_bytes for data in given.sources), 1)
    n_rows = min(n_rows, max(room, _FEWEST_ROWS))
    if larger is not None:
        return graph.add(STAGE, SourceSample.thinned, larger, n_rows, _FLOOR)
    sampler = _sampler(given, seed, n_rows)
    stratify = partial(_stratify, given.task, given.weighted)
    drawn = add_sample(graph, sampler, stratify, given.sources, given.output)
    sizes = None if given.grouped else tuple(data.n_rows for data in given.sources)
    return graph.add(STAGE, _usable, drawn, given.skipped, sizes)


def source_learner(
    given: TransferInputs, seed: int, effort: Effort
) -> Callable[..., LearntSources]:
    """A function of a `SourceSample`, and of a `name` if a job learns from several."""
    categorical = tuple(sorted(given.target_data.schema.categories))
    return partial(_learn, given.task.likelihood, categorical, seed, effort, given.output)


def own_weights(rows: Rows) -> Floats:
    """The user's weights, or ones."""
    return np.ones(len(rows)) if rows.weights is None else np.asarray(rows.weights, float)


def _sampler(given: TransferInputs, seed: int, n_rows: int) -> Sampler:
    stripes = max(n_rows // _ROWS_FROM_A_STRIPE, _FEWEST_STRIPES) // len(given.sources)
    floors = Sampler(
        seed=seed, purpose="source model", floor=_FLOOR, budget=n_rows // 2, least_floor=1,
        known_cells=len(given.sources), stripes=max(stripes, _FEWEST_STRIPES // 4),
    )  # fmt: skip
    seen = sum(map(floors.rows_seen, given.sources))
    seen -= given.target_data.n_rows if given.skipped else 0
    return replace(floors, share=n_rows / max(seen, 1))


def _stratify(task: Task, weighted: bool, rows: Rows, name: str) -> tuple[Rows, range]:
    """Rows without weight join those of unknown classes, in the last stratum."""
    rows, strata = task.stratify(rows, name)
    if weighted:
        weights = own_weights(rows)
        usable = weights.astype(np.float32) > 0
        stratum = np.where(usable, rows.extra["stratum"], strata[-1])
        rows = rows.assign(weight=weights, stratum=stratum)
    return rows, strata


def _usable(
    drawn: Sample, skipped: tuple[Label, ...], sizes: tuple[int, ...] | None
) -> SourceSample:
    """`sizes` are the inputs', which may have been looked at only in stripes."""
    source_of, stands_for = drawn.rows.extra["source"], drawn.stand_for
    if sizes is not None:
        stands_for = stands_for * (np.array(sizes) / drawn.sizes.sum(axis=1))[source_of]
    known = drawn.rows.extra["stratum"] < len(drawn.strata) - 1
    is_source = ~np.isin(source_of, places_in(drawn.sources, skipped))
    rows = drawn.rows.assign(stands_for=stands_for, key=None, row=None)
    return SourceSample(rows[np.flatnonzero(known & is_source)], drawn.sources)


def _learn(
    likelihood: Likelihood,
    categorical: tuple[int, ...],
    seed: int,
    effort: Effort,
    output: Output | None,
    sample: SourceSample,
    name: str = "model",
) -> LearntSources:
    if not len(sample):
        return LearntSources(None, sample.sources, "no rows")
    # Within a source, classes get their true shares back. A small source stays over-sampled,
    # since its own relation has to be learnt however few rows it has.
    rows, sites = sample.rows, sample.source_of
    seen = np.bincount(sites, rows.extra["stands_for"])[sites]
    weights = sample.weights * np.bincount(sites)[sites] / seen
    given = (Rows(rows.X, rows.y).assign(site=sites, weight=weights), likelihood, categorical, seed)
    stamp = tokenize(code_stamp(), given, effort, sample.sources)
    threads = usable_threads() if len(sample) >= _ROWS_WORTH_THREADS else 1
    fit = partial(fit_source, *given, threads, effort)
    model = checkpointed(output, f"{name}.{effort}", stamp, SourceModel, fit) if output else fit()
    return LearntSources(model, sample.sources, stamp)
