"""Grow one of scikit-learn's forests a few trees at a time, noting the rows that each did without.

A tree holds a number for every class at every node, so each is let go once it has been read.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lsss_dask.arrays import Bools
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.seeding import derive_seed

_CELLS_WORTH_THREADS = 10_000
_BYTES_A_CELL = 16  # of rows x classes, while a tree grows
_BYTES_AT_A_TIME, _MOST_BYTES_A_TREE = 1 << 27, 1 << 31


def require_room(n_rows: int, n_classes: int) -> None:
    if (need := _BYTES_A_CELL * n_rows * n_classes) > _MOST_BYTES_A_TREE:
        raise InputError(
            f"one tree of the scorer needs {need / 2**30:.1f} GiB for {n_rows:,} target rows in "
            f"{n_classes:,} classes, and the limit is {_MOST_BYTES_A_TREE >> 30} GiB; merge some "
            "classes, or use fewer target rows"
        )


def by_row(model: Any, target: Rows, n_classes: int, out_of_bag: Bools) -> Iterator[Any]:
    """The trees of a plain `fit`. `out_of_bag` is by (row, tree), and right once all are given."""
    n_trees = model.n_estimators
    step = max(_BYTES_AT_A_TIME // (_BYTES_A_CELL * len(target) * max(n_classes, 1)), 1)
    # Every other task waits for this one, so it may have the machine.
    large = len(target) * np.sqrt(target.X.shape[1]) > _CELLS_WORTH_THREADS
    model.set_params(n_jobs=-1 if large else 1)
    for first in range(0, n_trees, step):
        yield from _more_trees(model, target, first, min(first + step, n_trees))
    for tree, bag in enumerate(model.estimators_samples_):
        out_of_bag[bag, tree] = False


def by_subject(model: Any, target: Rows, n_classes: int, out_of_bag: Bools) -> Iterator[Any]:
    """The same with whole subjects drawn. scikit-learn draws only rows, so this weighs them."""
    subjects = np.unique(target.extra["subject"], return_inverse=True)[1]
    n_subjects = int(subjects.max()) + 1
    rng = np.random.default_rng(derive_seed(model.random_state, "bags"))
    model.set_params(bootstrap=False, n_jobs=1)
    for tree in range(model.n_estimators):
        draws = np.bincount(rng.integers(n_subjects, size=n_subjects), minlength=n_subjects)
        out_of_bag[:, tree] = draws[subjects] == 0
        yield from _more_trees(model, target, tree, tree + 1, draws[subjects])


def _more_trees(
    model: Any, target: Rows, first: int, stop: int, weights: Any = None
) -> Iterator[Any]:
    model.set_params(n_estimators=stop, warm_start=True, oob_score=False)
    for tree in model.fit(target.X, target.y, weights).estimators_[first:]:
        yield tree
        del tree.tree_
