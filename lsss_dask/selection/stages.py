"""A selection's stages, from opened inputs to its record. `fit` and `compare` use them too."""

from dataclasses import replace
from functools import partial
from typing import Any

from dask.task_spec import TaskRef
from dask.tokenize import tokenize

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.naming import ExportedNames, exported_names
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.scorer import STAGE, add_scorer
from lsss_dask.selection import explaining
from lsss_dask.selection.auto.stage import add_auto
from lsss_dask.selection.decision import Described, record_of, run_tests
from lsss_dask.selection.graph import SelectGraph
from lsss_dask.selection.result import Selection, Selections, assemble
from lsss_dask.selection.scoring import Scoring
from lsss_dask.selection.summary import SelectRecord
from lsss_dask.settings import Settings


def plan_selection(
    given: TransferInputs,
    settings: Settings,
    scorer: Any = None,
    estimator: Any = None,
    explain: bool = True,
) -> Plan[Selection | Selections]:
    graph = Graph()
    weighing = add_auto(graph, given, estimator, settings.seed) if settings.rule == "auto" else None
    job, record = add_selection(graph, given, settings, scorer, weighing, explain)
    return job.finish(record, partial(assemble, datasets=given.datasets))


def add_selection(
    graph: Graph,
    given: TransferInputs,
    settings: Settings,
    scorer: Any,
    weighing: tuple[TaskRef, TaskRef] | None,
    explain: bool = True,
) -> tuple[SelectGraph, TaskRef]:
    """All but the last pass, and the task that gives the `SelectRecord`.

    Under `auto`, `weighing` has the tasks that give its merits and its validation.
    """
    fitted, how = add_scorer(graph, scorer, given, settings)
    merits, validation = weighing or (None, None)
    stamp = tokenize(given.target, scorer, how, settings.seed) if given.output else ""
    scoring = graph.add(STAGE, Scoring.of, fitted, given.task, settings, stamp, merits)
    sampler = explaining.sampler(given, settings.seed) if explain else None
    job = SelectGraph(
        graph,
        scoring,
        settings,
        given.sources,
        given.output,
        given.weighted,
        given.skipped,
        sampler,
    )
    if not given.skipped:
        job.passes.watch(given.target_data)
    tests = graph.add("testing", run_tests, scoring, settings, job.scored, _described(given, how))
    decided, exported = job.decide(tests, validation), _exported(given)
    terms = replace(given.terms, label=given.terms.label and exported.label)  # not as it was typed
    layout = SelectRecord(
        (), given.several, given.grouped, given.weighted, terms.schema, terms.label,
        target_in_source=bool(given.skipped), exported=exported,
    )  # fmt: skip
    record = graph.add("summing up", record_of, layout, decided)
    if explain:
        target = graph.constant(replace(given.target, frame=None))
        record = graph.add(
            "summing up", explaining.explained, record, decided, job.scored, target, terms
        )
    return job, record


def _exported(given: TransferInputs) -> ExportedNames:
    datasets, terms = given.datasets[bool(given.skipped) :], given.terms
    inputs = [
        ExportedInput(d.name, d.origin, d, schema=terms.schema, label=terms.label) for d in datasets
    ]
    return exported_names(inputs, None)


def _described(given: TransferInputs, scorer: str) -> Described:
    target = given.target_data
    return Described(
        shared={"n_target": target.n_rows, "scorer": scorer, "target_origin": target.origin},
        grouped=given.grouped,
        names=tuple(data.name for data in given.sources),
        origins=tuple(data.origin for data in given.sources),
        notes=tuple(tuple(dict.fromkeys([*given.notes, *data.notes])) for data in given.sources),
    )
