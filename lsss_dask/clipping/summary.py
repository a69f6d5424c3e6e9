"""All that clipping says about its sources, apart from the per-row arrays. This is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.divergence.gating import Gate
from lsss_dask.divergence.overview import Overview
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.explain.findings import Difference, Leak, Rule
from lsss_dask.report.verdict import shareable
from lsss_dask.report.words import without_folder
from lsss_dask.settings import ClipSettings

REVERSED = -0.15  # the correlation with the consensus below which labels run against it
UNRELATED = 0.25  # and the share of the usual correlation below which they ignore it


@dataclass(frozen=True)
class Gain:
    """What removing the contradicting rows did for one kind of model, on sources left out."""

    model: str  # "linear" or "boosting"
    before: float  # the metric with all rows
    gain: float  # positive is better, whichever way the metric runs
    error: float  # the gain's standard error


@dataclass(frozen=True)
class Curve:
    """Mean labels, or shares of one class, over bins of what the other sources predict."""

    expected: tuple[float, ...]
    observed: tuple[float, ...]


@dataclass(frozen=True)
class Labels:
    """What the labels in a faulty region say, beside what the other sources teach."""

    of_class: int | None  # the place in `classes` of the class that shares are of
    observed: float  # the mean label (geometric, if labels are skewed), or that class's share
    expected: float
    agreement: float  # the correlation of the labels with what the others predict
    usual_agreement: float  # the same at a typical other source
    curve: Curve
    usual_curve: Curve


@dataclass(frozen=True)
class Fault:
    """Rows of one source whose labels contradict the other sources."""

    source: str
    kind: Literal["source", "region", "cluster"]
    #: A fault is disputed if too few sources agree with one another to say which is wrong.
    outcome: Literal["removed", "kept", "disputed"]
    n_rows: int  # estimated from the sample
    conditions: tuple[str, ...]  # on the user's columns; most of the rows meet one
    labels: Labels | None  # None for too few rows to quote
    gain: Gain | None  # from removing these rows, once the other faults' are gone


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClipDescription:
    """What is known before any row is read."""

    settings: ClipSettings
    grouped: bool  # whether a group column, and not the input, says which source a row is from
    by_class: bool  # whether labels were used
    schema: Schema  # of the features; new data is matched to it
    origins: tuple[Origin | None, ...]  # of each input, if it is stored
    notes: tuple[str, ...]  # what was done to the inputs, and what could not be
    label: str | None = None  # the label's column, if the user named one
    encoder: Encoder | None = None  # for new data, if dates or text gave features


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClipSummary(ClipDescription):
    """What a clipping found. The defaults are for results that 0.1.0 stored."""

    names: tuple[str, ...]  # of the sources
    #: For regression, ranges of the label. Empty without labels; the tables then have one column.
    classes: tuple[Label, ...]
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
    task: str = "classification"
    metric: str | None = None  # of the gains
    gains: tuple[Gain, ...] = ()
    faults: tuple[Fault, ...] = ()  # the largest first
    n_standing_out: int | None = None  # this and the next are estimated from the sample
    n_contradicting: int | None = None
    differences: tuple[tuple[Difference, ...], ...] = ()  # by source, from the other sources
    dropped: tuple[tuple[Rule, ...], ...] = ()  # by source: where its removed rows are
    leaks: tuple[Leak, ...] = ()
    warnings: tuple[str, ...] = ()  # of wild labels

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


def shown_names(names: Sequence[str], n_rows: Iterable[int], grouped: bool) -> list[str]:
    """Return names for display: files without their folder, and rare groups' names withheld."""
    return shareable(names, n_rows, "source") if grouped else without_folder(names)
