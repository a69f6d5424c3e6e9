"""The edge of the kernel: any input becomes the one array layout that is compiled."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.conformal.forest.program import (
    EVERY_ROW,
    FEATURE,
    MOST_THRESHOLDS,
    Program,
    compile_trees,
)
from lsss_dask.conformal.forest.ranks import FAN_OUT, TILE, WORDS
from lsss_dask.conformal.forest.tiles import LINE, Rows, Scratch, score_dense, score_sparse

SLAB_VALUES = 1 << 21  # converted at a time, which bounds the copies made of the input


def is_compilable(model: object) -> bool:
    """Whether `CompiledForest` gives this model's scores. A subclass may predict differently."""
    is_forest = type(model) in (RandomForestClassifier, ExtraTreesClassifier)
    return is_forest and getattr(model, "n_outputs_", 1) == 1


class CompiledForest:
    """A fitted forest as plain arrays, which threads may share."""

    def __init__(self, model: Any) -> None:
        self.n_features: int = model.n_features_in_
        self.n_classes: int = model.n_classes_
        self._program = compile_trees([tree.tree_ for tree in model.estimators_])

    @staticmethod
    def pack(tree_sets: Bools) -> Ints:
        """A sets x trees table of membership, as the bits that `scores` takes."""
        padded = np.pad(tree_sets, [(0, 0), (0, -tree_sets.shape[1] % 64)])
        return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.int64)

    def scores(
        self, X: Matrix, codes: Ints, tree_sets: Ints | None = None, chosen: Ints | None = None
    ) -> tuple[Floats, Floats | None]:
        """`1 - predict_proba(X)[row, codes[row]]`, and the same by the trees `tree_sets[chosen]`.

        The code `n_classes` stands for a class that the forest lacks, and scores 1.
        """
        every_tree = self.pack(np.ones((1, self._program.n_trees), bool))
        if tree_sets is None or chosen is None:
            return self.scores(X, codes, every_tree, np.zeros(len(codes), np.intp))[0], None
        self._check(X, codes, tree_sets, chosen)
        # Unpickled arrays may be read-only, which Numba would compile for separately.
        program = Program(*(_read_only(p) if np.ndim(p) else p for p in self._program))
        scratch = _scratch(program)
        scores, matched = np.empty(len(codes)), np.empty(len(codes))
        for slab in _slabs(X):
            row_sets = tree_sets.take(chosen[slab], axis=0)
            rows = Rows(codes[slab].astype(np.uint32), row_sets, scores[slab], matched[slab])
            if sp.issparse(X):
                score_sparse(*_by_column(X[slab], program), program, rows, scratch)
            else:
                score_dense(_read_only(X[slab], np.float32), program, rows, scratch)
        return scores, matched

    def _check(self, X: Matrix, codes: Ints, tree_sets: Ints, chosen: Ints) -> None:
        """The kernels check no bounds, so a caller's mistake has to stop here."""
        if X.shape != (len(codes), self.n_features) or len(chosen) != len(codes):
            raise ValueError(f"expected {len(codes)} rows of {self.n_features} features")
        if len(codes) and not 0 <= codes.min() <= codes.max() <= self.n_classes:
            raise ValueError(f"codes must be between 0 and {self.n_classes}")
        if tree_sets.shape[1] != -(-self._program.n_trees // 64):
            raise ValueError(f"tree_sets must be packed from {self._program.n_trees} trees")


def _slabs(X: Matrix) -> list[slice]:
    """Runs of whole tiles that hold about `SLAB_VALUES` stored values each."""
    n_rows = X.shape[0]
    size = TILE * max(1, SLAB_VALUES * n_rows // (TILE * max(X.size, n_rows, 1)))
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def _by_column(X: Matrix, program: Program) -> tuple[Floats, Ints, Ints]:
    """The values and row numbers of `X` in column order, and the span of each column in use."""
    X, features = X.tocsc(), program.columns[:, FEATURE]
    X.sum_duplicates()
    spans = np.column_stack([X.indptr[features], X.indptr[features + 1]]).astype(np.int64)
    return np.asarray(X.data, np.float32), np.asarray(X.indices, np.int32), spans


def _read_only(array: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    view = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view


def _scratch(program: Program) -> Scratch:
    masks = _aligned_zeros(program.n_masks, WORDS, np.int64)
    masks[EVERY_ROW] = -1
    # The extra line keeps the columns from competing for the same few places in the cache.
    values = _aligned_zeros(LINE, TILE + LINE, np.float32)
    n_keys = min(len(program.thresholds), MOST_THRESHOLDS) + FAN_OUT
    (keys,) = _aligned_zeros(1, n_keys, np.float32)
    ranks, stored_ranks = _aligned_zeros(2, TILE, np.uint16)
    return Scratch(masks, values, keys, ranks, stored_ranks)


def _aligned_zeros(n_rows: int, n_columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = n_rows * n_columns * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(n_rows, n_columns)
