"""A fitted forest of classification trees, ready to score rows against their own labels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.errors import InputError
from lsss_dask.models.trees.batch import check_rows, check_sets, pack, read_only
from lsss_dask.models.trees.ensemble import Trees
from lsss_dask.models.trees.libraries.forests import is_plain_forest, read_splits
from lsss_dask.models.trees.numbering import Numbering, number_leaves
from lsss_dask.models.trees.program import Program, answer_steps, assemble, leaf_number_steps
from lsss_dask.models.trees.splits import EVERY_ROW, FIRST_LABEL, NO_ROW, plan_splits
from lsss_dask.models.trees.tiles import run_program
from lsss_dask.models.trees.votes import Batch, count_votes
from lsss_dask.models.trees.walk import Walk, blocks, compile_walk, is_quicker_to_walk, walk_votes

STEPS_PER_IMPURE_LEAF = 4  # for finding out which leaf it is, and looking it up
_MOST_SHARES_BYTES = 1 << 29


def is_compilable(model: object) -> bool:
    """Whether `CompiledForest` gives this model's scores, now or once it is fitted."""
    return is_plain_forest(model) and hasattr(model, "predict_proba")


class CompiledForest:
    """A fitted forest as plain arrays, which threads may share."""

    pack = staticmethod(pack)

    def __init__(self, estimators: Iterable[Any]) -> None:
        """Compile a forest, or its trees one by one: with many classes, all may not fit at once."""
        splits, labels, mixtures = zip(*_read(estimators), strict=True)
        trees, label = Trees.join(splits), np.concatenate(labels)
        self.n_features, self.n_trees = trees.n_features, trees.n_trees
        self.n_classes: int = mixtures[0].shape[1]
        impure = (trees.left < 0) & (label < 0)
        numbering = number_leaves(trees, impure, first_word=2 * -(-self.n_trees // 64))
        self._fields = numbering.fields
        self._shares = _shares(np.concatenate(mixtures), numbering.position[impure])
        self._method: Walk | Program
        if is_quicker_to_walk(trees, len(label) // 2 + STEPS_PER_IMPURE_LEAF * impure.sum()):
            outcomes = np.where(impure, numbering.position, impure.sum() + label)
            self._method = compile_walk(trees, outcomes, np.float32)
        else:
            self._method = _compile_votes(trees, label, numbering, self.n_classes + 1)

    def scores(
        self, X: Matrix, codes: Ints, tree_sets: Ints | None = None, chosen: Ints | None = None
    ) -> tuple[Floats, Floats | None]:
        """`1 - predict_proba(X)[row, codes[row]]`, and the same by the trees `tree_sets[chosen]`.

        The code `n_classes` stands for a class that the forest lacks, and scores 1.
        A row's scores do not depend on the rows that come with it, to the bit.
        """
        if tree_sets is None or chosen is None:
            every_tree = pack(np.ones((1, self.n_trees), bool))
            return self.scores(X, codes, every_tree, np.zeros(len(codes), np.intp))[0], None
        check_rows(X, len(codes), self.n_features)
        check_sets(tree_sets, chosen, len(codes), self.n_trees)
        if len(codes) and not 0 <= codes.min() <= codes.max() <= self.n_classes:
            raise ValueError(f"codes must be between 0 and {self.n_classes}")
        scores, matched = np.empty(len(codes)), np.empty(len(codes))
        labels, places = codes.astype(np.uint32), chosen.astype(np.uint32)
        sets = read_only(tree_sets)

        def batch(rows: slice) -> Batch:
            return Batch(labels[rows], sets, places[rows], scores[rows], matched[rows])

        shares = read_only(self._shares)
        if isinstance(self._method, Walk):
            for rows, block in blocks(self._method, X):
                walk_votes(self._method, shares, block, batch(rows))
        else:
            for rows, words in run_program(self._method, X, labels):
                count_votes(words, read_only(self._fields), shares, batch(rows))
        return scores, matched


def _read(estimators: Iterable[Any]) -> Iterator[tuple[Trees, Ints, Floats]]:
    """Each tree's splits, the class of each pure leaf or else -1, and the other leaves' shares."""
    n_bytes = 0
    for estimator in estimators:
        values, is_leaf = estimator.tree_.value[:, 0], estimator.tree_.children_left < 0
        label = np.where(is_leaf & (values.max(axis=1) == 1), values.argmax(axis=1), -1)
        mixtures = values[is_leaf & (label < 0)]
        if (n_bytes := n_bytes + mixtures.nbytes) > _MOST_SHARES_BYTES:
            raise InputError(
                f"the forest's leaves need over {_MOST_SHARES_BYTES >> 20} MiB, the limit, for "
                f"their shares of {values.shape[1]:,} classes; merge some classes, or use fewer "
                "target rows"
            )
        yield read_splits(estimator), label, mixtures


def _shares(mixtures: Floats, positions: Ints) -> Floats:
    """Class proportions: each impure leaf's, then those of a pure leaf of each class.

    The last column is for a class that the forest lacks.
    """
    n_impure, n_classes = mixtures.shape
    shares = np.eye(n_impure + n_classes, n_classes + 1, -n_impure)
    shares[positions, :-1] = mixtures
    return shares


def _compile_votes(trees: Trees, label: Ints, numbering: Numbering, n_labels: int) -> Program:
    """The program for the words that `count_votes` reads."""
    splits = plan_splits(trees, np.float32, n_labels)
    words = [*answer_steps(trees, splits, np.where(label < 0, NO_ROW, FIRST_LABEL + label))]
    if numbering.below.any():
        words += answer_steps(trees, splits, np.where(label < 0, EVERY_ROW, NO_ROW))
        words += leaf_number_steps(trees, splits, numbering)
    return assemble(splits, words, n_labels)
