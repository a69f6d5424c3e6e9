"""What every learner is told besides its rows, and how those rows are made ready."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.seeding import derive_seed
from lsss_dask.settings import MANY_CLASSES, WIDE_COLUMNS
from lsss_dask.tasks.folds import Fold, make_folds
from lsss_dask.tasks.likelihood import Likelihood

Effort: TypeAlias = Literal["full", "light"]

LARGE = 100_000  # rows, from which one plain model is as good as several
_MOST_OUTPUTS, _MOST_CELLS = 40_000_000, 200_000_000  # rows x classes, and rows x columns


@dataclass(frozen=True)
class Tuning:
    """The constants that are best set apart for classes, of which each row says less."""

    leaves_sd: float  # of the correction's terms, at a target that is like no site
    linear_sd: float
    leaves_factor: float  # on what the sites show, through a cruder model and Laplace's bias
    target_only_weight: float  # in the blend, for each member that hedges the correction
    blend_sd: float
    greedy_trees: bool  # that see every row and column, and so differ more from the network
    network_weight: float  # in the source's blend
    pooled_is_trend: bool  # or else a network
    network_decay: float
    network_has_steps: bool  # in its features; numbers then extrapolate worse
    head_penalty: float
    forest_columns: float


_FOR_CLASSES = Tuning(
    leaves_sd=0.7,
    linear_sd=0.25,
    leaves_factor=1.4,
    target_only_weight=0.11,
    blend_sd=0.22,
    greedy_trees=True,
    network_weight=0.25,
    pooled_is_trend=True,
    network_decay=3,
    network_has_steps=True,
    head_penalty=20,
    forest_columns=0.5,
)
_FOR_NUMBERS = Tuning(
    leaves_sd=0.25,
    linear_sd=0.15,
    leaves_factor=0.8,
    target_only_weight=0.06,
    blend_sd=0.12,
    greedy_trees=False,
    network_weight=0.45,
    pooled_is_trend=False,
    network_decay=1,
    network_has_steps=False,
    head_penalty=2,
    forest_columns=0.7,
)


def tuning_for(likelihood: Likelihood) -> Tuning:
    return _FOR_CLASSES if likelihood.n_classes else _FOR_NUMBERS


@dataclass(frozen=True)
class Training:
    """What all the learners of one fit share."""

    likelihood: Likelihood
    categorical: tuple[int, ...]
    effort: Effort
    seed: int

    @property
    def tuning(self) -> Tuning:
        return tuning_for(self.likelihood)

    @property
    def has_many_classes(self) -> bool:
        return self.likelihood.n_classes > MANY_CLASSES

    def outputs(self, rows: Rows) -> Floats:
        return self.likelihood.outputs(rows.y)

    def level(self, rows: Rows) -> Floats:
        """The best constant margin."""
        outputs = self.outputs(rows)
        return self.likelihood.shift(np.zeros(outputs.shape), outputs, rows.weights)

    def unit(self, rows: Rows) -> float:
        return self.likelihood.unit(self.outputs(rows))

    def prepared(self, rows: Rows) -> tuple[Rows, Ints]:
        """The rows that have weight, or a sample if they are too many; and their places.

        Weights are scaled to a mean of one, so that priors keep their strength.
        """
        X = rows.X
        if sp.issparse(X):
            X = sp.csr_matrix(X) if is_wide(rows) else X.toarray()
        weights = rows.weights_or_ones()
        roles = {role: rows.extra.get(role) for role in ("site", "subject")}
        usable = np.flatnonzero(weights > 0)
        rows = Rows(X, np.asarray(rows.y)).assign(**roles, weight=weights / weights[usable].mean())
        by_cells = _MOST_CELLS * len(rows) // (X.size + 1)
        most = min(_MOST_OUTPUTS // self.likelihood.n_outputs, by_cells)
        usable = usable[sample_indices(len(usable), most, self.seed)]
        return rows if len(usable) == len(rows) else rows[usable], usable

    def fitted_to(self, rows: Rows) -> "Training":
        return replace(self, likelihood=self.likelihood.fitted_to(rows.y))

    def folds(self, rows: Rows, n_folds: int, holdout: float = 0) -> list[Fold]:
        """Return folds by subject, with each class on both sides unless no class can spare any."""
        holdout = min(holdout, min(20_000, 4_000_000 // self.likelihood.n_outputs) / len(rows))
        subjects = rows.extra.get("subject")
        for strata in (self.likelihood.strata(rows.y), None):
            if folds := make_folds(len(rows), self.seed, n_folds, holdout, strata, subjects):
                return folds
        return []

    def holdout(self, rows: Rows, share: float) -> Fold | None:
        return next(iter(self.folds(rows, 1, share)), None)

    def at_most(self, rows: Rows, most: int) -> Rows:
        return rows if len(rows) <= most else rows[sample_indices(len(rows), most, self.seed)]


def is_wide(rows: Rows) -> bool:
    return bool(rows.X.shape[1] > WIDE_COLUMNS)


def sample_indices(n_rows: int, most: int, seed: int) -> Ints:
    """At most `most` row numbers, in order."""
    if n_rows <= most:
        return np.arange(n_rows)
    rng = np.random.default_rng(derive_seed(seed, "rows of a model"))
    return np.sort(rng.choice(n_rows, most, replace=False))
