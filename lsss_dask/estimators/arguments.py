"""scikit-learn's kinds of argument, as the jobs take them."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def as_pandas(X: Any) -> Any:
    """A Polars, Arrow or Dask table in pandas, and anything else as it is."""
    library = type(X).__module__.partition(".")[0]
    if library == "polars":
        return X.lazy().collect().to_pandas()
    if library == "pyarrow":
        return X.to_pandas()
    return X.compute() if library == "dask" else X


def is_table(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2
