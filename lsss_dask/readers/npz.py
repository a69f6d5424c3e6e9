"""NumPy's .npz files, which hold a matrix and its labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import with_columns
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, canonical
from lsss_dask.names import listing
from lsss_dask.readers import formats

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def open_npz(location: str, name: str, options: ReadOptions) -> Dataset:
    """Load `X` or the parts of a CSR matrix, with its labels, groups and any names for them."""
    with formats.open_bytes(location) as stream:
        try:
            with np.lib.npyio.NpzFile(stream) as arrays:
                return _from_arrays(arrays, name, options)
        except InputError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"{name} cannot be read: {error}") from None


def _from_arrays(arrays: Any, name: str, options: ReadOptions) -> Dataset:
    if "X" in arrays:
        X = arrays["X"]
    elif all(part in arrays for part in _CSR_PARTS):
        if "format" in arrays and arrays["format"].astype(str) != "csr":
            raise InputError(f"{name} holds a sparse matrix that is not CSR; save its .tocsr()")
        data, indices, indptr, shape = (arrays[part] for part in _CSR_PARTS)
        X = sp.csr_matrix((data, indices, indptr), tuple(shape))
    else:
        raise InputError(f"{name} has no array X; it has {listing(list(arrays))}")
    for wanted in (options.label, options.group):
        if wanted and wanted not in arrays:
            raise InputError(f"{name} has no array {wanted}; it has {listing(list(arrays))}")
    y = arrays.get(options.label or "y")
    groups = arrays[options.group] if options.group else None
    if groups is not None and f"{options.group}_names" in arrays:
        names = [canonical(each, name) for each in arrays[f"{options.group}_names"]]
        if groups.min() < 0 or groups.max() >= len(names):
            raise InputError(f"{options.group} of {name} has codes that have no name")
        groups = Coded(names, groups).decoded()
    roles = {role: arrays[array] for role, array in options.roles.items() if array in arrays}
    data = with_columns(in_memory(name, X, y, groups), **roles)
    if "feature_names" in arrays and len(arrays["feature_names"]) == data.schema.n_features:
        features = tuple(arrays["feature_names"].astype(str).tolist())
        data = replace(data, schema=replace(data.schema, feature_names=features))
    return data
