"""The graph of a clipping job. Labels that may be amounts are sampled first, for their ranges.

sample ─► score it ─► find suspects ─► test ─► judge ─┬► assess blocks ─► count ─► cut ─┬► finish
             └► explain                 └► audit      └► measure pairs of sources ──────┘
"""

from functools import partial
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.clipping import (
    blocks,
    evidence,
    explaining,
    scoring,
    strata,
    summarising,
    suspects,
    validation,
)
from lsss_dask.clipping.audit import audit_of
from lsss_dask.clipping.consensus import MOST_PANELS, MOST_VOTERS, Panels, majority_opinion
from lsss_dask.clipping.inputs import ClipInputs
from lsss_dask.clipping.result import Clipping
from lsss_dask.clipping.sample import ClipRequest, score_sample
from lsss_dask.clipping.summary import ClipDescription
from lsss_dask.data.sources import SourceInput
from lsss_dask.divergence.pairs import Pairs
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.passes import Passes
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.sampling import add_sample, shared_block_rows
from lsss_dask.settings import ClipSettings
from lsss_dask.tasks.classification import Classification
from lsss_dask.validation.loop import add_folds

_MOST_BLOCKS = 2_000  # one task holds the counts of them all
_FEWEST_PAIR_TASKS, _MOST_PAIR_TASKS = 16, 64


def build(given: ClipInputs, request: ClipRequest, described: ClipDescription) -> Plan[Clipping]:
    graph, heights = Graph(), shared_block_rows(given.datasets, _MOST_BLOCKS)
    sample = _add_sample(graph, given, request)
    judge, audit = _add_judge(graph, sample, described)
    passes = Passes(graph, blocks.WORK, judge, given.output)
    inputs = list(map(passes.score, given.datasets, heights, SourceInput.of_each(given.datasets)))

    pairs = graph.add("comparing pairs", summarising.pairs_of, judge)
    # The pairs are dealt among a fixed number of tasks, since groups may not be known yet.
    n = min(max(len(given.known_names), _FEWEST_PAIR_TASKS), _MOST_PAIR_TASKS)
    shares = [graph.add("comparing pairs", Pairs.measure, pairs, share, n) for share in range(n)]
    removed = graph.add("explaining", summarising.removed_references, judge)
    reasons = (
        graph.add("explaining", explaining.differences_in, sample, described.label),
        graph.add("explaining", explaining.rules_for, sample, removed, described.label),
        graph.add("explaining", explaining.leaks_in, sample, described.label),
    )

    add, counts = partial(graph.add, "choosing rows"), [len(each.blocks) for each in inputs]
    assessed = [block for each in inputs for block in each.blocks]
    removals = add(blocks.count_removals, judge, assessed)
    decisions = [add(blocks.of_input, removals, sum(counts[:i]), n) for i, n in enumerate(counts)]
    summary = add(summarising.summarise, described, judge, removals, pairs, shares)
    summary = add(summarising.with_reasons, summary, sample, audit, *reasons)
    return passes.cut(decisions, summary, partial(Clipping.of, datasets=given.datasets))


def _add_sample(graph: Graph, given: ClipInputs, request: ClipRequest) -> TaskRef:
    sampler = strata.reference_sampler(
        request.settings.reference_rows,
        max(data.row_bytes for data in given.datasets),
        1 if request.grouped else len(given.datasets),
        request.settings.seed,
    )
    stratifier = _add_stratifier(graph, given, request.settings)
    drawn = add_sample(graph, sampler, stratifier, given.datasets, given.output)
    return graph.add("clipping the sample", score_sample, drawn, stratifier, request)


def _add_stratifier(graph: Graph, given: ClipInputs, settings: ClipSettings) -> Any:
    """The `Stratifier`, or the task that gives it."""
    text = any(isinstance(y, str) for data in given.datasets for y in data.schema.label_names)
    if not given.by_class or settings.kind == Classification.kind or (text and not settings.kind):
        return strata.Stratifier(given.by_class)
    sampler = strata.label_sampler(given.datasets, settings.seed)
    as_numbers = partial(strata.labels_alone, settings.kind)
    labels = add_sample(graph, sampler, as_numbers, given.datasets, given.output)
    return graph.add("sampling", strata.stratifier_for, labels, settings)


def _add_judge(
    graph: Graph, sample: TaskRef, described: ClipDescription
) -> tuple[TaskRef, TaskRef | None]:
    """Add the tasks that give the `RowJudge`, and the `Audit` if labels are put to the test."""
    if described.settings.rule != "auto":
        return graph.add("clipping the sample", scoring.papers_judge, sample), None
    if not described.by_class:
        return graph.add("clipping the sample", scoring.idle_judge, sample), None
    add = partial(graph.add, "finding faults")
    panels = add(Panels.of, sample)
    found = add(suspects.at_first, sample, panels)
    opinions = [add(suspects.opinion, sample, panels, n, found) for n in range(MOST_VOTERS)]
    for vote in (add(majority_opinion, opinions), *[None] * suspects.N_REFITS):
        by_panel = [
            add(suspects.examine, sample, panels, n, found, vote) for n in range(MOST_PANELS)
        ]
        found = add(suspects.revised, panels, found, by_panel)

    add = partial(graph.add, "validating")
    kinds = add(evidence.trial_of_kinds, sample, found)
    weighed = add(evidence.weigh, sample, found, kinds, _add_trial(graph, sample, kinds))
    sites = add(evidence.trial_of_sites, sample, kinds, weighed)
    weighed = add(evidence.by_site, sample, found, weighed, sites, _add_trial(graph, sample, sites))
    audit = add(audit_of, sample, panels, found, weighed)
    return add(scoring.tested_judge, sample, panels, found, weighed), audit


def _add_trial(graph: Graph, sample: TaskRef, trial: TaskRef) -> list[TaskRef]:
    folds = graph.add("validating", getattr, trial, "validation")
    given = (validation.predict, sample, trial)
    return add_folds(graph, "validating", folds, *given, n_folds=validation.N_FOLDS)
