"""The graph of a selection, from the scorer on.

scoring ─► score each block ─► merge ─► test ─► decide ─► cut each block ─► finish
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.sources import SourceInput
from lsss_dask.engine.graph import Graph, batches
from lsss_dask.engine.passes import Passes, ScoredInput
from lsss_dask.engine.plan import Plan, Result
from lsss_dask.engine.sampling import shared_block_rows
from lsss_dask.selection import decision, scoring
from lsss_dask.selection.cutting import Cutting, block_work
from lsss_dask.settings import Settings
from lsss_dask.store.output import Output

STAGE = "choosing rows"


class SelectGraph:
    """A selection's graph, which starts with the scoring pass. Call `decide`, then `finish`."""

    def __init__(
        self,
        graph: Graph,
        model: TaskRef,
        settings: Settings,
        datasets: Sequence[Dataset],
        output: Output | None,
        weighted: bool,
        skipped: tuple[Label, ...],
    ) -> None:
        self.graph, self.scoring, self.settings = graph, model, settings
        self.passes = Passes(
            graph, block_work(datasets[0].schema.grouped, weighted, skipped), model, output
        )
        readings = (scoring.Reading(each, skipped) for each in SourceInput.of_each(datasets))
        inputs = map(self.passes.score, datasets, shared_block_rows(datasets), readings)
        blocks = [block for each in inputs for block in each.blocks]
        self.scored = graph.add(
            "merging", scoring.merge, [graph.reduce("merging", scoring.merge, blocks)]
        )

    def decide(self, tests: Any, chooser: TaskRef | None = None) -> TaskRef:
        """Add the task that chooses the cuts. `tests` are the `SourceTest`s, or their task."""
        given = (self.scoring, self.settings, self.scored, tests, chooser)
        self._decided = self.graph.add(STAGE, decision.decide, *given)
        return self._decided

    def finish(self, record: TaskRef, assemble: Callable[..., Result]) -> Plan[Result]:
        """Add the last pass. The result is `assemble(record, each input's arrays, the output)`."""
        cutting = self.graph.add(STAGE, attrgetter("cutting"), self._decided)
        has_quota = self.settings.rule in ("auto", "half") or self.settings.max_rows
        cuttings = [
            self._with_quotas(cutting, each) if has_quota else cutting
            for each in self.passes.inputs
        ]
        return self.passes.cut(cuttings, record, assemble)

    def _with_quotas(self, cutting: TaskRef, scored: ScoredInput) -> TaskRef:
        """Add tasks that count the tied rows before each block, so that ties go in row order."""
        add, output, counts = partial(self.graph.add, STAGE), self.passes.output, []
        for batch in batches(range(len(scored.blocks))):
            if output:  # read again when they are needed, so that none wait in memory
                names = tuple(map(scored.checkpoint, batch))
                counts.append(add(Cutting.saved_under_quota, cutting, output, names))
            else:
                counts.append(add(Cutting.under_quota, cutting, [scored.blocks[i] for i in batch]))
        return add(Cutting.after_counting, cutting, counts)
