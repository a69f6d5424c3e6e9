"""Ways to score the target so that no row is scored by a model that saw it, or its subject.

Each gives a source row two scores. Its *score* comes from the model of the whole target, and
selection uses it. Its *matched* score comes from exactly the model that scored one target row,
its partner, so that the set test compares like with like.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.models import bagging
from lsss_dask.models.adjusting import is_far_from_zero
from lsss_dask.models.learner import Learner, blamed_on
from lsss_dask.models.trees import (
    CompiledForest,
    CompiledTrees,
    compile_forest,
    is_plain_forest,
    read_decision_trees,
    read_trees,
)
from lsss_dask.seeding import row_keys
from lsss_dask.tasks.subjects import design_effect

FITTING = "be fitted on the target"

_FEWEST_TREES_OUT_OF_BAG = 50  # then a row is in every tree's bag with chance 1e-10
_PROBE_ROWS = 200


class ScoringModel:
    """A trained model that scores rows against their own labels, on our kernel where it can."""

    def __init__(self, learner: Learner, rows: Rows, fitted_on: Ints | None = None) -> None:
        if is_plain_forest(learner.model):  # a feed would only coarsen its numbers
            learner = replace(learner, schema=None)
        trained = learner.train(rows if fitted_on is None else rows[fitted_on], FITTING)
        model = trained.model
        is_pipeline = type(model) is Pipeline and len(model) > 1
        self.front: Any = model[:-1] if is_pipeline else None
        last = model[-1] if is_pipeline else model
        self.trained = trained
        probe = self._inputs_of_last_step(rows[:_PROBE_ROWS])
        self.forest = None if self.front or hasattr(probe, "columns") else compile_forest(last)
        self.trees = None if self.forest else read_trees(last, probe)
        if self.forest:
            self.trained = replace(trained, model=None)

    def _inputs_of_last_step(self, rows: Rows) -> Any:
        with blamed_on(self.trained.learner.role, "predict for these rows"):
            X = self.trained.inputs(rows)
            return self.front.transform(X) if self.front else X

    def scores(self, rows: Rows) -> Floats:
        trained, task = self.trained, self.trained.learner.task
        if self.forest and trained.codes is not None:
            own = np.full(task.n_classes + 2, len(trained.codes), np.int32)
            own[trained.codes] = np.arange(len(trained.codes))
            return self.forest.scores(trained.inputs(rows), own.take(rows.y))[0]
        quick = self.trees.predict(self._inputs_of_last_step(rows)) if self.trees else None
        predictions = (
            trained.predict(rows) if quick is None else trained.placed(quick.reshape(len(rows), -1))
        )
        return task.nonconformity(predictions, rows.y)


class Scorer(ABC):
    """The target's own nonconformity scores, and a way to score source rows against them."""

    target_scores: Floats
    target_codes: Ints  # the strata of the rows in `target_scores`
    #: By how much dependence among the target's scores multiplies the variance of their mean.
    design_effect: float = 1.0

    @abstractmethod
    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        """Scores and matched scores of consecutive, encoded source rows."""

    def _scored(self, target: Rows, scores: Floats) -> None:
        self.target_scores, self.target_codes = scores, target.extra["stratum"]
        self.design_effect = design_effect(scores, target.extra.get("subject"))

    def _partners(self, rows: Rows, seed: int) -> Ints:
        keys = row_keys(rows.start, rows.stop, seed, "partner")
        keys >>= np.uint64(32)
        keys *= np.uint64(len(self.target_scores))
        keys >>= np.uint64(32)
        return keys.view(np.int64)


class OutOfBag(Scorer):
    """A scorer of one forest. A target row is scored by the trees that were not trained on it."""

    @staticmethod
    def suits(learner: Learner) -> bool:
        # Class weights and max_samples can put a row in every bag.
        model = learner.model
        return bool(
            is_plain_forest(model)
            and model.bootstrap
            and model.n_estimators >= _FEWEST_TREES_OUT_OF_BAG
            and getattr(model, "class_weight", None) is None
            and model.max_samples is None
        )

    def __init__(self, learner: Learner, target: Rows, seed: int) -> None:
        self.task, self.seed, model = learner.task, seed, clone(learner.model)
        out_of_bag = np.ones((len(target), model.n_estimators), bool)
        bag = bagging.by_subject if "subject" in target.extra else bagging.by_row
        numbers = self.task.kind == "regression"
        # Trees find splits from sums of squares, which a large offset would swamp.
        self.offset = target.y.min() if numbers and is_far_from_zero(target.y) else 0
        with blamed_on(learner.role, FITTING):
            moved = replace(target, y=target.y - self.offset)
            trees = bag(model, moved, self.task.n_classes, out_of_bag)
            self.forest: CompiledForest | CompiledTrees = (
                CompiledTrees(read_decision_trees(trees)) if numbers else CompiledForest(trees)
            )
        if not out_of_bag.any(axis=1).all():
            raise InputError("a target row is in every tree's bag; use more trees or another seed")
        self.tree_sets = CompiledForest.pack(out_of_bag)
        self._scored(target, self._score(target, np.arange(len(target)))[1])

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        return self._score(rows, self._partners(rows, self.seed))

    def _score(self, rows: Rows, partners: Ints) -> tuple[Floats, Floats]:
        if isinstance(self.forest, CompiledTrees):
            whole, partial = self.forest.means(rows.X, self.tree_sets, partners)
            y = rows.y - self.offset
            return self.task.nonconformity(whole, y), self.task.nonconformity(partial, y)
        scores, matched = self.forest.scores(rows.X, rows.y, self.tree_sets, partners)
        assert matched is not None
        return scores, matched


class CrossFitted(Scorer):
    """A model per fold, which scores that fold's rows, and one of the whole target."""

    def __init__(
        self,
        whole: ScoringModel,
        by_fold: Sequence[ScoringModel],
        fold_of: Ints,
        target: Rows,
        seed: int,
        inflation: float,
    ) -> None:
        self.whole, self.by_fold, self.fold_of, self.seed = whole, by_fold, fold_of, seed
        self._scored(target, self._by_fold(target, fold_of))
        self.design_effect *= inflation

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        folds = self.fold_of[self._partners(rows, self.seed)]
        return self.whole.scores(rows), self._by_fold(rows, folds)

    def _by_fold(self, rows: Rows, folds: Ints) -> Floats:
        scores, order = np.empty(len(rows)), np.argsort(folds, kind="stable")
        rows = Rows(rows.X, rows.y, frame=rows.frame)[order]
        ends = np.cumsum(np.bincount(folds)).tolist()
        for model, start, stop in zip(self.by_fold, [0, *ends], ends, strict=False):
            if start < stop:
                scores[order[start:stop]] = model.scores(rows[start:stop])
        return scores


class HeldOut(Scorer):
    """One model that saw none of the target rows that it scores, so Theorem 3 holds exactly."""

    def __init__(self, model: ScoringModel, target: Rows, tested: Ints) -> None:
        self.model = model
        self._scored(target[tested], model.scores(target[tested]))

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        scores = self.model.scores(rows)
        return scores, scores
