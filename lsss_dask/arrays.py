"""Names for the kinds of array that pass between packages, and the helpers that they share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Matrix: TypeAlias = Any  # rows x features: a NumPy array or a SciPy CSR matrix
Floats: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Label: TypeAlias = int | str


def take_rows(X: Matrix, index: Any) -> Matrix:
    """Return `X[index]`. A slice of CSR rows is a view, where SciPy would copy it."""
    is_indices = isinstance(index, np.ndarray) and index.dtype.kind == "i"
    if is_indices and isinstance(X, np.ndarray) and X.flags.c_contiguous:
        return X.take(index, axis=0)  # which copies whole rows, and so is quicker
    if not (sp.issparse(X) and X.format == "csr" and isinstance(index, slice)) or index.step:
        return X[index]
    start, stop, _ = index.indices(X.shape[0])
    pointers = X.indptr[start : max(start, stop) + 1]
    run, values = type(X)((len(pointers) - 1, X.shape[1])), slice(pointers[0], pointers[-1])
    run.data, run.indices, run.indptr = X.data[values], X.indices[values], pointers - pointers[0]
    return run


def to_dense(X: Matrix) -> NDArray[Any]:
    return np.asarray(X.toarray() if sp.issparse(X) else X)


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    """The parts one above another; CSR if any of them is sparse."""
    if len(parts) == 1:
        return parts[0]
    if any(sp.issparse(part) for part in parts):
        return sp.vstack([sp.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def counts_up_to(counts: Ints, total: int) -> Ints:
    """The counts, cut off where their sum reaches `total`."""
    return np.diff(np.minimum(np.cumsum(counts), total), prepend=0)


def earlier_alike(values: Ints) -> Ints:
    """Count, for each entry, the earlier ones that have the same value."""
    order = np.argsort(values, kind="stable")
    ordered, counts = values[order], np.empty(len(values), np.intp)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts


def occurrences(values: Ints | Floats, among: Ints | Floats) -> Ints:
    """For each of `values`, how often it occurs `among` the others."""
    ordered = np.sort(among)
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)


def rows_by_value(values: Ints) -> dict[int, Ints]:
    """Map each distinct value to its indices, in ascending order."""
    order = np.argsort(values, kind="stable")
    distinct, firsts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))
