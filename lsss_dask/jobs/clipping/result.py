"""What `clip` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lsss_dask.jobs.clipping.summary import ClipSummary
from lsss_dask.jobs.columns import Columns
from lsss_dask.jobs.export import Exportable, Part
from lsss_dask.jobs.results import stored_columns
from lsss_dask.jobs.views import Viewable
from lsss_dask.storage import records
from lsss_dask.storage.dataset import Dataset
from lsss_dask.storage.names import listing
from lsss_dask.storage.output import read_summary

_IN_JSON = (
    *("names", "n_rows", "n_removed", "source_rows", "source_removed", "protected", "capped"),
    *("classes", "class_rows", "class_removed", "divergence_before", "divergence_after"),
    *("pairs_before", "pairs_after", "curve_removed", "curve_divergence"),
    *("settings", "notes", "verdict", "out"),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Clipping(ClipSummary, Viewable, Exportable):
    """The rows that clipping keeps of each source. Per-row arrays are lazy when large."""

    #: For each input, its arrays in its own row order: mask, spuriousness, order and source.
    columns: Sequence[Columns]
    out: str | None = None
    #: The inputs, while the result is the one that `clip` returned.
    datasets: Sequence[Dataset] | None = None

    @classmethod
    def of(
        cls,
        summary: ClipSummary,
        columns: Sequence[Columns],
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

    def in_input_order(self, name: str) -> Any:
        """The mask, spuriousness, order or source of each row, one input after another."""
        parts = [columns(name) for columns in self.columns]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def source_rows(self) -> tuple[int, ...]:
        return tuple(self.class_rows.sum(axis=1).tolist())

    @property
    def source_removed(self) -> tuple[int, ...]:
        return tuple(self.class_removed.sum(axis=1).tolist())

    @property
    def n_rows(self) -> int:
        return sum(self.source_rows)

    @property
    def n_removed(self) -> int:
        return sum(self.source_removed)

    @property
    def divergence_before(self) -> float:
        """The paper's Equation 3: the sum over all ordered pairs of sources."""
        return float(self.curve_divergence[0])

    @property
    def divergence_after(self) -> float:
        return float(self.curve_divergence[-1])

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        return "\n".join([*self._sentences(), *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, without the per-row arrays."""
        return dict(records.for_json({name: getattr(self, name) for name in _IN_JSON}))

    def __repr__(self) -> str:
        return (
            f"<Clipping of {self.n_removed:,} of {self.n_rows:,} rows "
            f"from {len(self.names)} sources>"
        )

    def _parts(self) -> list[Part]:
        parts = []
        for i, (columns, origin) in enumerate(zip(self.columns, self.origins, strict=True)):
            name = "the input" if self.grouped else self.names[i]
            data, mask = self.datasets[i] if self.datasets else None, columns("mask")
            parts.append(
                Part(name, origin, data, mask, columns("spuriousness"), mask, self.grouped)
            )
        return parts

    def _by_source(self, name: str) -> list[Any]:
        if not self.grouped:
            return [columns(name) for columns in self.columns]
        values, sources = self.in_input_order(name), self.in_input_order("source")
        return [values[sources == source] for source in range(len(self.names))]

    def _sentences(self) -> Iterator[str]:
        whole = f"{self.n_rows:,} rows of {len(self.names)} sources"
        if not self.n_removed:
            yield f"Kept all {whole}. Their global divergence is {self.divergence_before:,.2f}."
            return
        why = "the most spurious first" if self.settings.count else "as peculiar to their source"
        yield (
            f"Removed {self.n_removed:,} ({self.n_removed / self.n_rows:.1%}) of the {whole}, "
            f"{why}. The global divergence went from {self.divergence_before:,.2f} to "
            f"{self.divergence_after:,.2f}."
        )
        if self.capped:
            yield (
                f"The limit of {100 * self.settings.max_share:g}% of a source stopped the removal "
                f"in {listing(self.capped)}."
            )


def open_stored(location: str) -> Clipping:
    summary = read_summary(location, ClipSummary)
    return Clipping.of(summary, stored_columns(location, len(summary.origins)), location)
