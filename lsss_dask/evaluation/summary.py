"""All that `evaluate` found. This is stored."""

from dataclasses import dataclass

from lsss_dask.tasks.thresholds import OperatingPoint


@dataclass(frozen=True)
class Score:
    """The metric on the rows of one site or period."""

    name: str
    n_rows: int
    value: float  # NaN if their labels do not define it
    error: float
    stated: tuple[float, float] | None
    holds: bool | None  # allowing for how many sites or periods were looked at


@dataclass(frozen=True)
class CalibrationBin:
    """Rows with like predictions. Of many classes, these are the likeliest one's probabilities."""

    share: float  # of the rows
    predicted: float
    observed: float
    error: float


@dataclass(frozen=True)
class Coverage:
    level: float
    share: float  # of the labels that are inside their intervals
    error: float
    holds: bool  # unless it falls short by more than its error and the model's few labels explain


@dataclass(frozen=True)
class MovedColumn:
    column: str
    share: float  # of the rows that would have to change to undo the move
    how: str  # such as "is higher"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EvaluationSummary:
    metric: str
    value: float  # on every row
    error: float  # a standard error, in which a subject's rows are one draw
    stated: tuple[float, float] | None  # by the model, with its error
    holds: bool | None  # whether `value` is no worse, within the errors; None if none can say
    n_rows: int
    n_sampled: int  # the rows behind the figures below
    calibration: tuple[CalibrationBin, ...]
    calibration_error: float  # the mean gap between predicted and observed
    calibrated: bool  # unless that gap is both large and beyond chance
    coverage: Coverage | None  # for numbers
    thresholds: tuple[OperatingPoint, ...]  # for two classes
    sites: tuple[Score, ...]  # the worst first
    periods: tuple[Score, ...]  # in order, named by their starts
    moved: tuple[MovedColumn, ...]  # the most first
    compared_columns: bool  # whether the model holds histograms, as one of sparse data does not
    not_compared: tuple[str, ...]  # the columns of dates, text and codes
    classes: tuple[bool | int | float | str, ...]
    roles: dict[str, str]  # the columns that were read as the label, group, time and so on
    data: str | None  # where the rows are, if they are stored
    model: str | None  # and the model
    model_has_sources: bool  # and every class of these rows, so a new fit can start from it
    fit_options: dict[str, str | tuple[str, ...]]  # that a fit from rows must be given again
    n_unknown: int = 0  # further rows, of classes that the model lacks
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
