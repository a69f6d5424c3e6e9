"""The graph of a selection, from the scorer on.

scoring ─► score each block ─► merge ─► test ─► choose cuts ─► cut each block ─► finish
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.sampling import Sampler
from lsss_dask.engine.graph import MOST_TASKS, Graph, batches, block_rows
from lsss_dask.engine.passes import Passes, ScoredInput
from lsss_dask.engine.plan import Plan, after
from lsss_dask.selection import blocks, decision
from lsss_dask.selection.result import Selection, Selections, assemble
from lsss_dask.selection.summary import SelectRecord, SourceSummary
from lsss_dask.settings import Settings
from lsss_dask.store.output import Output


@dataclass(frozen=True)
class Choice:
    """The tasks that give each source's `Cut`, and under `auto` each one's `AutoOutcome`."""

    cuts: TaskRef
    under_quota: bool  # whether a cut may keep only some of the rows that share a score
    outcomes: TaskRef | None = None


class SelectGraph:
    """Call `score`, `weigh_evidence` and `finish` in turn."""

    def __init__(
        self, graph: Graph, scoring: TaskRef, settings: Settings, output: Output | None
    ) -> None:
        self.graph, self.scoring, self.settings = graph, scoring, settings
        self.passes = Passes(graph, blocks.WORK, scoring, output)
        # These have an entry for each source.
        self.merged: list[TaskRef] = []
        self.tests: list[Any] = []
        self.evidence: list[TaskRef] = []

    def score(
        self, sources: Sequence[Dataset], sampler_for: Callable[[Dataset], Sampler] | None = None
    ) -> None:
        n_rows = sum(data.n_rows for data in sources)
        for data in sources:
            sampler = sampler_for(data) if sampler_for else None
            rows = block_rows(data, max(MOST_TASKS * data.n_rows // n_rows, 1))
            scored = self.passes.score(data, rows, sampler).blocks
            self.merged.append(self.graph.reduce("merging", partial(blocks.merge, sampler), scored))

    def weigh_evidence(self, tests: Sequence[Any]) -> None:
        """`tests` has each source's `SourceTest`, or the task that gives it."""
        self.tests = list(tests)
        self.evidence = [
            self.graph.add("testing", decision.evidence_of, self.scoring, *each)
            for each in zip(self.merged, tests, strict=True)
        ]

    def choose_by_rule(self) -> Choice:
        rule = self.settings.rule
        cuts = self.graph.add("choosing rows", decision.apply_rule, rule, self.evidence)
        return Choice(cuts, under_quota=rule == "half")

    def finish(
        self, choice: Choice, several: bool, datasets: Sequence[tuple[Dataset, Dataset] | None]
    ) -> Plan[Selection | Selections]:
        add, settings = partial(self.graph.add, "choosing rows"), self.settings
        cuts = add(decision.adjust, choice.cuts, self.evidence, settings)
        summaries = [
            add(decision.sum_up, self.scoring, *source, cuts, choice.outcomes, number, settings)
            for number, source in enumerate(zip(self.merged, self.tests, strict=True))
        ]
        cuttings = []
        for source in self.passes.inputs:
            under_quota = (
                self._under_quota(source, cuts) if choice.under_quota or settings.max_rows else []
            )
            cuttings.append(add(blocks.Cutting.of, cuts, source.number, self.scoring, under_quota))
        record = add(_record, summaries, several)
        return self.passes.cut(cuttings, record, partial(assemble, datasets=datasets))

    def _under_quota(self, source: ScoredInput, cuts: TaskRef) -> list[TaskRef]:
        """To take tied rows in row order, each block must know how many came before it."""
        add, output, under_quota = partial(self.graph.add, "choosing rows"), self.passes.output, []
        for batch in batches(range(len(source.blocks))):
            if output:  # read again when they are needed, so that none wait in memory
                names = tuple(map(source.checkpoint, batch))
                counts = add(after, cuts, blocks.saved_counts, output, names)
            else:
                counts = add(blocks.stacked_counts, [source.blocks[i] for i in batch])
            under_quota.append(add(blocks.rows_under_quota, cuts, source.number, counts))
        return under_quota


def _record(summaries: Sequence[SourceSummary], several: bool) -> SelectRecord:
    return SelectRecord(tuple(summaries), several)
