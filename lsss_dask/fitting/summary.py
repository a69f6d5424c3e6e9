"""All that `fit` says about its model, and the model itself. This is stored."""

import math
from dataclasses import dataclass

from lsss_dask.arrays import Label
from lsss_dask.explain.findings import Difference, Leak
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.fitting.seen_rows import KeptSource, SeenRows
from lsss_dask.fitting.site_scores import NewSiteScore, SiteScore
from lsss_dask.models.transfer import SourceModel
from lsss_dask.tasks.thresholds import OperatingPoint
from lsss_dask.validation.estimates import Estimates


@dataclass(frozen=True)
class SourceFindings:
    """What the sample shows of one source."""

    name: str
    n_rows: int
    differences: tuple[Difference, ...]  # from the target, most important first
    #: Of the set test, like the next two; None if the target or the source has too few rows.
    log_p_value: float | None = None
    relevant: bool | None = None  # p_value >= epsilon
    effect_size: float | None = None  # the chance that its row scores above a target row

    @property
    def p_value(self) -> float | None:
        return None if self.log_p_value is None else math.exp(self.log_p_value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelSummary:
    predictor: Predictor
    source_model: SourceModel | None = None  # what the sources taught, if they had usable rows
    seen_rows: SeenRows | None = None  # those that it learnt from
    #: With no target, the source models that each left some sites out, for those sites' later fits.
    fold_sources: tuple[KeptSource, ...] = ()
    site_names: tuple[str, ...] = ()  # the source model's site codes count along these

    label: str | None  # the column's name
    metric: str
    target_name: str
    target_group: Label | None = None
    n_target: int
    n_sampled: int  # source rows that it learnt from
    more_rows_would_help: bool  # whether a larger `sample_rows` would give a better model

    #: `chosen` is this model; `alone` and `pooled` are the estimator. None if the target is tiny.
    estimates: Estimates | None = None
    lead: tuple[float, float] | None = None  # over pooling, and its standard error
    estimator: str = ""
    pooling: str = ""  # in words, what the estimator was given besides the target
    n_validated: int = 0  # target rows that the estimates are from
    validation: str = "cross-validation"  # in words, how they were held out
    thresholds: tuple[OperatingPoint, ...] = ()  # for two classes
    importances: tuple[tuple[str, float], ...]  # the columns that matter most, and their shares

    #: With no target: each site's score, worst first; and the score of a site without labels.
    sites: tuple[SiteScore, ...] = ()
    new_site: NewSiteScore | None = None

    sources: tuple[SourceFindings, ...] = ()
    leaks: tuple[Leak, ...]  # columns that all but give the label away
    warnings: tuple[str, ...] = ()  # rows that were left out, as they would have spoiled the model
    notes: tuple[str, ...]  # what else was done to the inputs
    settings: str = ""
