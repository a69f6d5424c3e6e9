"""The graph of a selection from the scorer on: two passes over each source, one decision between.

    scoring ─► score each block ─► merge ─► test ─► choose cuts ─► cut each block ─► finish

The passes differ only in where a block's scores wait between them: in the output, in memory,
or nowhere, to be computed again when the user asks for them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.jobs import select_blocks as blocks
from lsss_dask.jobs import select_decision as decision
from lsss_dask.jobs.columns import Columns, ComputedColumns, HeldColumns
from lsss_dask.jobs.graph import MOST_TASKS, Graph, batches, block_rows, spans
from lsss_dask.jobs.plan import Plan, add_finish, add_layout, after, bundle
from lsss_dask.jobs.results import stored_columns
from lsss_dask.jobs.select_summary import SelectRecord, SourceSummary
from lsss_dask.jobs.selection import Selection, Selections, assemble
from lsss_dask.sampling import Sampler
from lsss_dask.settings import Settings
from lsss_dask.storage.dataset import Dataset, MemoryDataset
from lsss_dask.storage.output import Output, RowLayout, row_folder


@dataclass(frozen=True)
class ScoredSource:
    number: int
    data: Dataset
    block_rows: int
    blocks: list[TaskRef]  # each a `Scored`
    merged: TaskRef


@dataclass(frozen=True)
class SelectGraph:
    graph: Graph
    scoring: TaskRef
    settings: Settings
    output: Output | None
    weighted: bool = True  # whether `auto` may use weights, or must keep fewer rows instead

    def score(
        self, sources: Sequence[Dataset], sampler_for: Callable[[Dataset], Sampler | None]
    ) -> list[ScoredSource]:
        n_rows = sum(data.n_rows for data in sources)
        return [
            self._score(number, data, max(MOST_TASKS * data.n_rows // n_rows, 1), sampler_for(data))
            for number, data in enumerate(sources)
        ]

    def _score(
        self, number: int, data: Dataset, most_tasks: int, sampler: Sampler | None
    ) -> ScoredSource:
        add, rows = partial(self.graph.add, "scoring"), block_rows(data, most_tasks)
        scored = []
        for i, block in enumerate(self.graph.blocks(data, rows, after=self.scoring)):
            given = (self.scoring, block, sampler)
            if self.output:
                scored.append(add(blocks.score_and_save, *given, self.output, f"{number}.{i}"))
            else:
                scored.append(add(blocks.score if _held(data) else blocks.score_and_forget, *given))
        merged = self.graph.reduce("merging", partial(blocks.merge, sampler), scored)
        return ScoredSource(number, data, rows, scored, merged)

    def evidence(self, sources: Sequence[ScoredSource], tests: Sequence[Any]) -> list[TaskRef]:
        return [
            self.graph.add("testing", decision.evidence_of, self.scoring, source.merged, test)
            for source, test in zip(sources, tests, strict=True)
        ]

    def finish(
        self,
        sources: Sequence[ScoredSource],
        tests: Sequence[Any],
        evidence: list[TaskRef],
        cuts: TaskRef,
        several: bool,
        datasets: Sequence[tuple[Dataset, Dataset] | None],
        outcomes: TaskRef | None = None,
    ) -> Plan[Selection | Selections]:
        add, settings = partial(self.graph.add, "choosing rows"), self.settings
        cuts = add(decision.adjust, cuts, evidence, settings)
        summaries = [
            add(decision.sum_up, self.scoring, s.merged, test, cuts, outcomes, s.number, settings)
            for s, test in zip(sources, tests, strict=True)
        ]
        record = add(_record, summaries, several)
        cuttings = [self._cutting(source, cuts) for source in sources]
        if self.output:
            last, columns_of = self._write(self.output, sources, cuttings, record)
        else:
            last, columns_of = self._keep(sources, cuttings, record)

        def result(value: Any) -> Selection | Selections:
            return assemble(*columns_of(value), self.output and self.output.location, datasets)

        inputs = tuple(source.data.location for source in sources if source.data.location)
        return Plan(self.graph, last, result, self.output, inputs)

    def _cutting(self, source: ScoredSource, cuts: TaskRef) -> TaskRef:
        """A cut that keeps only some of the rows tied on a score must know where they are."""
        add, rationed = partial(self.graph.add, "choosing rows"), []
        if self.settings.max_rows or self.settings.rule == "half" or not self.weighted:
            for batch in batches(range(len(source.blocks))):
                if self.output:  # read again when they are needed, so that none wait in memory
                    names = tuple(f"{source.number}.{i}" for i in batch)
                    counts = add(after, cuts, blocks.saved_counts, self.output, names)
                else:
                    scored = [source.blocks[i] for i in batch]
                    counts = self.graph.add("merging", blocks.stacked_counts, scored)
                rationed.append(add(blocks.rationed_rows, cuts, source.number, counts))
        return add(blocks.Cutting.of, cuts, source.number, self.scoring, rationed)

    def _write(
        self,
        output: Output,
        sources: Sequence[ScoredSource],
        cuttings: Sequence[TaskRef],
        record: TaskRef,
    ) -> tuple[TaskRef, Callable[[Any], tuple[SelectRecord, Sequence[Columns]]]]:
        layouts = [RowLayout(each.data.n_rows, each.block_rows, blocks.COLUMNS) for each in sources]
        ready = add_layout(self.graph, output, "select", layouts, record)
        written = []
        for source, cutting in zip(sources, cuttings, strict=True):
            folder = row_folder(source.number, len(sources))
            for i in range(len(source.blocks)):
                call = (blocks.cut_and_write, cutting, i, output, f"{source.number}.{i}", folder)
                written.append(self.graph.add("writing", after, ready, *call))
        last = add_finish(self.graph, output, record, written)
        return last, lambda value: (value, stored_columns(output.location, len(sources)))

    def _keep(
        self, sources: Sequence[ScoredSource], cuttings: Sequence[TaskRef], record: TaskRef
    ) -> tuple[TaskRef, Callable[[Any], tuple[SelectRecord, Sequence[Columns]]]]:
        kept: list[TaskRef] = []
        for source, cutting in zip(sources, cuttings, strict=True):
            if _held(source.data):
                numbered = enumerate(source.blocks)
                cut = [self.graph.add("cutting", blocks.cut, cutting, *each) for each in numbered]
                kept.append(self.graph.add("cutting", list, cut))
            else:
                again = (self.scoring, cutting, source.merged)
                kept.append(self.graph.add("cutting", bundle, *again))

        def columns_of(value: Any) -> tuple[SelectRecord, Sequence[Columns]]:
            return value[0], [
                HeldColumns(each) if _held(source.data) else _computed_again(source, *each)
                for source, each in zip(sources, value[1], strict=True)
            ]

        return self.graph.add("finishing", bundle, record, kept), columns_of


def _held(data: Dataset) -> bool:
    return isinstance(data, MemoryDataset)


def _record(summaries: Sequence[SourceSummary], several: bool) -> SelectRecord:
    return SelectRecord(tuple(summaries), several)


def _computed_again(
    source: ScoredSource, scoring: blocks.Scoring, cutting: blocks.Cutting, merged: blocks.Scored
) -> ComputedColumns:
    graph = Graph()
    given = (graph.constant(scoring), graph.constant(cutting))
    cut = [
        graph.add("scoring", blocks.score_and_cut, *given, i, block, merged.checksums[i])
        for i, block in enumerate(graph.blocks(source.data, source.block_rows))
    ]
    return ComputedColumns(graph, cut, spans(source.data.n_rows, source.block_rows), blocks.COLUMNS)
