"""All that `fit` says about its model, and the model itself. This is stored."""

from dataclasses import dataclass

from lsss_dask.fitting.predictor import Predictor
from lsss_dask.selection.summary import SelectRecord
from lsss_dask.validation.estimates import Estimates


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelSummary:
    predictor: Predictor
    #: `chosen` is this model; `alone` and `pooled` are the estimator. None if the target is tiny.
    estimates: Estimates | None
    lead: tuple[float, float] | None  # over pooling, and its standard error
    estimator: str
    n_validated: int  # target rows that the estimates are from
    importances: tuple[tuple[str, float], ...]  # the columns that matter most, and their shares
    n_sampled: int  # source rows that it learnt from
    more_rows_would_help: bool  # whether a larger `sample_rows` would give a better model


@dataclass(frozen=True)
class FitRecord:
    model: ModelSummary
    selection: SelectRecord
