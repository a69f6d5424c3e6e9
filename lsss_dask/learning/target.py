"""The limits on a target, which must fit in memory, and fetching one from the source's groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Block, Dataset, in_memory
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import SourceInput, require_few
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.names import Names, key, listing

MOST_TARGET_ROWS = 1_000_000
MOST_TARGET_BYTES = 1 << 32

#: Every group that was seen, with its rows if it may be the one that is wanted.
_Found = dict[Label, list[Rows]]


def require_small(name: str, n_rows: int, row_bytes: int) -> None:
    if n_rows > MOST_TARGET_ROWS or n_rows * row_bytes > MOST_TARGET_BYTES:
        raise InputError(
            f"{name} has {n_rows:,} rows of {row_bytes:,} bytes; a target is held in memory, so "
            f"its limit is {MOST_TARGET_ROWS:,} rows and {MOST_TARGET_BYTES >> 30} GiB (are the "
            "target and the source swapped?)"
        )


def group_as_target(data: Dataset, wanted: Label, client: Any) -> tuple[Label, Dataset]:
    """The group that the user means, and its rows, which the workers collect."""
    graph, name = Graph(), str(labels.canonical(wanted))
    blocks, keys = graph.blocks(data, block_rows(data)), (key(str(wanted)), key(name))
    parts = [graph.add("finding the target", _find, block, keys) for block in blocks]
    merged = graph.reduce("merging", _merge, parts)
    found = run(Plan(graph, merged, dict, inputs=tuple(filter(None, [data.location]))), client)
    groups = {str(group): group for group in labels.in_order(list(found))}
    names = Names(list(groups), data.name)
    chosen = names.match(str(wanted)) or names.match(name)
    if chosen is None:
        raise InputError(
            f"{data.name} has no group {wanted!r}; it has {listing([*groups.values()])}"
        )
    if len(groups) == 1:
        raise InputError(f"{data.name} has no other group than {chosen!r} to be a source")
    rows = Rows.stack(found[groups[chosen]])
    return groups[chosen], replace(
        in_memory(chosen, rows.X),
        rows=rows.assign(row=None),
        numbers=rows.extra["row"],
        schema=replace(data.schema, grouped=False, group_names=()),
        notes=data.notes,
        origin=data.origin and replace(data.origin, group=groups[chosen]),
    )


def _find(block: Block, wanted: tuple[str, ...]) -> _Found:
    """Return the block's groups, with the wanted one's rows. Only then are features read."""
    source = SourceInput(0, block.data.name, 0)
    present = [group for rows in block.labels_and_groups() for group in source.sources_of(rows)[0]]
    found: list[_Found] = [{group: [] for group in present}]
    for rows in block if any(key(str(group)) in wanted for group in found[0]) else ():
        groups, places = source.sources_of(rows)
        for place in (i for i, group in enumerate(groups) if key(str(group)) in wanted):
            numbered = rows.assign(group=None, row=block.data.row_numbers(rows.start, rows.stop))
            found.append({groups[place]: [numbered[np.flatnonzero(places == place)]]})
    return _merge(found)


def _merge(parts: list[_Found]) -> _Found:
    merged: _Found = {}
    for part in parts:
        for group, pieces in part.items():
            merged.setdefault(group, []).extend(pieces)
    require_few(list(merged))
    for group, pieces in merged.items():
        if (n_rows := sum(map(len, pieces))) > MOST_TARGET_ROWS:
            raise InputError(
                f"the group {group!r} has at least {n_rows:,} rows; a target is held in memory, "
                f"so its limit is {MOST_TARGET_ROWS:,}"
            )
    return merged
