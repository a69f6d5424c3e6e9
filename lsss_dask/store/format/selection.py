"""The summary of an output of kind `select`."""

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.store.format import Stored
from lsss_dask.store.format.findings import Difference, Leak, Rule
from lsss_dask.store.format.inputs import Origin, Schema


class Settings(Stored):
    rule: str
    epsilon: float
    method: str
    max_rows: int | None
    balance: str | None
    folds: int | None
    holdout: float | None
    seed: int
    task: str | None = None  # this and the next, if the user named them
    metric: str | None = None


class Estimate(Stored):
    metric: str
    value: float
    error: float
    gain: float  # positive is better, whichever way the metric runs
    gain_error: float


class Estimates(Stored):
    alone: Estimate
    pooled: Estimate
    chosen: Estimate


class Auto(Stored):
    choice: str
    rows: str  # "none", "some" or "all"
    estimator: str
    alike: bool
    estimates: Estimates | None
    together: Estimates | None
    share: float | None = None


class Source(Stored):
    name: str
    n_source: int
    n_target: int
    p_value: float
    log_p_value: float
    method: str
    relevant: bool
    effect_size: float
    mean_score: float
    target_mean_score: float
    step: float  # of the grid of scores
    scorer: str
    classes: tuple[Label, ...]  # for regression, ranges of the label
    unknown_classes: tuple[tuple[Label, int], ...]
    target_scores: Floats
    target_codes: Ints
    notes: tuple[str, ...]
    target_origin: Origin | None
    source_origin: Origin | None
    rule: str
    epsilon: float
    settings: Settings
    n_selected: int
    subset_p_value: float | None
    subset_log_p_value: float | None
    class_rows: tuple[int, ...]
    class_kept: tuple[int, ...]
    class_weights: tuple[float, ...]
    counts: Ints  # by (class, grid level), then a row for unknown classes
    kept_counts: Ints  # by (class, grid level)
    auto: Auto | None
    task: str = "classification"
    design_effect: float = 1.0
    differences: tuple[Difference, ...] = ()
    dropped: tuple[Rule, ...] = ()


class ExportedNames(Stored):
    label: str | None
    weight: str
    others: tuple[str, ...]


class Selection(Stored):
    sources: tuple[Source, ...]
    several: bool  # the user gave a list or groups, and so expects a list of results
    grouped: bool = False  # the sources share the row arrays of one input
    weighted: bool = False
    schema: Schema | None = None
    label: str | None = None
    leaks: tuple[Leak, ...] = ()
    target_in_source: bool = False  # as the group whose `source` is -1
    exported: ExportedNames | None = None  # what an export will call its columns
