"""The graph of a clipping job: two passes over the rows, with the greedy removal between them.

    draw from blocks ─► merge ─► judge ─┬► assess blocks ─► allot ─► cut blocks ─┬► finish
                                        └► measure pairs of sources ─────────────┘

A block's assessment waits for its cut in the output, in memory, or nowhere, to be computed again
when the user asks for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.divergence.pairs import Pairs
from lsss_dask.jobs import clip_blocks as blocks
from lsss_dask.jobs.clip_inputs import ClipInputs, Part
from lsss_dask.jobs.clip_judge import Judge, Request, make_judge
from lsss_dask.jobs.clip_result import Clipping
from lsss_dask.jobs.clip_sample import Drawing
from lsss_dask.jobs.clip_summary import ClipSummary, Described
from lsss_dask.jobs.clip_summing import pairs_of, sum_up
from lsss_dask.jobs.columns import Columns, ComputedColumns, HeldColumns
from lsss_dask.jobs.dask_inputs import DaskDataset
from lsss_dask.jobs.graph import Graph, block_rows, spans
from lsss_dask.jobs.plan import Plan, add_finish, add_layout, after, bundle
from lsss_dask.jobs.results import stored_columns
from lsss_dask.storage.dataset import Dataset, MemoryDataset
from lsss_dask.storage.output import Output, RowLayout, row_folder

_MOST_BLOCKS = 2_000  # one task holds the tallies of them all
_MOST_PAIR_TASKS = 512

Ending = tuple[TaskRef, Callable[[Any], tuple[ClipSummary, Sequence[Columns]]]]


@dataclass(frozen=True)
class Split:
    """An input and its blocks, which are numbered through all inputs."""

    data: Dataset
    part: Part
    rows: int
    numbers: range

    @property
    def held(self) -> bool:
        return isinstance(self.data, MemoryDataset)

    def blocks(self, graph: Graph, after: TaskRef | None = None) -> list[tuple[int, Any]]:
        return list(zip(self.numbers, graph.blocks(self.data, self.rows, after), strict=True))


def build(given: ClipInputs, request: Request, described: Described) -> Plan[Clipping]:
    graph, splits, output = Graph(), _split(given), given.output
    draw = _add_draw(graph, splits, request, output)
    judge = graph.add("clipping the sample", make_judge, draw, request)
    assessed = _add_assessments(graph, splits, judge, output)
    pairs = graph.add("comparing pairs", pairs_of, judge)
    # The pairs are dealt among a fixed number of tasks, since groups may not be known yet.
    n = min(max(4 * (len(given.known_names) or 4) ** 2, 16), _MOST_PAIR_TASKS)
    shares = [graph.add("comparing pairs", Pairs.measure, pairs, share, n) for share in range(n)]
    allotted = graph.add("choosing rows", blocks.allot, judge, assessed)
    summary = graph.add("choosing rows", sum_up, described, judge, allotted, pairs, shares)
    if output:
        last, unpack = _write(graph, splits, allotted, summary, output)
    else:
        last, unpack = _keep(graph, splits, allotted, summary, judge, assessed)

    def result(value: Any) -> Clipping:
        return Clipping.of(*unpack(value), output.location if output else None, given.datasets)

    stored = tuple(data.location for data in given.datasets if data.location)
    return Plan(graph, last, result, output, stored)


def _split(given: ClipInputs) -> list[Split]:
    splits, first, n_rows = [], 0, sum(data.n_rows for data in given.datasets)
    for data, part in zip(given.datasets, given.parts, strict=True):
        rows = block_rows(data, max(_MOST_BLOCKS * data.n_rows // n_rows, 1))
        splits.append(Split(data, part, rows, range(first, first + -(-data.n_rows // rows))))
        first = splits[-1].numbers.stop
    return splits


def _add_draw(
    graph: Graph, splits: Sequence[Split], request: Request, output: Output | None
) -> TaskRef:
    drawing = Drawing(
        request.settings.reference_rows,
        max(split.data.row_bytes for split in splits),
        1 if request.grouped else len(splits),
        request.settings.seed,
    )
    # With a Dask input this pass runs ahead of the job, before the output has been claimed.
    ahead = any(isinstance(split.data, DaskDataset) for split in splits)
    draws = []
    for split in splits:
        for number, block in split.blocks(graph):
            given = (drawing, split.part, block)
            if output and not ahead:
                draws.append(
                    graph.add("sampling", blocks.draw_and_save, *given, output, f"draw.{number}")
                )
            else:
                draws.append(graph.add("sampling", Drawing.draw, *given))
    return graph.reduce("merging", drawing.merge, draws)


def _add_assessments(
    graph: Graph, splits: Sequence[Split], judge: TaskRef, output: Output | None
) -> list[TaskRef]:
    assessed = []
    for split in splits:
        for number, block in split.blocks(graph, after=judge):
            given = (judge, split.part, block)
            if output:
                task = graph.add("scoring", blocks.assess_and_save, *given, output, str(number))
            else:
                assess = blocks.assess if split.held else blocks.assess_and_forget
                task = graph.add("scoring", assess, *given)
            assessed.append(task)
    return assessed


def _write(
    graph: Graph, splits: Sequence[Split], allotted: TaskRef, summary: TaskRef, output: Output
) -> Ending:
    layouts = [RowLayout(split.data.n_rows, split.rows, blocks.COLUMNS) for split in splits]
    ready, written = add_layout(graph, output, "clip", layouts, summary), []
    for split in splits:
        folder = row_folder(split.part.number, len(splits))
        for number in split.numbers:
            call = (blocks.cut_and_write, allotted, number, output, str(number), folder)
            written.append(graph.add("writing", after, ready, *call))
    last = add_finish(graph, output, summary, written)
    return last, lambda value: (value, stored_columns(output.location, len(splits)))


def _keep(
    graph: Graph,
    splits: Sequence[Split],
    allotted: TaskRef,
    summary: TaskRef,
    judge: TaskRef,
    assessed: Sequence[TaskRef],
) -> Ending:
    kept = []
    for split in splits:
        if split.held:
            cut = [
                graph.add("cutting", blocks.cut, allotted, n, assessed[n]) for n in split.numbers
            ]
            kept.append(graph.add("cutting", list, cut))
        else:
            kept.append(graph.add("cutting", bundle, judge, allotted))

    def unpack(value: Any) -> tuple[ClipSummary, Sequence[Columns]]:
        return value[0], [
            HeldColumns(each) if split.held else _computed_again(split, *each)
            for split, each in zip(splits, value[1], strict=True)
        ]

    return graph.add("finishing", bundle, summary, kept), unpack


def _computed_again(split: Split, judge: Judge, allotted: blocks.Allotted) -> ComputedColumns:
    graph = Graph()
    given = (graph.constant(judge), graph.constant(allotted))
    cut = [
        graph.add("scoring", blocks.assess_and_cut, *given, number, split.part, block)
        for number, block in split.blocks(graph)
    ]
    return ComputedColumns(graph, cut, spans(split.data.n_rows, split.rows), blocks.COLUMNS)
