"""scikit-learn's kinds of argument, as the jobs take them."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def texts_as_table(X: Any) -> Any:
    """Return a list or series of texts as a table of one column, and anything else as it is."""
    is_flat = isinstance(X, list) or (getattr(X, "ndim", 0) == 1 and not hasattr(X, "compute"))
    if not (is_flat and isinstance(next(iter(X), None), str)):
        return X
    import pandas as pd

    return pd.DataFrame({"text": list(X)})


def as_pandas(X: Any) -> Any:
    """Return a Polars, Arrow or Dask table in pandas, and texts as a table too."""
    library = type(X).__module__.partition(".")[0]
    if library == "polars":
        return X.lazy().collect().to_pandas()
    if library == "pyarrow":
        return X.to_pandas()
    return X.compute() if library == "dask" else texts_as_table(X)


def is_table(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2
