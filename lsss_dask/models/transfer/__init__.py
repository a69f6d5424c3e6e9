"""A model of the target that has also learnt from the source. See docs/model.md.

    source = fit_source(rows, likelihood, categorical)   # slow, once
    model = adapt(source, rows).model                    # quick, for each fold or site
    model = for_new_site(source)                         # with no labels
    model = fit_alone(rows, likelihood, categorical).model

    model.predict(X)                 # rows x classes of probabilities, or rows x 1 of numbers
    model.interval(X, 0.9)           # rows x 2

`rows.X` is CSR, or float32 or float64 with NaN and with whole codes in the `categorical` columns.
`rows.y` holds class codes or numbers. The extra columns "site", "subject" and "weight" are used.

Both models are frozen records of arrays with no raw rows, and predict without LightGBM or
scikit-learn. A row's prediction depends on no other row. A fit depends on its rows, their order and
the seed, but not on `threads`; callers keep BLAS to one thread.
"""

from lsss_dask.models.transfer.adapting import Adapted, adapt, fit_alone, for_new_site
from lsss_dask.models.transfer.importances import column_importances
from lsss_dask.models.transfer.ratios import likelihood_ratios
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.source_fit import fit_source
from lsss_dask.models.transfer.target import TargetModel
from lsss_dask.models.transfer.training import Effort

__all__ = [
    "Adapted",
    "Effort",
    "SourceModel",
    "TargetModel",
    "adapt",
    "column_importances",
    "fit_alone",
    "fit_source",
    "for_new_site",
    "likelihood_ratios",
]
