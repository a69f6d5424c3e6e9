"""The shape that selection and clipping share: score every block, decide, then cut every block.

A block's scored rows wait for the decision in one of three places:

    in the output   as a checkpoint, if the job has an output
    in memory       if the input is there anyway
    nowhere         they are scored again whenever the user asks for them
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from dask.task_spec import TaskRef
from numpy.typing import NDArray

from lsss_dask.data.dataset import Block, Dataset, MemoryDataset
from lsss_dask.engine.graph import Graph, batches, spans
from lsss_dask.engine.plan import Plan, Result, after, block_stamp, bundle, checkpointed, saved
from lsss_dask.engine.row_arrays import ComputedArrays, HeldArrays, RowArrays, stored_arrays
from lsss_dask.errors import InputError
from lsss_dask.store.output import Output, RowLayout, row_folder

BlockArrays: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class BlockWork:
    """What one kind of job does with a block."""

    kind: str
    #: (model, block, setting) -> a `scored_type`. The model's `stamp` stands for all that it is.
    score: Callable[[Any, Block, Any], Any]
    #: A dataclass with a small summary, the `checksum` of that, and `rows` that have a `start`.
    scored_type: type
    #: (decision, the block's number in its input, a `scored_type`) -> the block's columns
    cut: Callable[[Any, int, Any], BlockArrays]
    dtypes: Mapping[str, str]  # of the columns


@dataclass(frozen=True)
class ScoredInput:
    number: int
    data: Dataset
    block_rows: int
    setting: Any
    blocks: list[TaskRef] = field(default_factory=list)

    @property
    def held(self) -> bool:
        return isinstance(self.data, MemoryDataset)

    def checkpoint(self, block: int) -> str:
        return f"{self.number}.{block}"


@dataclass(frozen=True)
class Passes:
    graph: Graph
    work: BlockWork
    model: TaskRef  # the one graph node that every block depends on
    output: Output | None
    inputs: list[ScoredInput] = field(default_factory=list)

    def score(self, data: Dataset, block_rows: int, setting: Any) -> ScoredInput:
        """Add the first pass over one more input."""
        scored = ScoredInput(len(self.inputs), data, block_rows, setting)
        add = partial(self.graph.add, "scoring")
        for i, block in enumerate(self.graph.blocks(data, block_rows, after=self.model)):
            given = (self.work, self.model, block, setting)
            if self.output:
                task = add(_score_and_save, *given, self.output, scored.checkpoint(i))
            else:
                task = add(_score, *given, scored.held)
            scored.blocks.append(task)
        self.inputs.append(scored)
        return scored

    def cut(
        self,
        decisions: Sequence[TaskRef],
        summary: TaskRef,
        assemble: Callable[[Any, Sequence[RowArrays], str | None], Result],
    ) -> Plan[Result]:
        """Add the second pass, with a decision for each input, and end the job.

        The result is `assemble(summary, each input's columns, the output's location)`.
        """
        output = self.output
        last = self._write(output, decisions, summary) if output else self._keep(decisions, summary)

        def result(value: Any) -> Result:
            if output:
                columns = stored_arrays(output.location, len(self.inputs))
                return assemble(value, columns, output.location)
            return assemble(value[0], list(map(self._columns, self.inputs, value[1])), None)

        stored = tuple(each.data.location for each in self.inputs if each.data.location)
        return Plan(self.graph, last, result, output, stored)

    def _write(self, output: Output, decisions: Sequence[TaskRef], summary: TaskRef) -> TaskRef:
        add, work, written = self.graph.add, self.work, []
        layouts = tuple(RowLayout(i.data.n_rows, i.block_rows, work.dtypes) for i in self.inputs)
        # An earlier result is replaced only once the summary shows that all the input was good.
        ready = add("preparing the output", after, summary, output.lay_out, work.kind, layouts)
        for scored, decision in zip(self.inputs, decisions, strict=True):
            folder = row_folder(scored.number, len(self.inputs))
            for i in range(len(scored.blocks)):
                call = (_cut_and_write, work, decision, i, output, scored.checkpoint(i), folder)
                written.append(add("writing", after, ready, *call))
        return add("finishing", after, written, _finish, output, summary)

    def _keep(self, decisions: Sequence[TaskRef], summary: TaskRef) -> TaskRef:
        add, kept = self.graph.add, []
        for scored, decision in zip(self.inputs, decisions, strict=True):
            if scored.held:
                numbered = enumerate(scored.blocks)
                cut = [add("cutting", self.work.cut, decision, *each) for each in numbered]
                kept.append(add("cutting", list, cut))
            else:
                checksums = [add("cutting", _checksums, each) for each in batches(scored.blocks)]
                kept.append(add("cutting", bundle, self.model, decision, checksums))
        return add("finishing", bundle, summary, kept)

    def _columns(self, scored: ScoredInput, kept: Any) -> RowArrays:
        if scored.held:
            return HeldArrays(kept)
        (model, decision, checksums), graph = kept, Graph()
        given = (self.work, graph.constant(model), scored.setting, graph.constant(decision))
        blocks = zip(graph.blocks(scored.data, scored.block_rows), sum(checksums, ()), strict=True)
        cut = [
            graph.add("scoring", _score_again, *given, i, *each) for i, each in enumerate(blocks)
        ]
        ranges = spans(scored.data.n_rows, scored.block_rows)
        return ComputedArrays(graph, cut, ranges, self.work.dtypes)


def _score(work: BlockWork, model: Any, block: Block, setting: Any, keep_rows: bool) -> Any:
    scored = work.score(model, block, setting)
    return scored if keep_rows else replace(scored, rows=None)


def _score_and_save(
    work: BlockWork, model: Any, block: Block, setting: Any, output: Output, name: str
) -> Any:
    stamp = block_stamp(block, model.stamp, setting)
    scored: Any = checkpointed(
        output, name, stamp, work.scored_type, lambda: work.score(model, block, setting)
    )
    return replace(scored, rows=None)


def _cut_and_write(
    work: BlockWork, decision: Any, number: int, output: Output, name: str, folder: str
) -> None:
    scored: Any = saved(output, name, work.scored_type)
    output.write(folder, scored.rows.start, work.cut(decision, number, scored))


def _finish(output: Output, summary: Any) -> Any:
    output.finish(summary)
    return summary


def _checksums(blocks: Sequence[Any]) -> tuple[int, ...]:
    return tuple(block.checksum for block in blocks)


def _score_again(
    work: BlockWork, model: Any, setting: Any, decision: Any, number: int, block: Block, seen: int
) -> BlockArrays:
    scored = work.score(model, block, setting)
    if scored.checksum != seen:
        raise InputError(f"{block.data.name} has changed since the job read it; run the job again")
    return work.cut(decision, number, scored)
