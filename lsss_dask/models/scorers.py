"""Ways to score the target so that no row is scored by a model that saw it.

Each gives a source row two scores. Its *score* comes from the model of the whole target, and
selection uses it. Its *matched* score comes from exactly the model that scored one target row,
its partner, so that the set test compares like with like.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from lsss_dask.arrays import Floats, Ints, Label, Matrix
from lsss_dask.errors import InputError
from lsss_dask.models import models
from lsss_dask.models.models import FrameBuilder, ScoringModel
from lsss_dask.models.trees import CompiledForest, is_compilable
from lsss_dask.seeding import derive_seed, row_keys

N_TREES = 100
_FEWEST_TREES_OUT_OF_BAG = 50  # then a row is in every tree's bag with chance 1e-10
_CELLS_WORTH_THREADS = 10_000


@dataclass(frozen=True)
class Target:
    X: Matrix
    codes: Ints  # each row's place in `classes`
    classes: tuple[Label, ...]


def default_forest(seed: int) -> Any:
    return RandomForestClassifier(N_TREES, random_state=seed)


def fit_rows(model: Any, target: Target, rows: Ints, columns: FrameBuilder | None) -> ScoringModel:
    with models.blamed_on("scorer", "be fitted on the target"):
        fitted = models.fit(model, target.X[rows], target.codes[rows], target.classes, columns)
    return ScoringModel(*fitted, columns)


class Scorer(ABC):
    target_scores: Floats
    target_codes: Ints  # of the rows in `target_scores`

    @abstractmethod
    def score(self, X: Matrix, codes: Ints, start: int) -> tuple[Floats, Floats]:
        """Scores and matched scores of the source rows from `start` on."""

    def _partners(self, start: int, n_rows: int, seed: int) -> Ints:
        keys = row_keys(start, start + n_rows, seed, "partner") >> np.uint64(32)
        return (keys * np.uint64(len(self.target_scores)) >> np.uint64(32)).view(np.int64)


class OutOfBag(Scorer):
    """One forest. A target row is scored by the trees that were not trained on it."""

    @staticmethod
    def suits(model: Any) -> bool:
        # Class weights and max_samples can put a row in every bag.
        return bool(
            is_compilable(model)
            and model.bootstrap
            and model.n_estimators >= _FEWEST_TREES_OUT_OF_BAG
            and model.class_weight is None
            and model.max_samples is None
        )

    def __init__(self, model: Any, target: Target, seed: int) -> None:
        n_rows, n_features = target.X.shape
        # Every other task waits for this one, so it may have the machine.
        threads = -1 if n_rows * np.sqrt(n_features) > _CELLS_WORTH_THREADS else 1
        model = models.seeded(model, seed).set_params(n_jobs=threads)
        with models.blamed_on("scorer", "be fitted on the target"):
            model.fit(target.X, target.codes)
        out_of_bag = np.ones((n_rows, model.n_estimators), bool)
        for tree, bag in enumerate(model.estimators_samples_):
            out_of_bag[bag, tree] = False
        if not out_of_bag.any(axis=1).all():
            raise InputError("a target row is in every tree's bag; use more trees or another seed")
        self.seed = seed
        self.forest = CompiledForest(model)
        self.tree_sets = self.forest.pack(out_of_bag)
        self.target_codes = target.codes
        self.target_scores = self._score(target.X, target.codes, np.arange(n_rows))[1]

    def score(self, X: Matrix, codes: Ints, start: int) -> tuple[Floats, Floats]:
        return self._score(X, codes, self._partners(start, len(codes), self.seed))

    def _score(self, X: Matrix, codes: Ints, partners: Ints) -> tuple[Floats, Floats]:
        scores, matched = self.forest.scores(X, codes, self.tree_sets, partners)
        assert matched is not None
        return scores, matched


class CrossFitted(Scorer):
    """A model per fold, which scores that fold's rows, and one of the whole target."""

    def __init__(
        self,
        whole: ScoringModel,
        by_fold: Sequence[ScoringModel],
        folds: Ints,
        target: Target,
        seed: int,
    ) -> None:
        self.whole, self.by_fold, self.folds, self.seed = whole, by_fold, folds, seed
        self.target_codes = target.codes
        self.target_scores = self._by_fold(target.X, target.codes, folds)

    def score(self, X: Matrix, codes: Ints, start: int) -> tuple[Floats, Floats]:
        folds = self.folds[self._partners(start, len(codes), self.seed)]
        return self.whole.scores(X, codes), self._by_fold(X, codes, folds)

    def _by_fold(self, X: Matrix, codes: Ints, folds: Ints) -> Floats:
        scores, order = np.empty(len(codes)), np.argsort(folds, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(folds[order])) + 1):
            scores[rows] = self.by_fold[folds[rows[0]]].scores(X[rows], codes[rows])
        return scores


class HeldOut(Scorer):
    """One model that saw none of the target rows that it scores, so Theorem 3 holds exactly."""

    def __init__(self, model: ScoringModel, target: Target, rows: Ints) -> None:
        self.model = model
        self.target_codes = target.codes[rows]
        self.target_scores = model.scores(target.X[rows], self.target_codes)

    def score(self, X: Matrix, codes: Ints, start: int) -> tuple[Floats, Floats]:
        scores = self.model.scores(X, codes)
        return scores, scores


def shuffled_rows(n_rows: int, seed: int) -> Ints:
    return np.random.default_rng(derive_seed(seed, "target order")).permutation(n_rows)


def deal_folds(codes: Ints, n_folds: int, seed: int) -> Ints:
    """Each row's fold. Classes are dealt out in turn, so any class size works."""
    order = shuffled_rows(len(codes), seed)
    folds = np.empty(len(codes), np.intp)
    folds[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % n_folds
    return folds
