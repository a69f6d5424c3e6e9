"""What a first pass learns of an input, so that its blocks can then be written apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Ints, Label
from lsss_dask.engine import checksums
from lsss_dask.export.spelling import common_type
from lsss_dask.labels import Coded, as_array


class Batch(NamedTuple):
    """Some rows of an input. All but `cells` are of those that the job counted."""

    cells: Any  # an Arrow batch, or `Rows`
    places: Ints  # in `cells`
    row: Ints  # in the input's file, from 0
    y: Any
    groups: Coded | None
    weights: Any

    def column(self, name: str) -> Any:
        whole = self.cells[name]
        return whole if len(self.places) == len(whole) else whole.take(self.places)


@dataclass(frozen=True)
class Survey:
    types: Mapping[str, Any] = field(default_factory=dict)  # of the columns, in order
    large: frozenset[str] = frozenset()  # the columns with numbers that float64 cannot hold
    label_type: Any = field(default_factory=pa.null)
    labels: frozenset[Label] = frozenset()  # those that may have other spellings
    # These have an entry for each block.
    n_read: tuple[int, ...] = (0,)  # rows, whether the job counted them or not
    counts: tuple[int, ...] = (0,)  # the rows that it counted
    checksum: int = 0

    @classmethod
    def of(cls, batch: Batch, types: Mapping[str, Any]) -> "Survey":
        counts, y = (len(batch.row),), batch.y
        if y is None or not len(y):
            return cls(types, counts=counts)
        if isinstance(y, np.ndarray) and y.dtype.kind in "biuf":
            fits = y.dtype.kind in "bi" or ((y % 1 == 0).all() and abs(y).max() < 1 << 63)
            inexact = pa.float64() if y.dtype.kind == "f" else pa.string()
            return cls(types, label_type=pa.int64() if fits else inexact, counts=counts)
        labels = Coded.of(y, "the input").compact().values
        kind = pa.string() if as_array(labels).dtype == object else pa.int64()
        return cls(types, label_type=kind, labels=frozenset(filter(None, labels)), counts=counts)

    def extended(self, more: "Survey") -> "Survey":
        """With more rows of the same block."""
        n_read, counts = self.n_read[0] + more.n_read[0], self.counts[0] + more.counts[0]
        return replace(self._followed_by(more), n_read=(n_read,), counts=(counts,))

    @staticmethod
    def total(blocks: Sequence["Survey"]) -> "Survey":
        return reduce(Survey._followed_by, blocks)

    def _followed_by(self, later: "Survey") -> "Survey":
        large, types = self.large | later.large, dict(self.types)
        for name, kind in later.types.items():
            if kind != types.setdefault(name, kind):
                types[name] = common_type([types[name], kind], name in large)
        return Survey(
            types,
            large,
            common_type([self.label_type, later.label_type]),
            self.labels | later.labels,
            self.n_read + later.n_read,
            self.counts + later.counts,
            checksums.total([self.checksum, later.checksum]),
        )
