"""What a reader finds in a model: its trees, what comes before them, and what comes after."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.models.trees.ensemble import Trees

Link = Literal["identity", "exp", "logistic", "softmax"]
TOLERANCE = 1e-9  # for a library's own rounding, as a share of its largest prediction


@dataclass(frozen=True)
class Inputs:
    """How a library turns its input into the numbers that its trees split."""

    names: Sequence[Any] | None = None  # that a frame's columns must have
    categories: Sequence[Sequence[Any]] = ()  # of each coded column, in the order of the codes
    coded: Sequence[int] | None = ()  # those columns; None for whichever are of category type
    by_value: bool = False  # arrays and plain columns hold categories too, rather than codes
    takes_unknown: bool = True  # a new category is missing, rather than an error
    takes_sparse: bool = True  # and an absent entry is zero

    def matrix(self, X: Any) -> Matrix | None:
        """`X` as the trees see it, or None if only the library can say."""
        if sp.issparse(X):
            return _exact_floats(X.tocsr()) if self.takes_sparse else None
        if type(X) is np.ndarray and not (self.by_value and self.coded):
            return _exact_floats(X)
        import pandas as pd

        if type(X) is np.ndarray and X.ndim == 2:
            return self._from_frame(pd.DataFrame(X, copy=False))
        if isinstance(X, pd.DataFrame) and (self.names is None or list(X) == list(self.names)):
            return self._from_frame(X)
        return None

    def _from_frame(self, frame: Any) -> Floats | None:
        declared = [at for at, dtype in enumerate(frame.dtypes) if dtype.name == "category"]
        coded = declared if self.coded is None else list(self.coded)
        agree = set(declared) <= set(coded) if self.by_value else declared == coded
        if not agree or len(coded) != len(self.categories):
            return None
        plain = [dtype for at, dtype in enumerate(frame.dtypes) if at not in coded]
        if any(dtype.kind not in "biuf" for dtype in plain):
            return None
        is_single = all(dtype == np.float32 for dtype in plain)
        X = np.empty(frame.shape, np.float32 if is_single else np.float64, order="F")
        categories = dict(zip(coded, self.categories, strict=True))
        for at, (_, column) in enumerate(frame.items()):
            if at not in categories:
                X[:, at] = column.to_numpy(X.dtype, na_value=np.nan)
                continue
            X[:, at] = _codes(column, categories[at])
            if not self.takes_unknown and (np.isnan(X[:, at]) != column.isna()).any():
                return None
        return X

    def as_given(self, X: Floats) -> Any:
        """The input that `matrix` turns into `X`. Codes stay codes if their columns are unknown."""
        if self.coded is None or (self.names is None and not self.coded):
            return X
        import pandas as pd

        frame = pd.DataFrame(X, columns=self.names)
        for at, categories in zip(self.coded, self.categories, strict=True):
            codes = np.where((X[:, at] >= 0) & (X[:, at] < len(categories)), X[:, at], -1)
            frame.isetitem(at, pd.Categorical.from_codes(codes.astype(int), categories))
        return frame


def _codes(column: Any, categories: Sequence[Any]) -> Any:
    import pandas as pd

    if column.dtype.name == "category":  # look each category up once; code -1 is missing
        own = column.array
        return np.append(_codes(own.categories, categories), np.nan).take(own.codes)
    codes = pd.Index(categories, tupleize_cols=False).get_indexer(column)
    return np.where(codes < 0, np.nan, codes)


def _exact_floats(X: Matrix) -> Matrix | None:
    """Return `X` as floats, or None if not exactly: libraries round large integers differently."""
    if X.ndim != 2 or X.dtype.kind not in "biuf" or X.dtype.itemsize > 8:
        return None
    if X.dtype.kind == "f" or not X.size:
        return X
    return X.astype(np.float32) if -(2**24) <= X.min() <= X.max() <= 2**24 else None


@dataclass(frozen=True)
class Reading:
    """A model as read from its library. It predicts `link(scale * sums + offset)`."""

    trees: Trees
    inputs: Inputs = field(default_factory=Inputs)
    link: Link = "identity"
    scale: float = 1.0
    offset: Floats | float = 0.0
    tolerance: float = TOLERANCE


def one_output_each(trees: Trees, outputs: Any, n_outputs: int) -> Trees:
    """Move tree t's values to the column `outputs[t]`, as boosters grow trees for each class."""
    values = np.zeros((trees.n_leaves, n_outputs))
    values[np.arange(trees.n_leaves), np.asarray(outputs)[trees.leaf_tree]] = trees.values[:, 0]
    return trees.with_values(values)


def codes_in(bitset: Any) -> Any:
    """The bits that are set in some 32-bit words."""
    return np.flatnonzero(np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little"))
