"""A model of the target that has also learnt from the source. See docs/model.md.

    source = fit_source(X, y, sites, n_classes, categorical)   # slow, once
    model = adapt(source, X, y, subjects)                      # quick, for each fold
    model = fit_alone(X, y, n_classes, categorical)            # the same without a source

    model.predict(X)                 # rows x classes of probabilities, or rows x 1 of numbers
    model.interval(X, 0.9)           # rows x 2
    model.held_out, model.held_rows  # predictions of target rows by models that never saw them
    column_importances(model, X)
    likelihood_ratios(model, source, X, y, sites)
    source.more_rows_would_help

`X` is CSR, or float32 or float64 with NaN and with whole codes in the `categorical` columns. `y`
holds class codes below `n_classes`, or numbers if that is 0. `sites` and `subjects` are codes.

Both models are frozen records of arrays with no raw rows, and predict without LightGBM or
scikit-learn. A row's prediction depends on no other row. A fit depends on its rows, their order and
the seed, but not on `threads`; callers keep BLAS to one thread.
"""

from lsss_dask.models.transfer.adapting import adapt, fit_alone
from lsss_dask.models.transfer.rows import Effort
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.source_fit import fit_source
from lsss_dask.models.transfer.target import TargetModel, column_importances, likelihood_ratios

__all__ = [
    "Effort",
    "SourceModel",
    "TargetModel",
    "adapt",
    "column_importances",
    "fit_alone",
    "fit_source",
    "likelihood_ratios",
]
