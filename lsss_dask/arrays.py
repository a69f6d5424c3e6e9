"""Names for the kinds of array that pass between packages, and two helpers that they share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Matrix: TypeAlias = Any  # rows x features: a NumPy array or a SciPy CSR matrix
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Label: TypeAlias = int | str


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    """The parts one above another; CSR if any of them is sparse."""
    if len(parts) == 1:
        return parts[0]
    if any(sp.issparse(part) for part in parts):
        return sp.vstack([sp.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def earlier_alike(values: Ints) -> Ints:
    """For each entry, how many before it have the same value."""
    order = np.argsort(values, kind="stable")
    ordered, counts = values[order], np.empty(len(values), np.intp)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts
