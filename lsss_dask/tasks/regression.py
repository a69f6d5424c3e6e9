"""Labels that are numbers."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.errors import InputError
from lsss_dask.tasks.likelihood import Medians, Numbers
from lsss_dask.tasks.task import Task

_MOST_STRATA, _ROWS_A_STRATUM = 5, 20
_LARGEST_LABEL = 1e18  # boosters and forests work in float32


@dataclass(frozen=True, kw_only=True)
class Regression(Task):
    kind = "regression"
    model_kind = "regressor"

    edges: tuple[float, ...]  # between strata: quantiles of the target's labels
    spread: float  # their standard deviation
    metric_name: str = "r2"

    @classmethod
    def of(cls, y: Floats) -> Self:
        n_strata = min(max(len(y) // _ROWS_A_STRATUM, 1), _MOST_STRATA)
        edges = np.unique(np.quantile(y, np.arange(1, n_strata) / n_strata, method="lower"))
        return cls(edges=tuple(edges[edges < y.max()].tolist()), spread=float(y.std()))

    @property
    def n_classes(self) -> int:
        return 0

    @property
    def likelihood(self) -> Numbers:
        return Medians() if self.metric_name == "mae" else Numbers()

    @property
    def strata(self) -> tuple[Label, ...]:
        if not self.edges:
            return ("any label",)
        edges = _format_edges(self.edges)
        between = (f"{low} to {high}" for low, high in pairwise(edges))
        return (f"up to {edges[0]}", *between, f"above {edges[-1]}")

    def _encode(self, y: Any, name: str) -> tuple[Any, Ints]:
        values = as_numbers(y, name)
        return values, np.searchsorted(self.edges, values).astype(np.int32)

    def nonconformity(self, predictions: Floats, y: Any) -> Floats:
        """The residual r as r / (r + spread), which keeps its order and bounds it."""
        residuals: Floats = np.abs(y - predictions[:, 0])
        return residuals / (residuals + self.spread)

    def forest(self, n_trees: int) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        # Breiman's settings for regression. With every feature, a wide target takes minutes.
        return RandomForestRegressor(n_trees, max_features=1 / 3, min_samples_split=5)

    def linear(self) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(alpha=0.5)

    def boosting(self) -> Any:
        from lightgbm import LGBMRegressor

        return LGBMRegressor()


def as_numbers(y: Any, name: str) -> Floats:
    try:
        values = np.asarray(y).astype(np.float64, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"for regression the labels of {name} must be numbers: {error}") from None
    if not np.isfinite(values).all():
        raise InputError(f"{name} has missing or infinite labels; drop those rows or fill them in")
    if (largest := np.abs(values).max(initial=0)) > _LARGEST_LABEL:
        raise InputError(
            f"{name} has a label of size {largest:.3g}, too large to square (the limit is "
            f"{_LARGEST_LABEL:g}); use a larger unit, or drop it if it stands for a missing value"
        )
    return values


def _format_edges(edges: tuple[float, ...]) -> list[str]:
    """Format the edges with the fewest digits that differ, so as not to quote a row's label."""
    spellings = ([f"{float(f'{e:.{digits}g}'):,.15g}" for e in edges] for digits in range(3, 16))
    return next((each for each in spellings if len(set(each)) == len(edges)), [*map(repr, edges)])
