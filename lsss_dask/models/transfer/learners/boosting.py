"""Gradient boosting by LightGBM, read back as plain trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.lightgbm_threads import lightgbm_threads
from lsss_dask.models.transfer.training import Training, is_wide
from lsss_dask.models.trees import Trees, read_booster
from lsss_dask.seeding import derive_seed

_ROWS_FOR_SETS = 70_000
_FEWEST_COLUMNS = 4  # that a tree may use
_MOST_TREES = 1200  # over all classes; with fewer rounds, each takes a longer step


@dataclass(frozen=True)
class BoostingParams:
    rounds: int
    leaves: int
    rate: float
    columns: float = 0.5  # the share that each tree may use
    bag: float = 1.0  # and of the rows
    least_rows: int = 20
    penalty: float = 5  # on the squares of the leaves' values
    bins: int = 255
    last_column_gain: float = 1.0  # a factor on what its splits seem to gain


class Boosting:
    """A LightGBM fit on some rows, which goes on from their `start` margins."""

    def __init__(self, rows: Rows, start: Floats, training: Training, threads: int = 1) -> None:
        self.rows, self.start, self.training, self.threads = rows, start, training, threads
        self.unit = training.unit(rows) if training.likelihood.is_additive else 1.0

    def fit(
        self,
        params: BoostingParams,
        validation: tuple[Rows, Floats] | None = None,
        stop_after: int | None = None,
    ) -> Trees:
        """Return trees to add to the start. Stop early when `validation` rows gain no more."""
        import lightgbm

        rounds = min(params.rounds, _MOST_TREES // self.training.likelihood.n_outputs)
        settings = self._settings(params, rounds)
        settings["early_stopping_round"] = max(rounds // 5, 10) if validation else 0
        with lightgbm_threads(self.threads):
            data = self._dataset(self.rows, self.start, settings)
            valid_sets = (
                [self._dataset(*validation, settings, reference=data)] if validation else []
            )
            trees = read_booster(lightgbm.train(settings, data, stop_after or rounds, valid_sets))
        return replace(trees, values=trees.values * self.unit)

    def _settings(self, params: BoostingParams, rounds: int) -> dict[str, Any]:
        rows, n_columns = self.rows, self.rows.X.shape[1]
        columns = min(params.columns, max(100 / n_columns, 0.1))
        gains = np.r_[np.ones(n_columns - 1), params.last_column_gain]
        return self.training.likelihood.objective | {
            "num_leaves": params.leaves,
            "learning_rate": min(params.rate * params.rounds / rounds, 0.3),
            "feature_fraction": min(max(columns, _FEWEST_COLUMNS / n_columns), 1),
            "bagging_fraction": params.bag,
            "bagging_freq": int(len(rows) > 10),
            "min_data_in_leaf": min(params.least_rows, max(len(rows) // 20, 2)),
            "feature_contri": gains if params.last_column_gain != 1 else [],
            "lambda_l2": params.penalty,
            # Choosing the best set of categories overfits, unless each of them has many rows.
            "max_cat_to_onehot": 4 if len(rows) >= _ROWS_FOR_SETS else 1000,
            "max_bin": 63 if is_wide(rows) else params.bins,
            "bin_construct_sample_cnt": 2_000
            if is_wide(rows) and not sp.issparse(rows.X)
            else 20_000,
            "feature_pre_filter": False,
            "seed": derive_seed(self.training.seed, "boosting") >> 1,
            "num_threads": self.threads,
            "deterministic": True,  # with one layout, the same trees on any number of threads
            "force_col_wise": True,
            "verbose": -1,
        }

    def _dataset(
        self, rows: Rows, start: Floats, settings: dict[str, Any], reference: Any = None
    ) -> Any:
        import lightgbm

        likelihood = self.training.likelihood
        start = np.broadcast_to(start, (len(rows), likelihood.n_outputs))
        label = rows.y if likelihood.n_outputs > 1 else likelihood.outputs(rows.y)[:, 0]
        if likelihood.is_additive:  # float32 labels would round away what varies in large numbers
            label, start = (label - start[:, 0]) / self.unit, np.zeros(start.shape)
        return lightgbm.Dataset(
            rows.X,
            label,
            reference=reference,
            weight=None if (rows.weights == 1).all() else rows.weights,
            init_score=start.ravel("F"),
            categorical_feature=list(self.training.categorical),
            params=settings,
        )


def suits_trees(rows: Rows) -> bool:
    """Whether there are a few rows for each column that trees might split."""
    n_columns = len(np.unique(rows.X.indices)) if sp.issparse(rows.X) else rows.X.shape[1]
    return not is_wide(rows) or len(rows) >= min(3 * n_columns, 20_000)
