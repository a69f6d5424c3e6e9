"""The shape that selection and clipping share: score every block, decide, then cut every block.

A block's scored rows wait for the decision in one of three places:

    in the output   as a checkpoint, if the job has an output
    in memory       if the input is there anyway
    nowhere         they are scored again whenever the user asks for them
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import getitem
from typing import Any, TypeAlias

from dask.task_spec import TaskRef
from dask.tokenize import tokenize
from numpy.typing import NDArray

from lsss_dask.data.dataset import Block, Dataset, MemoryDataset
from lsss_dask.data.origin import Origin
from lsss_dask.engine import checksums
from lsss_dask.engine.graph import Graph, batches, spans
from lsss_dask.engine.plan import Plan, Result, after, block_stamp, bundle, checkpointed, saved
from lsss_dask.engine.row_arrays import ComputedArrays, MemoryArrays, RowArrays, stored_arrays
from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.checkpoints import read_receipt, write_receipt
from lsss_dask.store.output import Output, RowLayout, row_folder, stored_rows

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
    def in_memory(self) -> bool:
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
    #: For each origin that a job has read, the task that gives it with its checksum.
    origins: dict[Origin, TaskRef] = field(default_factory=dict)
    of_blocks: dict[int, TaskRef] = field(default_factory=dict)  # checksums, by input

    def score(self, data: Dataset, block_rows: int, setting: Any) -> ScoredInput:
        """Add the first pass over one more input."""
        scored, add = ScoredInput(len(self.inputs), data, block_rows, setting), self.graph.add
        of_rows = checksums.is_of_rows(data) or checksums.is_lazy_without_origin(data)
        for i, block in enumerate(self.graph.blocks(data, block_rows)):
            given = (self.work, self.model, block, setting, of_rows)
            if self.output:
                task = add("scoring", _score_and_save, *given, self.output, scored.checkpoint(i))
            else:
                task = add("scoring", _score, *given, scored.in_memory)
            scored.blocks.append(task)
        if of_rows:  # each task then gives its block's checksum too
            pairs = scored.blocks.copy()
            scored.blocks[:] = [add(checksums.STAGE, getitem, pair, 0) for pair in pairs]
            batched = [add(checksums.STAGE, _checksums_of_pairs, batch) for batch in batches(pairs)]
            self.of_blocks[scored.number] = add(checksums.STAGE, sum, batched, ())
        if checksums.is_of_rows(data):
            self._record(data, add(checksums.STAGE, checksums.total, self.of_blocks[scored.number]))
        self.watch(data)
        self.inputs.append(scored)
        return scored

    def watch(self, data: Dataset) -> None:
        """Take the checksum of an input that is not scored, such as the target."""
        if data.origin is None or replace(data.origin, group=None) in self.origins:
            return
        if checksums.is_of_rows(data):
            self._record(data, checksums.add_for_rows(self.graph, data))
        elif not data.origin.piece_rows:
            ranges = checksums.byte_ranges(data.origin.location)
            if checksums.is_worth_reading(data, ranges) and checksums.is_as_opened(data.origin):
                self._record(data, checksums.add_for_bytes(self.graph, ranges))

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
        if self.origins:
            known = (tuple(self.origins), list(self.origins.values()))
            summary = self.graph.add("summing up", _with_checksums, summary, *known)
        last = self._write(output, decisions, summary) if output else self._keep(decisions, summary)

        last = self.graph.add("finishing", bundle, last, list(self.of_blocks.values()))

        def result(last: Any) -> Result:
            value, of_blocks = last
            for number, found in zip(self.of_blocks, of_blocks, strict=True):
                checksums.OF_BLOCKS[self.inputs[number].data] = (
                    self.inputs[number].block_rows,
                    found,
                )
            if output:
                columns = stored_arrays(output.location, len(self.inputs))
                return assemble(value, columns, output.location)
            return assemble(value[0], list(map(self._columns, self.inputs, value[1])), None)

        stored = tuple(each.data.location for each in self.inputs if each.data.location)
        return Plan(self.graph, last, result, output, stored)

    def _record(self, data: Dataset, checksum: TaskRef) -> None:
        assert data.origin
        origin = replace(data.origin, group=None)
        read = replace(origin, piece_rows=origin.piece_rows and data.chunk_rows)
        self.origins[origin] = self.graph.add(checksums.STAGE, _with_checksum, read, checksum)

    def _write(self, output: Output, decisions: Sequence[TaskRef], summary: TaskRef) -> TaskRef:
        add, work, written = self.graph.add, self.work, []
        layouts = tuple(RowLayout(i.data.n_rows, i.block_rows, work.dtypes) for i in self.inputs)
        # An earlier result is replaced only once the summary shows that all the input was good.
        ready = add("preparing the output", after, summary, output.lay_out, work.kind, layouts)
        for scored, decision in zip(self.inputs, decisions, strict=True):
            folder = row_folder(scored.number, len(self.inputs))
            stamp = add("preparing the output", tokenize, decision)
            for i in range(len(scored.blocks)):
                place = (output, scored.checkpoint(i), folder, i * scored.block_rows)
                call = (_cut_and_write, work, decision, stamp, i, *place)
                written.append(add("writing", after, ready, *call))
        return add("finishing", after, written, _finish, output, summary)

    def _keep(self, decisions: Sequence[TaskRef], summary: TaskRef) -> TaskRef:
        add, kept = self.graph.add, []
        for scored, decision in zip(self.inputs, decisions, strict=True):
            if scored.in_memory:
                numbered = enumerate(scored.blocks)
                cut = [add("cutting", self.work.cut, decision, *each) for each in numbered]
                kept.append(add("cutting", list, cut))
            else:
                seen = [add("cutting", _checksums, each) for each in batches(scored.blocks)]
                kept.append(add("cutting", bundle, self.model, decision, seen))
        return add("finishing", bundle, summary, kept)

    def _columns(self, scored: ScoredInput, kept: Any) -> RowArrays:
        if scored.in_memory:
            return MemoryArrays(kept)
        (model, decision, seen), graph = kept, Graph()
        given = (self.work, graph.constant(model), scored.setting, graph.constant(decision))
        blocks = zip(graph.blocks(scored.data, scored.block_rows), sum(seen, ()), strict=True)
        cut = [
            graph.add("scoring", _score_again, *given, i, *each) for i, each in enumerate(blocks)
        ]
        ranges = spans(scored.data.n_rows, scored.block_rows)
        return ComputedArrays(graph, cut, ranges, self.work.dtypes)


def _score(
    work: BlockWork, model: Any, block: Block, setting: Any, of_rows: bool, keep_rows: bool
) -> Any:
    watched, seen = checksums.checksummed(block) if of_rows else (block, None)
    scored = work.score(model, watched, setting)
    scored = scored if keep_rows else replace(scored, rows=None)
    return (scored, seen.value) if seen else scored


def _score_and_save(
    work: BlockWork,
    model: Any,
    block: Block,
    setting: Any,
    of_rows: bool,
    output: Output,
    name: str,
) -> Any:
    stamp = block_stamp(block, model.stamp, setting)
    beside = f"{output.work}/{name}.checksum"

    def score() -> Any:
        found = _score(work, model, block, setting, of_rows, keep_rows=True)
        if of_rows:
            output.journal.require_ownership()
            write_receipt(beside, stamp, found[1])
        return found[0] if of_rows else found

    scored: Any = replace(checkpointed(output, name, stamp, work.scored_type, score), rows=None)
    if not of_rows:
        return scored
    checksum = read_receipt(beside, stamp)
    return scored, checksums.of_block(block) if checksum is None else checksum


def _cut_and_write(
    work: BlockWork,
    decision: Any,
    decided: str,
    number: int,
    output: Output,
    name: str,
    folder: str,
    start: int,
) -> None:
    """Apply the decision to a block's saved scores, and write its rows of the output.

    It is skipped if an earlier run wrote the same scores and decision, and all is still there.
    """
    checkpoint, receipt = f"{output.work}/{name}", f"{output.work}/{name}.written"
    chunks = [stored_rows(output.location, folder, each).chunk_file(start) for each in work.dtypes]

    def stamp() -> str:
        return tokenize(decided, list(map(files.stamp, [checkpoint, *chunks])))

    if files.exists(receipt) and read_receipt(receipt, stamp()) is not None:
        return
    output.write(folder, start, work.cut(decision, number, saved(output, name, work.scored_type)))
    write_receipt(receipt, stamp())


def _checksums_of_pairs(pairs: Sequence[tuple[Any, int]]) -> tuple[int, ...]:
    return tuple(checksum for _, checksum in pairs)


def _with_checksum(origin: Origin, checksum: int) -> Origin:
    return replace(origin, checksum=checksum)


def _with_checksums(summary: Any, origins: Sequence[Origin], read: Sequence[Origin]) -> Any:
    return checksums.recorded(summary, dict(zip(origins, read, strict=True)))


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
