"""All that clipping says about its sources, apart from the per-row arrays. This is stored."""

from dataclasses import dataclass

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.clip_settings import ClipSettings
from lsss_dask.divergence.gating import Gate
from lsss_dask.divergence.overview import Overview
from lsss_dask.storage.dataset import Schema
from lsss_dask.storage.origin import Origin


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
