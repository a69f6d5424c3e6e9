"""A sum of trees and linear maps. Every member but the forest is one, and so is their blend."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.models.transfer.learners.features import Features
from lsss_dask.models.trees import CompiledTrees, Trees

_CELLS_AT_ONCE = 1 << 18  # so that the features stay in the processor's cache


@dataclass(frozen=True)
class LinearMap:
    features: Features
    weights: Floats  # features x outputs


@dataclass(frozen=True)
class Margin:
    bias: Floats  # one per output
    trees: tuple[Trees, ...] = ()
    maps: tuple[LinearMap, ...] = ()

    def __call__(self, X: Matrix) -> Floats:
        """Return the margins, rows x outputs."""
        margins = np.tile(self.bias, (X.shape[0], 1))
        if self.trees:
            margins += self._compiled.sums(X)
        for each in self.maps:
            width = 64 if each.features.sparse else max(X.shape[1], len(each.features.columns), 64)
            step = max(_CELLS_AT_ONCE // width, 1)
            for first in range(0, len(margins), step):
                rows = np.s_[first : first + step]
                each.features.add_product(X[rows], each.weights, margins[rows])
        return margins

    @cached_property
    def _compiled(self) -> CompiledTrees:
        return CompiledTrees(Trees.join(self.trees))


def weighted_sum(parts: Iterable[tuple[float | Floats, Margin]]) -> Margin:
    """The sum of margins, each times a weight or a weight for each output.

    Parts that have the same splits or the same features are merged, and so computed once.
    """
    biases: list[Floats] = []
    trees: list[Trees] = []
    maps: list[LinearMap] = []
    for weight, part in parts:
        biases.append(weight * part.bias)
        for ensemble in part.trees:
            twin = _take_twin(trees, ensemble, "values")
            trees.append(replace(ensemble, values=twin + weight * ensemble.values))
        for each in part.maps:
            twin = _take_twin(maps, each, "weights")
            maps.append(replace(each, weights=twin + weight * each.weights))
    return Margin(np.sum(biases, axis=0), tuple(trees), tuple(maps))


def _take_twin(records: list[Any], record: Any, summed: str) -> Any:
    """Remove the record that differs only in the field `summed`, and return that field, or 0."""
    for place, other in enumerate(records):
        if _are_equal(replace(other, **{summed: 0}), replace(record, **{summed: 0})):
            return getattr(records.pop(place), summed)
    return 0


def _are_equal(first: Any, second: Any) -> bool:
    if is_dataclass(first):
        return all(
            _are_equal(getattr(first, f.name), getattr(second, f.name)) for f in fields(first)
        )
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    return first is second or np.array_equal(first, second)


def side_by_side(first: Margin, second: Margin) -> Margin:
    """One margin with the outputs of both, so that what they share is computed once."""

    def padded(margin: Margin, before: int, after: int) -> Margin:
        sides = [(0, 0), (before, after)]
        return Margin(
            np.pad(margin.bias, sides[1]),
            tuple(replace(each, values=np.pad(each.values, sides)) for each in margin.trees),
            tuple(replace(each, weights=np.pad(each.weights, sides)) for each in margin.maps),
        )

    parts = padded(first, 0, len(second.bias)), padded(second, len(first.bias), 0)
    return weighted_sum((1, part) for part in parts)
