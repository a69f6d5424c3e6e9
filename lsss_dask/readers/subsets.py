"""Rows of data sets as streams again: to split one by group, or to store several as one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.dataset import Block, Dataset, MemoryDataset
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, Vocabulary, in_order
from lsss_dask.readers.collecting import Collector, DiskBuffer
from lsss_dask.store.row_writer import Piece

MOST_GROUPS = 1_000
_GROUP_BYTES = 1 << 19  # held for each group at a time
_CHUNKS_A_READ = 8


def pieces(data: Dataset) -> Iterator[Piece]:
    step = _CHUNKS_A_READ * data.chunk_rows
    for start in range(0, data.n_rows, step):
        stop = min(start + step, data.n_rows)
        numbers = data.row_numbers(start, stop)
        for rows in Block(data, start, stop):
            y, groups = (
                None if v is None else Coded.of(v, data.name) for v in (rows.y, rows.groups)
            )
            yield Piece(rows.X, y, groups, {"row": numbers[rows.start - start : rows.stop - start]})


def rows_by_value(column: Coded) -> Iterator[tuple[Label, Ints]]:
    """Each value that occurs, and its rows in order."""
    vocabulary = Vocabulary()
    codes = vocabulary.encode(column)
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    for value, rows in zip(vocabulary, np.split(order, np.cumsum(sizes)[:-1]), strict=False):
        if len(rows):
            yield value, rows


def split_by_group(data: Dataset, location: Callable[[str], str]) -> dict[Label, Dataset]:
    """A copy of each group's rows, in one pass. `location(key)` says where a large one may go."""
    collectors: dict[Label, Collector] = {}
    held = isinstance(data, MemoryDataset)
    with ExitStack() as stack:
        for piece in pieces(data):
            assert piece.groups
            for group, rows in rows_by_value(piece.groups):
                if group not in collectors:
                    if len(collectors) == MOST_GROUPS:
                        raise InputError(f"{data.name} has over {MOST_GROUPS:,} groups, the limit")
                    where = partial(location, f"{data.name} {group}")
                    place = DiskBuffer(where, sys.maxsize if held else _GROUP_BYTES, _GROUP_BYTES)
                    collectors[group] = stack.enter_context(Collector(place))
                collectors[group].append(piece.take(rows)._replace(groups=None))
        schema = replace(data.schema, grouped=False)
        return {
            group: collectors[group].finish(
                str(group), schema, data.notes, data.origin and replace(data.origin, group=group)
            )
            for group in in_order(list(collectors))
        }
