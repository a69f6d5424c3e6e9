"""The stages of a selection, from opened inputs to its plan."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from dask.tokenize import tokenize

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.naming import ExportedNames, exported_names
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import SourceSample, add_source_sample
from lsss_dask.learning.scorer import STAGE, add_scorer
from lsss_dask.selection.auto.stage import add_auto
from lsss_dask.selection.decision import Described, record_of, run_tests
from lsss_dask.selection.explaining import explained
from lsss_dask.selection.graph import SelectGraph
from lsss_dask.selection.result import Selection, Selections, assemble
from lsss_dask.selection.scoring import Scoring
from lsss_dask.selection.summary import SelectRecord
from lsss_dask.settings import Settings

_SAMPLE_SIZE = 20_000, 1 << 26  # rows, and bytes
_FLOOR_BYTES = 1 << 24  # so that each of many sources has enough rows to be explained


def plan_selection(
    given: TransferInputs,
    settings: Settings,
    scorer: Any = None,
    estimator: Any = None,
    explain: bool = True,
) -> Plan[Selection | Selections]:
    """Build the graph. One sample serves `auto`, the explanations and the search for copies."""
    graph, seed = Graph(), settings.seed
    sample = add_source_sample(graph, given, seed, *_SAMPLE_SIZE, floor_bytes=_FLOOR_BYTES)
    ratios = chooser = None
    if settings.rule == "auto":
        ratios, chooser = add_auto(graph, given, sample, estimator, seed)
    fitted, how = add_scorer(graph, scorer, given, settings)
    stamp = tokenize(given.target, scorer, how, seed) if given.output else ""
    screen = graph.add(STAGE, attrgetter("screen"), sample)
    scoring = graph.add(STAGE, Scoring.of, fitted, given.task, settings, stamp, ratios, screen)
    job = SelectGraph(
        graph, scoring, settings, given.sources, given.output, given.weighted, given.skipped
    )
    if not given.skipped:
        job.passes.watch(given.target_data)
    tests = graph.add("testing", run_tests, scoring, settings, job.scored, _described(given, how))
    decided, exported = job.decide(tests, chooser), _exported(given)
    terms = replace(given.terms, label=given.terms.label and exported.label)  # not as it was typed
    layout = SelectRecord(
        (), given.several, given.grouped, given.weighted, terms.schema, terms.label,
        target_in_source=bool(given.skipped), exported=exported, wild_rows=_wild_rows(given),
    )  # fmt: skip
    layout_task = graph.add("summing up", _with_warnings, layout, given.warnings, sample)
    record = graph.add("summing up", record_of, layout_task, decided)
    if explain:
        target = graph.constant(replace(given.target, frame=None))
        record = graph.add("summing up", explained, record, decided, scoring, sample, target, terms)
    return job.finish(record, partial(assemble, datasets=given.datasets))


def _with_warnings(layout: SelectRecord, own: Sequence[str], sample: SourceSample) -> SelectRecord:
    return replace(layout, warnings=(*own, *sample.warnings))


def _wild_rows(given: TransferInputs) -> tuple[int, ...]:
    if not given.warnings:
        return ()
    data = given.target_data
    labels = given.task.encoded(data.load(), data.name).y
    return tuple(data.row_numbers(0, data.n_rows)[~np.isin(labels, given.target.y)].tolist())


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
