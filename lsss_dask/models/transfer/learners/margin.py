"""A sum of trees and linear maps. Every member but the forest is one, and so is their blend."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.models.transfer.learners.features import Features, product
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
        """Rows x outputs."""
        margins = np.tile(self.bias, (X.shape[0], 1))
        if self.trees:
            margins += self._compiled.sums(X)
        for each in self.maps:
            width = 64 if each.features.sparse else max(X.shape[1], len(each.features.columns), 64)
            step = max(_CELLS_AT_ONCE // width, 1)
            for first in range(0, len(margins), step):
                features = each.features.transform(X[first : first + step])
                margins[first : first + step] += product(features, each.weights)
        return margins

    @cached_property
    def _compiled(self) -> CompiledTrees:
        return CompiledTrees(Trees.join(self.trees))


def weighted_sum(parts: Iterable[tuple[float, Margin]]) -> Margin:
    """Parts that share their splits or their features are merged, and so computed once."""
    biases: list[Floats] = []
    trees: dict[int, Trees] = {}
    maps: dict[int, LinearMap] = {}
    for weight, part in parts:
        biases.append(weight * part.bias)
        for ensemble in part.trees:
            key = id(ensemble.left)
            earlier = trees[key].values if key in trees else 0
            trees[key] = replace(ensemble, values=earlier + weight * ensemble.values)
        for each in part.maps:
            key = id(each.features)
            earlier = maps[key].weights if key in maps else 0
            maps[key] = replace(each, weights=earlier + weight * each.weights)
    return Margin(np.sum(biases, axis=0), tuple(trees.values()), tuple(maps.values()))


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
