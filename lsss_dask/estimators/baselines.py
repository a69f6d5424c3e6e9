"""The four methods that the LSSS paper compares itself with. Each ends in a weighted vote."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.estimators.base import Problem, TransferClassifier
from lsss_dask.estimators.training_rows import draw, joined, share_that_fits
from lsss_dask.models import training
from lsss_dask.models.learner import predictions_of
from lsss_dask.models.training import Estimator
from lsss_dask.settings import require_whole

# Confidence orders the rows that get the same votes, which would otherwise tie in an AUC.
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class _Pool:
    """The target's rows and then the source's, and the means to train on them."""

    estimator: Estimator
    X: Matrix
    codes: Ints
    labels: NDArray[Any]
    n_target: int
    rng: np.random.Generator

    @property
    def target(self) -> Ints:
        return np.arange(self.n_target)

    @property
    def everything(self) -> Ints:
        return np.arange(len(self.codes))

    def resample(self, rows: Ints, chances: Floats | None = None) -> Ints:
        return self.rng.choice(rows, len(rows), p=chances)

    def fit(self, rows: Ints) -> Estimator:
        model = self.estimator if len(np.unique(self.codes[rows])) > 1 else DummyClassifier()
        return training.fit(model, self.X[rows], self.labels[self.codes[rows]])

    def fit_weighted(self, weights: Floats) -> Estimator:
        if not training.takes_weights(self.estimator):
            return self.fit(self.resample(self.everything, weights / weights.sum()))
        y = self.labels[self.codes]
        return training.fit(self.estimator, self.X, y, weights / weights.mean())

    def ballots(self, model: Estimator, rows: Ints) -> Floats:
        return _ballots(model, self.X[rows], self.labels)

    def wrong(self, ballots: Floats, rows: Ints) -> Any:
        return ballots.argmax(axis=1) != self.codes[rows]


def _ballots(model: Estimator, X: Matrix, labels: NDArray[Any]) -> Floats:
    """By (row, class): a model's vote, also when its training rows lacked a class."""
    beliefs = predictions_of(model, X)
    votes = beliefs.argmax(axis=1)[:, None] == np.arange(beliefs.shape[1])
    ballots = np.zeros((len(beliefs), len(labels)))
    ballots[:, np.searchsorted(labels, model.classes_)] = votes + _TIE_BREAK * (beliefs - votes)
    return ballots


class _Committee(TransferClassifier):
    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 20, random_state: Any = 0
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    @abstractmethod
    def _members(self, pool: _Pool) -> Sequence[tuple[Estimator, float]]:
        """The fitted models, each with the weight of its vote."""

    def _fit(self, problem: Problem) -> None:
        require_whole("n_estimators", self.n_estimators, 1)
        share = share_that_fits([(data, data.n_rows) for data in problem.sources])
        sources = [draw(data, problem.classes, share, problem.seed) for data in problem.sources]
        X, codes, _ = joined([problem.target_rows(), *sources])
        rng = np.random.default_rng(problem.seed)
        pool = _Pool(problem.estimator, X, codes, problem.labels, problem.target.n_rows, rng)
        self.estimators_, weights = zip(*self._members(pool), strict=True)
        self.estimator_weights_ = np.array(weights) / sum(weights)

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote."""
        X, members = self._matrix(X), zip(self.estimators_, self.estimator_weights_, strict=True)
        return sum(weight * _ballots(model, X, self.classes_) for model, weight in members)

    def predict(self, X: Any) -> Any:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


class TrAdaBoost(_Committee):
    """Boosting in which misclassified target rows gain weight and such source rows lose it.

    Dai, Yang, Xue and Yu (2007); more than two classes are handled as in SAMME. The later half of
    at most `n_estimators` rounds vote.
    """

    def _members(self, pool: _Pool) -> Sequence[tuple[Estimator, float]]:
        rounds = list(self._rounds(pool))
        return rounds[(len(rounds) - 1) // 2 :]

    def _rounds(self, pool: _Pool) -> Iterator[tuple[Estimator, float]]:
        weights, n_classes = np.ones(len(pool.codes)), len(pool.labels)
        target, source = slice(pool.n_target), slice(pool.n_target, None)
        n_source = max(len(weights) - pool.n_target, 1)
        decay = 1 / (1 + math.sqrt(2 * math.log(n_source) / self.n_estimators))
        for number in range(self.n_estimators):
            model = pool.fit_weighted(weights)
            wrong = pool.wrong(pool.ballots(model, pool.everything), pool.everything)
            # A perfect fit counts as half a row wrong, so that the source goes on being weeded.
            error = np.average(wrong[target], weights=weights[target]) or 0.5 / pool.n_target
            boost = (n_classes - 1) * (1 - error) / error
            if boost <= 1:  # no better than guessing
                if number == 0:
                    yield model, 1.0
                return
            yield model, math.log(boost)
            weights[target] *= boost ** wrong[target]
            weights[source] *= decay ** wrong[source] * self._source_factor(error, n_classes)
            weights = np.maximum(weights / weights.mean(), 1e-12)

    def _source_factor(self, error: float, n_classes: int) -> float:
        return 1.0


class DynamicTrAdaBoost(TrAdaBoost):
    """TrAdaBoost in which correctly classified source rows keep pace with the target's weight.

    Al-Stouhi and Reddy (2011).
    """

    def _source_factor(self, error: float, n_classes: int) -> float:
        return n_classes * (1 - error)


class TrBagg(_Committee):
    """Bagging on the pooled rows, keeping the models that do not hurt the vote on the target.

    Kamishima, Hamasaki and Akaho (2009). A model of the target alone is among the candidates.
    """

    def _members(self, pool: _Pool) -> Sequence[tuple[Estimator, float]]:
        samples = (pool.resample(pool.everything) for _ in range(self.n_estimators))
        candidates = [pool.fit(rows) for rows in (pool.target, *samples)]
        ballots = [pool.ballots(model, pool.target) for model in candidates]

        def errors(members: Sequence[int]) -> int:
            return int(pool.wrong(np.sum([ballots[i] for i in members], axis=0), pool.target).sum())

        best, *others = sorted(range(len(candidates)), key=lambda i: errors([i]))
        kept = [best]
        for other in others:
            if errors([*kept, other]) <= errors(kept):
                kept.append(other)
        return [(candidates[i], 1.0) for i in kept]


class DoubleBootstrap(_Committee):
    """Train on the target and the source rows that a bagged model of the target gets right.

    Lin, An and Zhang (2013), as the LSSS paper describes it.
    """

    def _members(self, pool: _Pool) -> Sequence[tuple[Estimator, float]]:
        judges = (pool.fit(pool.resample(pool.target)) for _ in range(self.n_estimators))
        votes = np.sum([pool.ballots(judge, pool.everything) for judge in judges], axis=0)
        kept = ~pool.wrong(votes, pool.everything)
        kept[pool.target] = True
        return [(pool.fit(np.flatnonzero(kept)), 1.0)]
