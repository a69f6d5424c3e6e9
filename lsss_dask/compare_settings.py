"""The methods and defaults of a comparison, which `--help` shows without loading the library."""

from lsss_dask.settings import RULES

COMPARED = (
    "target",
    "pool",
    *RULES,
    "tradaboost",
    "dynamic-tradaboost",
    "trbagg",
    "double-bootstrap",
)
DEFAULT_REPEATS = 20
DEFAULT_TRAIN_SIZE = 0.7
DEFAULT_SOURCE_ROWS = 20_000
