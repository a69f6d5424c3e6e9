"""Files that hold a matrix and its labels: svmlight and NumPy's .npz."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.features import checked_features
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.roles import with_columns
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, canonical, whole_if_so
from lsss_dask.names import listing
from lsss_dask.readers import formats

_BATCH_CHARACTERS = 1 << 22
_CSR_PARTS = ("data", "indices", "indptr", "shape")


class SvmlightStream:
    """Index i is column i, so files agree whether or not they happen to use index 0."""

    def __init__(self, name: str, origin: Origin) -> None:
        if origin.options.group or origin.options.columns or origin.options.drop:
            raise InputError(
                f"{name} is an svmlight file, which has no columns to group by or drop"
            )
        self.location, self.name, self.encoding = origin.location, name, origin.options.encoding
        self.schema = Schema(1, sparse=True, open_width=True)

    def __iter__(self) -> Iterator[Rows]:
        start = 0
        for X, y in self._matrices():
            self.schema = replace(self.schema, n_features=max(self.schema.n_features, X.shape[1]))
            if len(y):
                X, row = checked_features(X, self.name, start), np.arange(start, start + len(y))
                yield Rows(X, whole_if_so(y), {"row": row})
            start += len(y)
        if not start:
            raise InputError(f"{self.name} has no rows")

    def _matrices(self) -> Iterator[Any]:
        from sklearn.datasets import load_svmlight_file

        with formats.open_bytes(self.location) as stream:
            text = io.TextIOWrapper(stream, self.encoding)
            try:
                while lines := text.readlines(_BATCH_CHARACTERS):
                    content = "".join(lines).removeprefix("\ufeff").encode()
                    yield load_svmlight_file(io.BytesIO(content), zero_based=True)
            except (ValueError, OverflowError) as error:
                raise InputError(f"{self.name} is not valid svmlight: {error}") from None


def open_npz(location: str, name: str, options: ReadOptions) -> Dataset:
    """`X`, or the parts of a CSR matrix; labels and groups; and any names for them."""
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
        groups = Coded(names, groups).decoded()
    roles = {role: arrays[array] for role, array in options.roles.items() if array in arrays}
    data = with_columns(in_memory(name, X, y, groups), **roles)
    if "feature_names" in arrays and len(arrays["feature_names"]) == data.schema.n_features:
        features = tuple(arrays["feature_names"].astype(str).tolist())
        data = replace(data, schema=replace(data.schema, feature_names=features))
    return data
