"""What clipping does with one block of an input: draw from it, assess it, and later cut it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints
from lsss_dask.divergence import ranking
from lsss_dask.divergence.ranking import STAYS, Allotment, Tally
from lsss_dask.jobs.clipping.inputs import Part
from lsss_dask.jobs.clipping.judge import Judge
from lsss_dask.jobs.clipping.sample import Draw, Drawing
from lsss_dask.jobs.passes import BlockWork
from lsss_dask.jobs.plan import block_stamp, checkpointed
from lsss_dask.storage.dataset import Block
from lsss_dask.storage.output import Output

COLUMNS = {"mask": "bool", "spuriousness": "float32", "order": "int64", "source": "int16"}


@dataclass(frozen=True)
class AssessedRows:
    start: int
    spuriousness: Floats
    slots: Ints
    sources: Ints


@dataclass(frozen=True)
class Assessed:
    """The rows are left out wherever they can be had again."""

    tally: Tally
    rows: AssessedRows | None

    @property
    def checksum(self) -> int:
        return zlib.crc32(np.r_[self.tally.slots, self.tally.counts].data)


@dataclass(frozen=True)
class Allotted:
    blocks: list[Allotment]  # through all inputs
    removed: Ints  # by (source, class)


def draw_and_save(drawing: Drawing, part: Part, block: Block, output: Output, name: str) -> Draw:
    stamp = block_stamp(block, drawing, part)
    return checkpointed(output, name, stamp, Draw, lambda: drawing.draw(part, block))


def assess(judge: Judge, block: Block, part: Part) -> Assessed:
    n = block.stop - block.start
    spuriousness, slots, sources = (np.empty(n, dtype) for dtype in ("f4", "i8", "i2"))
    for rows in block:
        span = slice(rows.start - block.start, rows.stop - block.start)
        strata = judge.strata_of(part, rows)
        spuriousness[span], slots[span] = judge.assess(part, rows, strata)
        sources[span] = strata // len(judge.classes)
    return Assessed(Tally.of(slots), AssessedRows(block.start, spuriousness, slots, sources))


def allot(judge: Judge, blocks: Sequence[Assessed]) -> Allotted:
    tallies = [block.tally for block in blocks]
    return Allotted(*ranking.allot(tallies, judge.limits, judge.references.sizes))


def of_input(allotted: Allotted, first: int, count: int) -> list[Allotment]:
    return allotted.blocks[first : first + count]


def cut(allotments: list[Allotment], number: int, assessed: Assessed) -> dict[str, NDArray[Any]]:
    rows = assessed.rows
    assert rows is not None
    order = allotments[number].places(rows.slots)
    return dict(zip(COLUMNS, (order == STAYS, rows.spuriousness, order, rows.sources), strict=True))


WORK = BlockWork("clip", assess, Assessed, cut, COLUMNS)
