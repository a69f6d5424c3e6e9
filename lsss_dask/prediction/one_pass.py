"""One pass over new data, which fails if the data is replaced under it."""

from collections.abc import Callable
from operator import getitem
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.engine.graph import Graph, batches, block_rows
from lsss_dask.engine.plan import after, block_stamp
from lsss_dask.errors import InputError
from lsss_dask.export.finding import require_unchanged

_CHECKING = "checking the input"


def add_pass(
    graph: Graph, stage: str, data: Dataset, work: Callable[..., Any], *arguments: Any
) -> tuple[list[TaskRef], TaskRef]:
    """Add a task of `work(block, stamp, *arguments)` for each block, and a check to wait for.

    `stamp` stands for the block's stored rows, and is None for those that are not stored.
    """
    blocks = graph.blocks(data, block_rows(data))
    done = [graph.add(stage, _stamped, block, work, *arguments) for block in blocks]
    values = [graph.add(_CHECKING, getitem, each, 0) for each in done]
    stamps = [graph.add(_CHECKING, getitem, each, 1) for each in done]
    checks = [graph.add(_CHECKING, after, stamps, require_unchanged, (data.origin,))]
    if data.location:
        shares = zip(batches(blocks), batches(stamps), strict=True)
        checks += [graph.add(_CHECKING, after, checks[0], _require_same, *each) for each in shares]
    return values, graph.add(_CHECKING, len, checks)


def _stamped(block: Block, work: Callable[..., Any], *arguments: Any) -> tuple[Any, str | None]:
    try:
        stamp = block_stamp(block) if block.data.location or block.data.origin else None
        return work(block, stamp, *arguments), stamp
    except Exception:
        require_unchanged([block.data.origin])  # a replaced file would pass for a damaged one
        raise


def _require_same(blocks: list[Block], stamps: list[str]) -> None:
    if list(map(block_stamp, blocks)) != stamps:
        raise InputError(f"{blocks[0].data.name} changed while it was read")
