"""Cross-validation on the target: train the user's estimator with each candidate, and predict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix, stack_rows
from lsss_dask.data.sampling import Sampler
from lsss_dask.errors import InputError
from lsss_dask.models import learner, models
from lsss_dask.models.learner import Estimator
from lsss_dask.models.models import FrameBuilder
from lsss_dask.models.scorers import Target, deal_folds
from lsss_dask.selection.auto.auc import auc, informative_rows, least_error
from lsss_dask.selection.auto.candidates import Mixture, SourceSample, whole_numbers

N_FOLDS = 5
MOST_TARGET_ROWS = 10_000
_ENOUGH_HELD_OUT = 2_000  # a larger target needs only some of its folds
_ROWS_OF_EACH_CLASS = 200  # in a sample, where there are that many and there is room


def sampler(n_rows: int, size: int, n_classes: int, seed: int) -> Sampler:
    floor = min(_ROWS_OF_EACH_CLASS, max(size // n_classes, 2))
    return Sampler(n_rows, size, floor, seed)


@dataclass(frozen=True)
class Trials:
    estimator: Estimator
    columns: FrameBuilder | None
    target: Target  # or a sample of a large one
    held_out: tuple[Ints, ...]  # rows, by fold; none if the target is too small to validate on

    @classmethod
    def of(
        cls, estimator: Estimator, columns: FrameBuilder | None, target: Target, seed: int
    ) -> Self:
        if len(target.codes) > MOST_TARGET_ROWS:
            drawing = sampler(len(target.codes), MOST_TARGET_ROWS, len(target.classes), seed)
            sample = drawing.extend(None, target.X, target.codes, 0)
            target = Target(sample.X, sample.strata, target.classes)
        return cls(estimator, columns, target, _held_out(target.codes, seed))

    @property
    def weighted(self) -> bool:
        return learner.takes_weights(self.estimator)

    @property
    def whole_target(self) -> Floats:
        """The target's weight by class, as the estimator sees it.

        Sources add to the classes in these proportions, so they leave its class priors alone.
        """
        sizes = np.bincount(self.target.codes).astype(float)
        return np.full(len(sizes), sizes.mean()) if learner.balances(self.estimator) else sizes

    @property
    def held_out_codes(self) -> Ints:
        codes: Ints = self.target.codes[np.concatenate(self.held_out)]
        return codes

    def training_rows(self, fold: int) -> Ints:
        return np.delete(np.arange(len(self.target.codes)), self.held_out[fold])

    def run(
        self,
        fold: int,
        offers: Sequence[SourceSample],
        places: Sequence[Floats],
        plans: Sequence[Mixture],
    ) -> Floats:
        """Beliefs by (plan, held-out row, class)."""
        rows, held_out = self.training_rows(fold), self.target.X[self.held_out[fold]]
        X = stack_rows([self.target.X[rows], *(offer.X for offer in offers)])
        codes = np.concatenate([self.target.codes[rows], *(offer.codes for offer in offers)])
        beliefs, tried = [], {}  # candidates coincide where a source is small
        for plan in plans:
            added = list(map(SourceSample.sample_weights, offers, plan, places))
            weights = self._usable(np.concatenate([np.ones(len(rows)), *added]), codes)
            if (key := weights.tobytes()) not in tried:
                kept = weights > 0
                tried[key] = self._beliefs(X[kept], codes[kept], weights[kept], held_out)
            beliefs.append(tried[key])
        return np.array(beliefs)

    def _usable(self, weights: Floats, codes: Ints) -> Floats:
        """Weights that never claim more data than the sample has, and that the estimator takes."""
        # A sampled row may stand for thousands. Scaling all rows down keeps the mixture.
        weights = weights / max(float(weights[weights > 0].mean()), 1)
        if self.weighted:
            return weights
        order = np.argsort(codes, kind="stable")
        usable = np.empty(len(weights))
        usable[order] = whole_numbers(np.minimum(weights[order], 1))
        return usable

    def shortfall(self, offer: SourceSample) -> float:
        """How much worse a model of the source does on the target than on more of the source.

        In standard errors of AUC; infinite if no useful model of the source can be had.
        """
        unseen, codes = np.arange(len(offer.codes)) % 4 == 0, offer.codes
        if min(len(np.unique(codes[part])) for part in (unseen, ~unseen)) < 2:
            return math.inf
        tests = stack_rows([offer.X[unseen], self.target.X])
        try:
            beliefs = self._beliefs(offer.X[~unseen], codes[~unseen], None, tests)
        except InputError:  # the estimator needs more rows; other faults show in the trials
            return math.inf
        at_home = auc(beliefs[None, : unseen.sum()], codes[unseen])
        abroad = auc(beliefs[None, unseen.sum() :], self.target.codes)
        if at_home.values[0] - 2 * at_home.errors[0] <= 0.5:
            return math.inf
        error = math.hypot(at_home.errors[0], abroad.errors[0], least_error(self.target.codes))
        return float(at_home.values[0] - abroad.values[0]) / error

    def _beliefs(self, X: Matrix, codes: Ints, weights: Floats | None, tests: Matrix) -> Floats:
        """By (test row, class), from the estimator trained on these rows."""
        classes, columns = self.target.classes, self.columns
        with models.blamed_on("estimator", "be validated"):
            model, places = models.fit(self.estimator, X, codes, classes, columns, weights)
            known = _by_class(model, columns.frame(tests) if columns else models.protected(tests))
        padded = np.c_[known, np.zeros(len(known))]  # for classes that the rows lack
        beliefs: Floats = np.nan_to_num(padded[:, places[:-1]], posinf=1e30, neginf=-1e30)
        return beliefs


def _by_class(model: Estimator, X: Matrix) -> Any:
    if hasattr(model, "decision_function"):
        margins = model.decision_function(X)
        return np.c_[-margins, margins] if margins.ndim == 1 else margins
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.predict(X)[:, None] == model.classes_


def _held_out(codes: Ints, seed: int) -> tuple[Ints, ...]:
    """A class's only row is never held out, so every model knows every class."""
    eligible = np.flatnonzero(np.bincount(codes)[codes] > 1)
    if len(np.unique(codes[eligible])) < 2:
        return ()
    n_folds = min(N_FOLDS, len(eligible))
    folds = deal_folds(codes[eligible], n_folds, seed)
    needed = math.ceil(n_folds * _ENOUGH_HELD_OUT / (2 * informative_rows(codes[eligible])))
    return tuple(eligible[folds == fold] for fold in range(min(needed, n_folds)))
