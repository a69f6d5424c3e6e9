"""All that clipping says about its sources, apart from the per-row arrays. This is stored."""

from collections.abc import Iterator
from dataclasses import dataclass

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.divergence.gating import Gate
from lsss_dask.divergence.overview import Overview
from lsss_dask.names import listing
from lsss_dask.settings import ClipSettings


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Described:
    """What is known before any row is read."""

    settings: ClipSettings
    grouped: bool  # whether a group column, and not the input, says which source a row is from
    by_class: bool
    schema: Schema  # of the features; new data is matched to it
    origins: tuple[Origin | None, ...]  # of each input, if it is stored
    notes: tuple[str, ...]  # what was done to the inputs, and what could not be


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClipSummary(Described):
    names: tuple[str, ...]  # of the sources
    classes: tuple[Label, ...]  # empty if labels were not used; the tables then have one column
    class_rows: Ints  # by (source, class)
    class_removed: Ints
    protected: tuple[str, ...]
    capped: tuple[str, ...]  # the sources that lost all that `max_share` allows
    thresholds: Floats  # by source: the spuriousness above which rows could go
    pairs_before: Floats  # D(row || column); NaN where two sources share no class
    pairs_after: Floats
    curve_removed: Ints  # rows removed so far, from none to all
    curve_divergence: Floats  # Equation 3 at those stages
    overview: Overview
    gate: Gate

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
