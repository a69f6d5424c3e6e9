"""What `clip` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lsss_dask.clipping.report import verdict
from lsss_dask.clipping.summary import ClipSummary
from lsss_dask.data.dataset import Dataset
from lsss_dask.engine.row_arrays import RowArrays, stored_arrays, unread
from lsss_dask.export.exportable import Exportable
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.naming import exported_names
from lsss_dask.report.verdict import Verdict
from lsss_dask.report.viewable import Viewable
from lsss_dask.store import records
from lsss_dask.store.summaries import read_summary

_IN_JSON = (
    *("names", "n_rows", "n_removed", "source_rows", "source_removed", "protected", "capped"),
    *("classes", "class_rows", "class_removed", "divergence_before", "divergence_after"),
    *("pairs_before", "pairs_after", "curve_removed", "curve_divergence"),
    *("task", "metric", "gains", "faults", "n_standing_out", "n_contradicting"),
    *("differences", "dropped", "leaks"),
    *("settings", "notes", "verdict", "out"),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Clipping(ClipSummary, Viewable, Exportable):
    """The rows that clipping keeps of each source. Per-row arrays are lazy when large."""

    #: For each input, its arrays in its own row order: mask, spuriousness, order and source.
    columns: Sequence[RowArrays]
    out: str | None = None
    #: The inputs, while the result is the one that `clip` returned.
    datasets: Sequence[Dataset] | None = None

    @classmethod
    def of(
        cls,
        summary: ClipSummary,
        columns: Sequence[RowArrays],
        out: str | None,
        datasets: Sequence[Dataset] | None = None,
    ) -> Self:
        return cls(**vars(summary), columns=columns, out=out, datasets=datasets)

    @cached_property
    def masks(self) -> list[Any]:
        """For each source, True for the rows that are kept."""
        return self._by_source("mask")

    @cached_property
    def spuriousness(self) -> list[Any]:
        """For each source, how far each row stands out; chance gives about 0, give or take 1."""
        return self._by_source("spuriousness")

    @cached_property
    def orders(self) -> list[Any]:
        """For each source, each row's place among all removed rows, from 0; -1 if it is kept."""
        return self._by_source("order")

    @cached_property
    def mask(self) -> Any:
        """True for the rows that are kept, in the order of the input."""
        return self.in_input_order("mask")

    @property
    def verdict(self) -> str:
        """What to do, what it gains and why, in a few plain sentences."""
        return str(self._verdict())

    def in_input_order(self, name: str) -> Any:
        """The mask, spuriousness, order or source of each row, one input after another."""
        parts = [columns(name) for columns in self.columns]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, without the per-row arrays."""
        return dict(records.for_json({name: getattr(self, name) for name in _IN_JSON}))

    def __repr__(self) -> str:
        return (
            f"<Clipping of {self.n_removed:,} of {self.n_rows:,} rows "
            f"from {len(self.names)} sources>"
        )

    def _verdict(self) -> Verdict:
        return verdict.of(verdict.renamed(self), self.out, exported_names(self._inputs(), self.out))

    def _content(self) -> Any:
        from lsss_dask.clipping.report import content

        return content.of(verdict.renamed(self), self._verdict())

    def _inputs(self) -> list[ExportedInput]:
        return [
            ExportedInput(
                "the input" if self.grouped else self.names[i],
                origin,
                self.datasets[i] if self.datasets else None,
                grouped=self.grouped,
                names=self.names if self.grouped else (),
                schema=self.schema,
                continuous=self.task == "regression",
                label=self.label,
            )
            for i, origin in enumerate(self.origins)
        ]

    def _parts(self) -> list[ExportedInput]:
        """Return the inputs with their masks and scores, to export with the user's own weights."""
        return [
            replace(
                each,
                mask=unread(columns, "mask"),
                scores=unread(columns, "spuriousness"),
                sources=unread(columns, "source") if self.grouped else None,
            )
            for each, columns in zip(self._inputs(), self.columns, strict=True)
        ]

    def _by_source(self, name: str) -> list[Any]:
        if not self.grouped:
            return [columns(name) for columns in self.columns]
        values, sources = self.in_input_order(name), self.in_input_order("source")
        return [values[sources == source] for source in range(len(self.names))]


def open_stored(location: str) -> Clipping:
    summary = read_summary(location, ClipSummary)
    return Clipping.of(summary, stored_arrays(location, len(summary.origins)), location)
