"""Source rows that would spoil a model or its score: wild labels, and the target's own rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, rows_by_value
from lsss_dask.data.rows import Rows
from lsss_dask.learning.overlap.twins import Overlap
from lsss_dask.tasks.likelihood import Likelihood
from lsss_dask.tasks.wild_labels import wild_labels

_MOST_NAMED = 3
_SPANS_BEYOND = 100  # label ranges beyond the sample's, to catch totals that it missed


@dataclass(frozen=True)
class Screen:
    """A filter learnt from a sample. Call it with encoded source rows to mark those to drop."""

    overlap: Overlap | None = None
    labels: tuple[float, ...] = ()  # that are wild, or that give a copy away
    limits: tuple[float, float] | None = None  # of the labels that are not wild

    @classmethod
    def of_labels(cls, y: Floats, wild: Bools) -> Self:
        """Return a screen for the `wild` labels, except those that are usual at another site."""
        low, high = float(y[~wild].min()), float(y[~wild].max())
        margin = _SPANS_BEYOND * (high - low) or np.inf
        values = np.setdiff1d(y[wild], y[~wild]) if wild.any() else ()
        return cls(None, tuple(map(float, values)), (low - margin, high + margin))

    def __call__(self, rows: Rows) -> Bools:
        marked = self.overlap(rows) if self.overlap else np.zeros(len(rows), bool)
        if self.limits:
            marked |= (rows.y < self.limits[0]) | (rows.y > self.limits[1])
        return marked | np.isin(rows.y, self.labels) if self.labels else marked


def wild_in_any(y: Floats, sites: Ints, likelihood: Likelihood) -> Bools:
    """Mark the labels that are wild among all the rows, or among those of their own site."""
    labels = Rows(np.empty((len(y), 0)), y)
    wild = wild_labels(labels, likelihood)
    if sites.any():
        for own in rows_by_value(sites).values():
            wild[own] |= wild_labels(labels[own], likelihood)
    return wild


def wild_warning(which_rows: str, labels: Floats) -> str:
    """Return a warning that names the labels, rounding a lone one as it may be somebody's own."""
    values, counts = np.unique(labels, return_counts=True)
    named = [
        f"{value:.15g}"
        if count > 1 or set(f"{value:.15g}") <= set("-9.")
        else f"about {float(f'{value:.2g}'):,.15g}"
        for value, count in sorted(zip(values, counts, strict=True), key=lambda pair: -pair[1])
    ]
    listed = "; ".join(named[:_MOST_NAMED]) + "; and others" * (len(named) > _MOST_NAMED)
    return (
        f"Left out {which_rows} with a label far beyond the rest ({listed}), like a total or a "
        "code for a missing value. Remove or mend such rows in your data."
    )
