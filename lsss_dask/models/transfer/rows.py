"""Labelled rows as the learners see them, and how margins become predictions.

A margin is a predicted number, or the log odds of one class against the rest. Two classes share
one margin.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.seeding import derive_seed
from lsss_dask.tasks.folds import Fold, make_folds

Effort: TypeAlias = Literal["full", "light"]

LARGE = 100_000  # rows, from which one plain model is as good as several
_WIDE = 300  # columns, beyond which a linear model learns more from few rows than trees do
_MANY_CLASSES = 32  # beyond which trees and a process for each class cost too much
_MOST_OUTPUTS, _MOST_CELLS = 40_000_000, 200_000_000  # rows x classes, and rows x columns
_SUREST = 20.0  # log odds


@dataclass(frozen=True)
class Rows:
    X: Matrix
    y: Floats | Ints
    weights: Floats
    groups: Ints | None  # the target's subjects, or the source's sites
    n_classes: int  # 0 for regression
    categorical: tuple[int, ...]

    @staticmethod
    def of(
        X: Matrix,
        y: Floats | Ints,
        weights: Floats | None,
        groups: Ints | None,
        n_classes: int,
        categorical: tuple[int, ...],
    ) -> "Rows":
        """Weights are scaled to a mean of one, so that priors keep their strength."""
        if sp.issparse(X):
            X = sp.csr_matrix(X) if X.shape[1] > _WIDE else X.toarray()
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
        y = np.asarray(y, np.intp if n_classes else float)
        return Rows(X, y, weights / weights[weights > 0].mean(), groups, n_classes, categorical)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: Ints) -> "Rows":
        if len(chosen) == len(self) and (np.diff(chosen) > 0).all():
            return self
        groups = None if self.groups is None else self.groups[chosen]
        X, y, weights = self.X[chosen], self.y[chosen], self.weights[chosen]
        return replace(self, X=X, y=y, weights=weights, groups=groups)

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def is_wide(self) -> bool:
        return bool(self.X.shape[1] > _WIDE)

    @property
    def has_many_classes(self) -> bool:
        return self.n_classes > _MANY_CLASSES

    @property
    def strata(self) -> Ints | None:
        return self.y.astype(np.intp) if self.n_classes else None

    @cached_property
    def outputs(self) -> Floats:
        """Rows x outputs: the numbers, or whether each row is in each class."""
        if self.n_classes <= 2:
            return self.y[:, None].astype(float)
        return np.asarray(self.y[:, None] == np.arange(self.n_classes), np.float32)

    @property
    def level(self) -> Floats:
        """The best constant margin."""
        totals = self.weights @ self.outputs
        if not self.n_classes:
            return np.asarray(totals / self.weights.sum())
        return np.asarray(logit((totals + 0.5) / (self.weights.sum() + 1)))

    @property
    def spread(self) -> float:
        """The unit of margins."""
        return 1.0 if self.n_classes else float(np.std(self.y)) or 1.0

    def usable(self, seed: int) -> Ints:
        """The rows that have weight; a sample of them, if they hold too many classes or cells."""
        rows = np.flatnonzero(self.weights > 0)
        most = min(_MOST_OUTPUTS // self.n_outputs, _MOST_CELLS * len(self) // (self.X.size + 1))
        return rows[some_of(len(rows), most, seed)]

    def holdout(self, share: float, seed: int, subjects: Ints | None = None) -> Fold | None:
        """With a few of each class on both sides, unless no class can spare any."""
        share = min(share, min(20_000, 4_000_000 // self.n_outputs) / len(self))
        for strata in (self.strata, None):
            if folds := make_folds(len(self), seed, 1, share, strata, subjects):
                return folds[0]
        return None

    def loss(self, margins: Floats) -> float:
        """The mean log loss or squared error."""
        predicted = predictions(margins, self.n_classes)
        if not self.n_classes:
            return float(np.average((predicted[:, 0] - self.y) ** 2, weights=self.weights))
        own = predicted[np.arange(len(self)), self.y.astype(np.intp)]
        return float(np.average(-np.log(own), weights=self.weights))


def predictions(margins: Floats, n_classes: int) -> Floats:
    """Numbers as they are, or a probability for each class that is never quite 0 or 1."""
    if not n_classes:
        return margins
    if n_classes == 1:
        return np.ones_like(margins)
    shares: Floats = expit(np.clip(margins, -_SUREST, _SUREST))
    if n_classes == 2:
        return np.hstack([1 - shares, shares])
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def some_of(n_rows: int, most: int, seed: int) -> Ints:
    """At most `most` row numbers, in order."""
    if n_rows <= most:
        return np.arange(n_rows)
    rng = np.random.default_rng(derive_seed(seed, "rows of a model"))
    return np.sort(rng.choice(n_rows, most, replace=False))
