"""The summary of an output of kind `clip`."""

from lsss_dask.arrays import Bools, Floats, Ints, Label
from lsss_dask.store.format import Stored
from lsss_dask.store.format.findings import Difference, Leak, Rule
from lsss_dask.store.format.inputs import Origin, Schema


class Settings(Stored):
    max_share: float
    count: int | None
    one_by_one: bool
    ignore_labels: bool
    reference_rows: int
    seed: int
    rule: str = "paper"
    task: str | None = None  # this and the next, if the user named them
    metric: str | None = None


class Overview(Stored):
    """A sample of rows, for the report's map."""

    points: Floats  # (points, 2)
    sources: Ints
    classes: Ints
    removed: Bools


class Sphere(Stored):
    centre: Floats
    radius: float


class Space(Stored):
    """How a row becomes a point."""

    columns: Ints
    centre: Floats | None
    factor: Floats
    flag_columns: Ints
    flag_codes: Floats
    flag_sizes: Floats
    axes: Floats | None
    sphere: Sphere | None


class Gate(Stored):
    space: Space
    all_points: Floats
    clipped_points: Floats
    dimension: float


class Gain(Stored):
    model: str
    before: float
    gain: float  # positive is better, whichever way the metric runs
    error: float


class Clipping(Stored):
    settings: Settings
    grouped: bool
    by_class: bool
    schema: Schema
    origins: tuple[Origin | None, ...]  # by input
    notes: tuple[str, ...]
    names: tuple[str, ...]  # of the sources
    classes: tuple[Label, ...]
    class_rows: Ints  # by (source, class)
    class_removed: Ints
    protected: tuple[str, ...]
    capped: tuple[str, ...]
    thresholds: Floats  # by source
    pairs_before: Floats  # by (source, source)
    pairs_after: Floats
    curve_removed: Ints
    curve_divergence: Floats
    overview: Overview
    gate: Gate
    label: str | None = None
    task: str = "classification"
    metric: str | None = None  # of the gains
    gains: tuple[Gain, ...] = ()
    n_standing_out: int | None = None
    n_contradicting: int | None = None
    differences: tuple[tuple[Difference, ...], ...] = ()  # by source
    dropped: tuple[tuple[Rule, ...], ...] = ()
    leaks: tuple[Leak, ...] = ()
