"""A job that is ready to run, and the work that it can keep between runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dask.task_spec import TaskRef
from dask.tokenize import tokenize

from lsss_dask.data.dataset import Block
from lsss_dask.engine.code import code_stamp
from lsss_dask.engine.graph import Graph
from lsss_dask.errors import JobError
from lsss_dask.store import checkpoints
from lsss_dask.store.output import Output
from lsss_dask.store.records import Record

Result = TypeVar("Result")


@dataclass(frozen=True)
class Plan(Generic[Result]):
    graph: Graph
    last: TaskRef  # with an output, the task that marks it complete
    result: Callable[[Any], Result]  # makes the user's result from the last task's
    output: Output | None = None
    inputs: tuple[str, ...] = ()  # locations that every worker must see


def block_stamp(block: Block, *settings: object) -> str:
    """Return a hash of the block's contents, how they are read, and what is done with them."""
    data = block.data
    read_as = (data.location, data.n_rows, data.schema, data.transform)
    return tokenize(code_stamp(), read_as, block.start, block.stop, block.stamp(), settings)


def checkpointed(
    output: Output, name: str, stamp: str, kind: type[Record], compute: Callable[[], Record]
) -> Record:
    """Load the checkpoint with this name and stamp, or else `compute()` it and save it."""
    output.journal.require_permission()
    record = checkpoints.load(f"{output.work}/{name}", stamp, kind)
    if record is None:
        record = compute()
        output.journal.require_ownership()
        checkpoints.save(f"{output.work}/{name}", stamp, record)
    return record


def saved(output: Output, name: str, kind: type[Record]) -> Record:
    """Load what `checkpointed` saved, so that the graph need not keep it for a later stage."""
    record = checkpoints.load(f"{output.work}/{name}", None, kind)
    output.journal.require_ownership()
    if record is None:
        raise JobError(f"{output.work}/{name} was lost or damaged; run the job again to resume")
    return record


def after(_: object, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function`. As a task, it first waits for `_`, whose value it ignores."""
    return function(*arguments)


def bundle(*values: Any) -> tuple[Any, ...]:
    return values
