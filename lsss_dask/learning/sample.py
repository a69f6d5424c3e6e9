"""Sample a job's sources and learn a model of them, as tasks. `auto` and `fit` share this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from dask.task_spec import TaskRef
from dask.tokenize import tokenize

from lsss_dask.arrays import Bools, Floats, Ints, Label, earlier_alike
from lsss_dask.data.roles import NO_SUBJECT
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample
from lsss_dask.data.schema import Schema
from lsss_dask.engine.code import code_stamp
from lsss_dask.engine.cores import usable_threads
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import checkpointed
from lsss_dask.errors import InputError
from lsss_dask.learning.drawing import Totals, add_drawing, scaled_up
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.overlap.finding import copied_labels, find_overlap
from lsss_dask.learning.screening import Screen, wild_in_any, wild_warning
from lsss_dask.models.transfer import Adapted, Effort, SourceModel, adapt, fit_source
from lsss_dask.report.words import counted
from lsss_dask.store.output import Output
from lsss_dask.tasks.likelihood import Likelihood
from lsss_dask.tasks.subjects import nearest_copies
from lsss_dask.tasks.wild_labels import limits_set_by, of_wild_sites

STAGE = "learning the sources"

_FEWEST_ROWS = 500
_ROWS_WORTH_THREADS = 100_000  # on fewer, threads mostly wait for cores that other tasks have

ROWS_EXPLAINED, _ROWS_EXPLAINED_OF_A_SOURCE = 20_000, (300, 5_000)


@dataclass(frozen=True, eq=False)
class SourceSample:
    """Encoded rows that could be trained on, in random order, with the user's weights.

    The extra column "source" counts along `sources`, and "stands_for" is the number of that
    source's rows that each one represents.
    """

    rows: Rows
    sources: tuple[Label, ...]  # the groups, or else the inputs' numbers
    sizes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # all of each source's rows
    screen: Screen = field(default_factory=Screen)  # marks rows like those that were left out
    warnings: tuple[str, ...] = ()  # of rows that were left out

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def source_of(self) -> Ints:
        places: Ints = self.rows.extra["source"]
        return places

    @property
    def weights(self) -> Floats:
        """With these, a sum over the sample estimates the weighted sum over the sources."""
        weights: Floats = self.rows.extra["stands_for"] * self.rows.weights_or_ones()
        return weights

    @property
    def balanced_weights(self) -> Floats:
        """Weights that give each source's classes their true shares, and it its sampled size.

        A small source stays over-sampled, since its relation has to be learnt from few rows.
        """
        seen = np.bincount(self.source_of, self.rows.extra["stands_for"])[self.source_of]
        return self.weights * np.bincount(self.source_of)[self.source_of] / seen

    @property
    def share(self) -> float:
        """Its share of the sources' usable rows."""
        return len(self) / float(self.rows.extra["stands_for"].sum() or 1)

    def to_explain(self, places: Sequence[int], budget: int = ROWS_EXPLAINED) -> list[Rows]:
        """Return rows of each of these sources, about `budget` in all, in their class shares."""
        most = int(np.clip(budget // max(len(places), 1), *_ROWS_EXPLAINED_OF_A_SOURCE))
        return [self._proportional(place, most) for place in places]

    def _proportional(self, place: int, most: int) -> Rows:
        own = np.flatnonzero(self.source_of == place)
        strata, stands_for = (self.rows.extra[name][own] for name in ("stratum", "stands_for"))
        wanted = np.bincount(strata)[strata] * stands_for / stands_for.max(initial=1)
        return self.rows[own[earlier_alike(strata) + 0.5 < wanted][:most]]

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
    wild_sites: tuple[int, ...] = ()  # left out, since one in another unit would swamp the others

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
    floor_bytes: int = 0,
    thorough: bool = False,
) -> TaskRef:
    """Add the tasks that give a `SourceSample` of about `n_rows`, or of what fits in `n_bytes`.

    The rows that small sources and rare classes are owed may take `floor_bytes`, or half the rows.
    A `thorough` job surveys a large source's labels first, so as to miss no class.
    """
    row_bytes = max(*(data.row_bytes for data in given.sources), 1)
    n_rows = min(n_rows, max(n_bytes // row_bytes, _FEWEST_ROWS))
    budget = max(n_rows // 2, floor_bytes // row_bytes)
    drawn, totals = add_drawing(graph, given, seed, n_rows, budget, thorough)
    sample = graph.add(STAGE, _usable, drawn, given.skipped, graph.constant(totals))
    target, schema = graph.constant(replace(given.target, frame=None)), given.target_data.schema
    return graph.add(STAGE, screened, sample, target, schema, given.task.likelihood)


def screened(
    sample: SourceSample, target: Rows, schema: Schema, likelihood: Likelihood
) -> SourceSample:
    """Return the sample without wild labels and the target's own rows, with its `screen`.

    Its near copies of target rows get their subjects.
    """
    screen, warnings = Screen(), []
    if len(sample) and not likelihood.n_classes:
        wild = wild_in_any(sample.rows.y, sample.source_of, likelihood)
        screen = Screen.of_labels(sample.rows.y, wild)
        if wild.any():
            warnings.append(wild_warning(_counted(sample, wild), sample.rows.y[wild]))
            sample = sample.only(~wild)
        if limits := limits_set_by(target, sample.rows.y, sample.source_of):
            screen = replace(screen, limits=limits)
            far = screen(sample.rows)
            warnings.append(
                f"Left out {_counted(sample, far)} with a label far beyond any of the target's, as "
                "if in another unit or of another kind of case."
            )
            sample = sample.only(~far)
    copies = np.zeros(len(sample), bool)
    if len(target) and (overlap := find_overlap(target, sample.rows, schema)):
        copies, screen = overlap.in_sample(sample.rows), replace(screen, overlap=overlap)
    if len(target) and not likelihood.n_classes:
        copied = copied_labels(target.y, sample.rows.y[~copies])
        copies |= np.isin(sample.rows.y, copied)
        screen = replace(screen, labels=(*screen.labels, *copied.tolist()))
    if copies.any():
        warnings.append(
            f"Left out {_counted(sample, copies)} that the target has too: a model that has seen "
            "them would seem better than it is."
        )
        sample = sample.only(~copies)
    if len(sample) and "subject" in target.extra and "subject" not in schema.roles:
        # The target's subjects are sets of near copies, and the sources may have more of each.
        nearest = nearest_copies(target.X, sample.rows.X, sorted(schema.categories))
        subjects = np.append(target.extra["subject"], NO_SUBJECT)[nearest]
        sample = replace(sample, rows=sample.rows.assign(subject=subjects))
    return replace(sample, screen=screen, warnings=tuple(warnings))


def source_learner(
    given: TransferInputs, seed: int, effort: Effort, n_at_once: int = 1
) -> Callable[..., LearntSources]:
    """Return a function that learns from a `SourceSample`, with a `name` if a job has several.

    The `n_at_once` that run together share the cores, since OpenMP threads spin while they wait.
    """
    categorical = tuple(sorted(given.target_data.schema.categories))
    return partial(
        _learn, given.task.likelihood, categorical, seed, effort, n_at_once, given.output
    )


def _usable(drawn: Sample, skipped: tuple[Label, ...], totals: Totals) -> SourceSample:
    if drawn.rows.weights is not None and not drawn.rows.weights.any():
        raise InputError("every weight of the sources is 0, so they have no row to learn from")
    stands_for, sizes = scaled_up(drawn, totals)
    sizes[[source in skipped for source in drawn.sources]] = 0
    rows = drawn.rows.assign(stands_for=stands_for, key=None, row=None)
    known = rows.extra["stratum"] < len(drawn.strata) - 1
    return SourceSample(rows, drawn.sources, sizes).only(known & (sizes[rows.extra["source"]] > 0))


def _counted(sample: SourceSample, marked: Bools) -> str:
    """In words, the source rows that the marked ones stand for."""
    total = round(sample.rows.extra["stands_for"][marked].sum())
    return "about " * bool(total > marked.sum()) + counted(total, "source row")


def _learn(
    likelihood: Likelihood,
    categorical: tuple[int, ...],
    seed: int,
    effort: Effort,
    n_at_once: int,
    output: Output | None,
    sample: SourceSample,
    name: str = "model",
) -> LearntSources:
    if not len(sample):
        return LearntSources(None, sample.sources, "no rows")
    wild_sites: tuple[int, ...] = ()
    if not likelihood.n_classes:
        wild = of_wild_sites(sample.rows.y, sample.source_of)
        sample, wild_sites = sample.only(~wild), tuple(np.unique(sample.source_of[wild]).tolist())
    rows = Rows(sample.rows.X, sample.rows.y, {"site": sample.source_of})
    given = (rows.assign(weight=sample.balanced_weights), likelihood, categorical, seed)
    stamp = tokenize(code_stamp(), given, effort, sample.sources)
    threads = max(usable_threads() // n_at_once, 1) if len(sample) >= _ROWS_WORTH_THREADS else 1
    fit = partial(fit_source, *given, threads, effort)
    model = checkpointed(output, f"{name}.{effort}", stamp, SourceModel, fit) if output else fit()
    return LearntSources(model, sample.sources, stamp, wild_sites)
