"""Grow one of scikit-learn's forests a few trees at a time, noting the rows that each did without.

A tree holds a number for every class at every node, so each is let go once it has been read.
"""

import math
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np

from lsss_dask.arrays import Bools, Ints, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.seeding import derive_seed

_CELLS_WORTH_THREADS = 10_000
_BYTES_A_CELL = 16  # of rows x classes, while a tree grows
_BYTES_AT_A_TIME, _MOST_BYTES_A_TREE = 1 << 27, 1 << 31


def require_room(n_rows: int, n_classes: int) -> None:
    """Raise InputError if one tree of this many rows and classes would need too much memory."""
    if (need := _BYTES_A_CELL * n_rows * n_classes) > _MOST_BYTES_A_TREE:
        raise InputError(
            f"one tree of the scorer needs {need / 2**30:.1f} GiB for {n_rows:,} target rows in "
            f"{n_classes:,} classes, and the limit is {_MOST_BYTES_A_TREE >> 30} GiB; merge some "
            "classes, or use fewer target rows"
        )


def by_row(model: Any, target: Rows, n_classes: int, out_of_bag: Bools) -> Iterator[Any]:
    """Yield the trees of a plain `fit`, and then fill in `out_of_bag`, by (row, tree)."""
    n_trees = model.n_estimators
    n_cells = (model.max_samples or len(target)) * max(n_classes, 1)
    step = max(_BYTES_AT_A_TIME // (_BYTES_A_CELL * n_cells), 1)
    # Every other task waits for this one, so it may use every core.
    large = len(target) * np.sqrt(target.X.shape[1]) > _CELLS_WORTH_THREADS
    model.set_params(n_jobs=-1 if large else 1)
    for first in range(0, n_trees, step):
        model.set_params(n_estimators=min(first + step, n_trees), warm_start=True, oob_score=False)
        for tree in model.fit(target.X, target.y).estimators_[first:]:
            yield tree
            del tree.tree_
    for tree, bag in enumerate(model.estimators_samples_):
        out_of_bag[bag, tree] = False


def by_subject(model: Any, target: Rows, n_classes: int, out_of_bag: Bools) -> Iterator[Any]:
    """Yield the forest's kind of tree, grown on bags of whole subjects."""
    rng = np.random.default_rng(derive_seed(model.random_state, "bags"))
    share = (model.max_samples or len(target)) / len(target)
    bags = draw_bags(target.extra["subject"], model.n_estimators, rng, share)
    out_of_bag[:] = bags.T == 0
    tree = type(model.estimator)(**{name: getattr(model, name) for name in model.estimator_params})
    return bagged_trees(tree, target.X, target.y, bags, rng)


def draw_bags(subjects: Ints, n_trees: int, rng: np.random.Generator, share: float = 1) -> Ints:
    """Return, by (tree, row), how often each row's subject is drawn into the tree's bag."""
    distinct, places = np.unique(subjects, return_inverse=True)
    n = len(distinct)
    draws = (
        np.bincount(rng.integers(n, size=math.ceil(share * n)), minlength=n) for _ in range(n_trees)
    )
    return np.array([each.astype(np.uint8)[places] for each in draws])


def bagged_trees(
    tree: Any, X: Matrix, y: Any, weights: Iterable[Any], rng: np.random.Generator
) -> Iterator[Any]:
    """Yield a copy of `tree` fitted with each set of row weights, such as a bag."""
    tree = copy(tree).set_params(random_state=np.random.RandomState(rng.integers(2**31)))
    return (copy(tree).fit(X, y, each) for each in weights)
