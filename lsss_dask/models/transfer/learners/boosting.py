"""Gradient boosting by LightGBM, read back as plain trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats
from lsss_dask.models.transfer.rows import LARGE, Rows
from lsss_dask.models.trees import Trees, read_booster
from lsss_dask.seeding import derive_seed

_MOST_TREES = 1200  # over all classes; with fewer rounds, each takes a longer step


@dataclass(frozen=True)
class Shape:
    rounds: int
    leaves: int
    rate: float
    columns: float = 0.5  # the share that each tree may use
    bag: float = 1.0  # and of the rows
    least_rows: int = 20
    penalty: float = 5  # on the squares of the leaves' values
    random_cuts: bool = False


class Boosting:
    """Rows binned once, for any number of ensembles that start from the same margins."""

    def __init__(self, rows: Rows, start: Floats, seed: int, threads: int = 1) -> None:
        self.rows, self.spread = rows, rows.spread
        several, is_dense = rows.n_outputs > 1, not sp.issparse(rows.X)
        self.settings = {
            "objective": "multiclassova" if several else "binary" if rows.n_classes else "l2",
            "num_class": rows.n_outputs,
            "max_bin": 63 if rows.is_wide else 255,
            "bin_construct_sample_cnt": 2_000 if rows.is_wide and is_dense else 50_000,
            "feature_pre_filter": False,
            "seed": derive_seed(seed, "boosting") >> 1,
            "num_threads": threads,
            "deterministic": True,  # with one layout, the same trees on any number of threads
            "force_col_wise": True,
            "verbose": -1,
        }
        self.data = self._dataset(rows, start)

    def fit(
        self, shape: Shape, held: tuple[Rows, Floats] | None = None, stop_after: int | None = None
    ) -> Trees:
        """What to add to the starting margins. It stops early when `held` rows gain no more."""
        import lightgbm

        rounds = min(shape.rounds, _MOST_TREES // self.rows.n_outputs)
        settings = self.settings | {
            "num_leaves": shape.leaves,
            "learning_rate": min(shape.rate * shape.rounds / rounds, 0.3),
            "feature_fraction": min(shape.columns, max(100 / self.rows.X.shape[1], 0.1)),
            "bagging_fraction": shape.bag,
            "bagging_freq": int(len(self.rows) > 10),
            "min_data_in_leaf": min(shape.least_rows, max(len(self.rows) // 20, 2)),
            "lambda_l2": shape.penalty,
            "extra_trees": shape.random_cuts,
            # Choosing the best set of categories overfits, unless each of them has many rows.
            "max_cat_to_onehot": 4 if shape.random_cuts or len(self.rows) >= LARGE else 1000,
            "min_data_per_group": 20 if shape.random_cuts else 100,
            "early_stopping_round": max(rounds // 5, 10) if held else 0,
        }
        watched = [self._dataset(*held, reference=self.data)] if held else []
        trees = read_booster(lightgbm.train(settings, self.data, stop_after or rounds, watched))
        return replace(trees, values=trees.values * self.spread)

    def _dataset(self, rows: Rows, start: Floats, reference: Any = None) -> Any:
        import lightgbm

        start = np.broadcast_to(start, (len(rows), rows.n_outputs))
        # Labels are kept as float32, which would round away what varies in large numbers.
        label = rows.y if rows.n_classes else (rows.y - start[:, 0]) / self.spread
        return lightgbm.Dataset(
            rows.X,
            label,
            reference=reference,
            weight=None if (rows.weights == 1).all() else rows.weights,
            init_score=start.ravel("F") if rows.n_classes else np.zeros(len(rows)),
            categorical_feature=list(rows.categorical),
            params=self.settings,
            free_raw_data=False,
        )


def suits_trees(rows: Rows) -> bool:
    """Trees need a few rows for each column that they might split."""
    n_columns = len(np.unique(rows.X.indices)) if sp.issparse(rows.X) else rows.X.shape[1]
    return not rows.is_wide or len(rows) >= min(3 * n_columns, 20_000)
