"""What the paper's other methods share: models of the pooled rows, and their weighted vote."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import ClassifierMixin

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.estimators.base import Transfer, warn_of
from lsss_dask.estimators.domains import Pair, ScoresTarget
from lsss_dask.estimators.drawing import draw, pooled, sampler_for
from lsss_dask.models.learner import Learner, Trained
from lsss_dask.settings import require_whole

#: Fitted models, each with the weight of its vote.
Members: TypeAlias = Sequence[tuple[Trained, float]]

# Confidence orders the rows that get the same votes, which would otherwise tie in an AUC.
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class Pool:
    """The target's rows and then the source's, and the means to train on them."""

    learner: Learner
    rows: Rows
    n_target: int
    rng: np.random.Generator

    @property
    def target(self) -> Ints:
        return np.arange(self.n_target)

    @property
    def everything(self) -> Ints:
        return np.arange(len(self.rows))

    def resample(self, rows: Ints, chances: Floats | None = None) -> Ints:
        return self.rng.choice(rows, len(rows), p=chances)

    def fit(self, rows: Ints) -> Trained:
        return self.learner.train(self.rows[rows])

    def fit_weighted(self, weights: Floats) -> Trained:
        if not self.learner.takes_weights:
            return self.fit(self.resample(self.everything, weights / weights.sum()))
        own = 1 if self.rows.weights is None else self.rows.weights
        return self.learner.train(self.rows.assign(weight=own * weights / weights.mean()))

    def ballots(self, model: Trained, rows: Ints) -> Floats:
        return _ballots(model, self.rows[rows])

    def wrong(self, ballots: Floats, rows: Ints) -> Any:
        return ballots.argmax(axis=1) != self.rows.y[rows]


@dataclass(frozen=True)
class Vote:
    models: Sequence[Trained]
    weights: Floats  # which add up to 1

    def predict(self, rows: Rows) -> Floats:
        """Each class's share of the vote."""
        ballots = (w * _ballots(m, rows) for m, w in zip(self.models, self.weights, strict=True))
        return np.asarray(sum(ballots))


def _ballots(model: Trained, rows: Rows) -> Floats:
    probabilities = model.predict(rows)
    votes = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
    return np.asarray(votes + _TIE_BREAK * (probabilities - votes))


class Committee(ScoresTarget, ClassifierMixin, Transfer):  # type: ignore[misc]
    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 20, random_state: Any = 0
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    @abstractmethod
    def _members(self, pool: Pool) -> Members: ...

    def vote_of(self, learner: Learner, target: Rows, source: Rows, seed: int) -> Vote:
        """Train the members on encoded rows, and return their vote."""
        pool = Pool(learner, pooled(target, source), len(target), np.random.default_rng(seed))
        models, weights = zip(*self._members(pool), strict=True)
        return Vote(models, np.array(weights) / sum(weights))

    def _fit(self, target: Pair, sources: Mapping[str, Any], label: str | None, seed: int) -> None:
        require_whole("n_estimators", self.n_estimators, 1)
        given = self._open(target, sources, label=label)
        learner, source = self._learner(given, seed), given.target[:0]
        if given.sources:
            sampler = sampler_for(given.sources, sum(d.n_rows for d in given.sources), seed)
            sample = draw(given, sampler)
            source = sample.rows
            warn_of(sample.warnings)
        self._vote = self.vote_of(learner, given.target, source, seed)
        self.estimators_ = tuple(trained.model for trained in self._vote.models)
        self.estimator_weights_ = self._vote.weights
        self._ask_for_columns_of(self._vote.models)

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote."""
        rows = self._rows(X)
        return self._vote.predict(rows)[:, self._codes]

    def predict(self, X: Any) -> Any:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
