"""The first pass of clipping: count the rows of each source and class, and keep a few of each.

Every row has a random key, and each stratum keeps its lowest keys. Strata share a budget, and
their number only grows as draws merge, so the outcome does not depend on how rows were split.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label, Matrix, earlier_alike, stack_rows
from lsss_dask.clipping.inputs import MOST_CLASSES, MOST_SOURCES, SourceInput
from lsss_dask.data.dataset import Block
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.labels import in_order
from lsss_dask.seeding import row_keys

MOST_STRATA = 10_000

_BUDGET_STRATA = 48  # with more strata than this, each keeps fewer rows
_BUDGET_BYTES = 1 << 27
_FEWEST_PER_STRATUM = 64


@dataclass(frozen=True)
class Draw:
    """Sampled rows in the order of their keys."""

    sources: tuple[Label, ...]
    classes: tuple[Label, ...]
    sizes: Ints  # all rows seen, by (source, class)
    X: Matrix
    strata: Ints  # source * len(classes) + class
    rows: Ints  # counted through the inputs, one after another
    keys: NDArray[np.uint64]


@dataclass(frozen=True)
class Drawing:
    per_stratum: int
    row_bytes: int
    fewest_sources: int  # known beforehand, which keeps the draws of single blocks small
    seed: int

    def draw(self, part: SourceInput, block: Block) -> Draw:
        drawn: list[Draw] = []
        for rows in block:
            drawn = [self.merge([*drawn, self._draw_rows(part, rows)])]
        return drawn[0]

    def merge(self, draws: Sequence[Draw]) -> Draw:
        if len(draws) == 1:
            return draws[0]
        sources = in_order([source for draw in draws for source in draw.sources])
        classes = in_order([label for draw in draws for label in draw.classes])
        _require_few(sources, classes)
        sizes, renumbered = np.zeros((len(sources), len(classes)), np.int64), []
        for draw in draws:
            numbers = _strata(draw.sources, draw.classes, sources, classes)
            sizes.ravel()[numbers] += draw.sizes.ravel()
            renumbered.append(numbers[draw.strata])
        strata = np.concatenate(renumbered)
        keys = np.concatenate([draw.keys for draw in draws])
        chosen = self._lowest(keys, strata, sizes)
        X, rows = stack_rows([d.X for d in draws]), np.concatenate([d.rows for d in draws])
        return Draw(sources, classes, sizes, X[chosen], strata[chosen], rows[chosen], keys[chosen])

    def _draw_rows(self, part: SourceInput, rows: Rows) -> Draw:
        (sources, source_of), (classes, class_of) = part.sources_of(rows), part.classes_of(rows)
        _require_few(sources, classes)
        strata = source_of * len(classes) + class_of
        sizes = np.bincount(strata, minlength=len(sources) * len(classes)).reshape(len(sources), -1)
        first = part.offset + rows.start
        keys = row_keys(first, part.offset + rows.stop, self.seed, "references")
        at = self._lowest(keys, strata, sizes)
        return Draw(sources, classes, sizes, rows.X[at], strata[at], first + at, keys[at])

    def _lowest(self, keys: NDArray[np.uint64], strata: Ints, sizes: Ints) -> Ints:
        n_strata = max(int(np.count_nonzero(sizes)), self.fewest_sources)
        if n_strata > MOST_STRATA:
            raise InputError(
                f"the sources have more than {MOST_STRATA:,} combinations of source and class; "
                "merge some, or clip with --ignore-labels (ignore_labels=True)"
            )
        budget = min(_BUDGET_STRATA * self.per_stratum, _BUDGET_BYTES // max(self.row_bytes, 1))
        most = min(max(budget // n_strata, _FEWEST_PER_STRATUM), self.per_stratum)
        # Keys are uniform, so nearly always only the low end of each stratum needs sorting.
        near = np.flatnonzero(keys <= 2.0**65 * most / sizes.ravel()[strata])
        if (np.bincount(strata[near], minlength=sizes.size) < sizes.ravel().clip(0, most)).any():
            near = np.arange(len(keys))
        near = near[np.argsort(keys[near])]
        return near[earlier_alike(strata[near]) < most]


def _strata(
    sources: Sequence[Label],
    classes: Sequence[Label],
    all_sources: Sequence[Label],
    all_classes: Sequence[Label],
) -> Ints:
    """The number among all strata of each stratum of some sources and classes."""
    rows = np.array([all_sources.index(source) for source in sources])
    columns = np.array([all_classes.index(label) for label in classes])
    return np.ravel(rows[:, None] * len(all_classes) + columns)


def _require_few(sources: Sequence[Label], classes: Sequence[Label]) -> None:
    if len(sources) > MOST_SOURCES:
        raise InputError(f"there are more than {MOST_SOURCES:,} groups; is it the right column?")
    if len(classes) > MOST_CLASSES:
        raise InputError(f"there are more than {MOST_CLASSES:,} labels; labels must be classes")
