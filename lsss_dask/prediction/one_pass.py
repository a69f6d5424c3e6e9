"""A model's pass over new data, which `predict` and `evaluate` share."""

from collections.abc import Callable
from operator import getitem
from typing import Any

from dask.task_spec import TaskRef

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.engine.graph import Graph, batches, block_rows
from lsss_dask.engine.plan import after, block_stamp
from lsss_dask.errors import InputError
from lsss_dask.export.finding import require_unchanged
from lsss_dask.fitting.result import Model, open_stored
from lsss_dask.readers import inputs
from lsss_dask.store import files
from lsss_dask.store.output import finished_kind

_CHECKING = "checking the input"


def model_and_places(model: Any, data: Any) -> tuple[Model, list[str]]:
    """Return the model, opened if it is a path, and the locations that an output must spare."""
    if inputs.is_path(model) and finished_kind(files.locate(model)) == "fit":
        model = open_stored(files.locate(model))
    if not isinstance(model, Model):
        raise InputError(f"the model must be a result of fit; {model!r:.80} is not one")
    return model, [*inputs.locations([("", data)]), *filter(None, [model.out])]


def add_pass(
    graph: Graph, stage: str, data: Dataset, work: Callable[..., Any], *arguments: Any
) -> tuple[list[TaskRef], TaskRef]:
    """Add a task of `work(block, stamp, *arguments)` for each block, and a check to wait for.

    The check fails if the data was replaced meanwhile.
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
