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
    """Stands for the block's contents, how they are read, and what is done with them."""
    data = block.data
    read_as = (data.location, data.n_rows, data.schema, data.transform)
    return tokenize(code_stamp(), read_as, block.start, block.stop, block.stamp(), settings)


def checkpointed(
    output: Output, name: str, stamp: str, kind: type[Record], compute: Callable[[], Record]
) -> Record:
    """What an earlier run saved under the same name and stamp, or else `compute()`, saved."""
    output.journal.require_permission()
    record = checkpoints.load(f"{output.work}/{name}", stamp, kind)
    if record is None:
        record = compute()
        output.journal.require_ownership()
        checkpoints.save(f"{output.work}/{name}", stamp, record)
    return record


def saved(output: Output, name: str, kind: type[Record]) -> Record:
    """What `checkpointed` left, for a later stage: the graph need not hold it in memory."""
    record = checkpoints.load(f"{output.work}/{name}", None, kind)
    output.journal.require_ownership()
    if record is None:
        raise JobError(f"{output.work}/{name} was lost or damaged; run the job again to resume")
    return record


def after(_: object, function: Callable[..., Result], *arguments: Any) -> Result:
    """A task that waits for another without using its value."""
    return function(*arguments)


def bundle(*values: Any) -> tuple[Any, ...]:
    return values
