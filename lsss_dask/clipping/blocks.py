"""What clipping does with one block of an input: assess it, and later cut it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints
from lsss_dask.clipping.scoring import RowJudge
from lsss_dask.data.dataset import Block
from lsss_dask.data.sources import SourceInput
from lsss_dask.divergence import ranking
from lsss_dask.divergence.ranking import STAYS, BlockRemovals, SlotCounts
from lsss_dask.engine.passes import BlockWork

COLUMNS = {"mask": "bool", "spuriousness": "float32", "order": "int64", "source": "int16"}


@dataclass(frozen=True)
class AssessedRows:
    start: int
    spuriousness: Floats
    slots: Ints
    sources: Ints


@dataclass(frozen=True)
class Assessed:
    """A block's tally, and its rows' scores unless those can be had again."""

    tally: SlotCounts
    rows: AssessedRows | None

    @property
    def checksum(self) -> int:
        return zlib.crc32(np.r_[self.tally.slots, self.tally.counts].data)


@dataclass(frozen=True)
class Removals:
    blocks: list[BlockRemovals]  # through all inputs
    removed: Ints  # by (source, class)


def assess(judge: RowJudge, block: Block, part: SourceInput) -> Assessed:
    n = block.stop - block.start
    spuriousness, slots, sources = (np.empty(n, dtype) for dtype in ("f4", "i8", "i2"))
    for rows in block:
        span = slice(rows.start - block.start, rows.stop - block.start)
        encoded, strata = judge.stratified(part, rows)
        spuriousness[span], slots[span] = judge.assess(part, encoded, strata)
        sources[span] = strata // len(judge.sample.strata)
    return Assessed(SlotCounts.of(slots), AssessedRows(block.start, spuriousness, slots, sources))


def count_removals(judge: RowJudge, blocks: Sequence[Assessed]) -> Removals:
    tallies = [block.tally for block in blocks]
    sample = judge.sample
    return Removals(*ranking.count_removals(tallies, sample.limits, sample.references.sizes))


def of_input(removals: Removals, first: int, count: int) -> list[BlockRemovals]:
    return removals.blocks[first : first + count]


def cut(removals: list[BlockRemovals], number: int, assessed: Assessed) -> dict[str, NDArray[Any]]:
    rows = assessed.rows
    assert rows is not None
    order = removals[number].places(rows.slots)
    return dict(zip(COLUMNS, (order == STAYS, rows.spuriousness, order, rows.sources), strict=True))


WORK = BlockWork("clip", assess, Assessed, cut, COLUMNS)
