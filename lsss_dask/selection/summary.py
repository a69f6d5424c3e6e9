"""All that a selection says about a source, apart from its per-row arrays. This is stored."""

from dataclasses import dataclass

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.explain.findings import Difference, Leak, Rule
from lsss_dask.export.naming import ExportedNames
from lsss_dask.selection.outcome import AutoOutcome
from lsss_dask.settings import Settings


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SourceTest:
    """The paper's test of whether the source could have come from the target's distribution."""

    name: str
    n_source: int
    n_target: int
    p_value: float
    log_p_value: float  # natural; exact where `p_value` underflows
    method: str
    relevant: bool  # p_value >= epsilon
    effect_size: float  # the chance that a source row scores above a target row; 0.5 if alike
    mean_score: float  # of matched scores
    target_mean_score: float
    step: float  # of the grid that scores are rounded to
    scorer: str  # the model, and how it scored the target
    classes: tuple[Label, ...]  # the target's, or ranges of its labels; codes count along these
    unknown_classes: tuple[tuple[Label, int], ...]  # labels that the target lacks, and their rows
    target_scores: Floats
    target_codes: Ints
    notes: tuple[str, ...]  # what was done to the inputs
    target_origin: Origin | None  # where the inputs are and how they were read
    source_origin: Origin | None
    task: str = "classification"
    design_effect: float = 1.0  # how many of the target's rows the test counted as one


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SourceSummary(SourceTest):
    """The test, and what the rule kept."""

    rule: str
    epsilon: float
    settings: Settings
    n_selected: int
    #: Equation 1 for the kept rows. They were chosen by their scores, so it only describes them.
    subset_p_value: float | None
    subset_log_p_value: float | None
    class_rows: tuple[int, ...]
    class_kept: tuple[int, ...]
    class_weights: tuple[float, ...]  # in all
    counts: Ints  # source rows by (class, grid level), then a row for unknown classes
    kept_counts: Ints  # by (class, grid level)
    auto: AutoOutcome | None  # what that rule chose, and what it expects of the choice
    differences: tuple[Difference, ...] = ()  # from the target, most important first
    dropped: tuple[Rule, ...] = ()  # where the dropped rows are

    @property
    def rank_key(self) -> tuple[float, ...]:
        """Sorts sources: by the weight that `auto` gave, then by likeness to the target."""
        likeness = (-self.effect_size, self.log_p_value)
        return (sum(self.class_weights), *likeness) if self.auto else likeness


@dataclass(frozen=True)
class SelectRecord:
    sources: tuple[SourceSummary, ...]
    several: bool
    grouped: bool = False  # whether the sources are the groups of one input, and share its arrays
    weighted: bool = False  # whether the user gave weights
    schema: Schema | None = None  # of the columns; format 1 did not keep it
    label: str | None = None  # the label column's name
    leaks: tuple[Leak, ...] = ()  # columns that all but give the label away
    target_in_source: bool = False  # as one of its groups
    exported: ExportedNames | None = None  # so that a verdict needs no input; not in format 1
    warnings: tuple[str, ...] = ()  # of rows that were left out
    wild_rows: tuple[int, ...] = ()  # the target's, by their number in its file; never exported

    @property
    def n_inputs(self) -> int:
        return 1 if self.grouped else len(self.sources)


@dataclass(frozen=True)
class BesideAModel:
    """The part of a model's summary that is a selection, where it has one."""

    selection: SelectRecord
