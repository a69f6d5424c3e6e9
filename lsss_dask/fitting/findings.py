"""What a plain sample of each source shows: its set test, its differences, and leaks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Ints
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import Graph
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.terms import FEWEST_QUOTED, Terms
from lsss_dask.fitting.summary import SourceFindings
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import ROWS_EXPLAINED, SourceSample
from lsss_dask.learning.scorer import add_scorer, set_test
from lsss_dask.models.scorers import Scorer
from lsss_dask.report.words import without_folder
from lsss_dask.settings import Settings
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.task import Task
from lsss_dask.validation.loop import stratified_subsample

STAGE = "comparing the sources"

_MOST_BYTES = 1 << 24
_SCORER_ROWS = (10, 2_000)  # a forest on all of a large target would take longer than the model


def add_findings(
    graph: Graph, given: TransferInputs, sample: TaskRef, settings: Settings, scorer: Any
) -> TaskRef:
    """Add the tasks that give the fields `sources`, `site_names` and `leaks` of the summary."""
    budget = min(_MOST_BYTES // max(*(data.row_bytes for data in given.sources), 1), ROWS_EXPLAINED)
    by_source = graph.add(STAGE, _plain_samples, sample, budget)
    target = graph.constant(replace(given.target, frame=None))
    inputs = None if given.grouped else tuple(data.name for data in given.sources)
    names = graph.add(STAGE, site_names, sample, inputs)
    found = graph.add(STAGE, _described, target, by_source, sample, names, given.terms)
    scored = stratified_subsample(given.target, _SCORER_ROWS[1], settings.seed)
    if len(scored) >= _SCORER_ROWS[0] and np.ptp(scored.y):
        task, codes = _own_classes(given.task, scored)
        own = replace(given, task=task, target=_recoded(scored, codes))
        fitted, _ = add_scorer(graph, scorer, own, settings)
        found = graph.add(STAGE, _tested, found, by_source, fitted, codes, settings)
    return graph.add(STAGE, _fields, found, names, target, by_source, given.terms)


def site_names(sample: SourceSample, inputs: Sequence[str] | None) -> tuple[str, ...]:
    """Name files without their folder. A small group's name is a rare value, and is withheld."""
    if inputs:
        return tuple(without_folder(inputs))
    named = enumerate(zip(sample.sources, sample.sizes, strict=True), 1)
    return tuple(str(name) if n >= FEWEST_QUOTED else f"small source {i}" for i, (name, n) in named)


def _plain_samples(sample: SourceSample, budget: int) -> dict[int, Rows]:
    """Return a plain sample of each source by its place, skipping the target's own group."""
    places = np.flatnonzero(sample.sizes).tolist()
    return dict(zip(places, sample.to_explain(places, budget), strict=True))


def _described(
    target: Rows,
    by_source: dict[int, Rows],
    sample: SourceSample,
    names: Sequence[str],
    terms: Terms,
) -> tuple[SourceFindings, ...]:
    own = [names[place] for place in by_source]
    found = differences_of_each(target, list(by_source.values()), terms, names=own)
    sizes = [int(sample.sizes[place]) for place in by_source]
    return tuple(map(SourceFindings, own, sizes, found))


def _own_classes(task: Task, target: Rows) -> tuple[Task, Ints | None]:
    """The task without the classes that the scorer will not meet, and each class's new code."""
    present = np.unique(target.y)
    if not isinstance(task, Classification) or len(present) == task.n_classes:
        return task, None
    codes = np.full(task.n_classes, len(present), np.int32)
    codes[present] = np.arange(len(present))
    return replace(task, classes=tuple(task.classes[code] for code in present)), codes


def _recoded(rows: Rows, codes: Ints | None) -> Rows:
    return rows if codes is None else replace(rows, y=codes[rows.y]).assign(stratum=codes[rows.y])


def _tested(
    found: Sequence[SourceFindings],
    by_source: dict[int, Rows],
    scorer: Scorer,
    codes: Ints | None,
    settings: Settings,
) -> tuple[SourceFindings, ...]:
    def tested(source: SourceFindings, rows: Rows) -> SourceFindings:
        log_p, effect_size = set_test(scorer, _recoded(rows, codes), settings.method)
        relevant = bool(np.exp(log_p) >= settings.epsilon)
        return replace(source, log_p_value=log_p, relevant=relevant, effect_size=effect_size)

    pairs = zip(found, by_source.values(), strict=True)
    return tuple(tested(source, rows) if len(rows) else source for source, rows in pairs)


def _fields(
    found: Sequence[SourceFindings],
    names: Sequence[str],
    target: Rows,
    by_source: dict[int, Rows],
    terms: Terms,
) -> dict[str, Any]:
    leaking = leaks([target, Rows.stack(list(by_source.values()))], terms)
    return {"sources": found, "site_names": names, "leaks": leaking}
