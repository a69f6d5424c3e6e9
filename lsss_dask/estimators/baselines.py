"""The four methods that the LSSS paper compares itself with. Each ends in a weighted vote."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lsss_dask.estimators.committee import Committee, Members, Pool
from lsss_dask.models.learner import Trained


class TrAdaBoost(Committee):
    """Boosting in which misclassified target rows gain weight and such source rows lose it.

    Dai, Yang, Xue and Yu (2007); more than two classes are handled as in SAMME. The later half of
    at most `n_estimators` rounds vote.
    """

    def _members(self, pool: Pool) -> Members:
        rounds = list(self._rounds(pool))
        return rounds[(len(rounds) - 1) // 2 :]

    def _rounds(self, pool: Pool) -> Iterator[tuple[Trained, float]]:
        weights, n_classes = np.ones(len(pool.rows)), pool.learner.task.n_classes
        target, source = slice(pool.n_target), slice(pool.n_target, None)
        n_source = max(len(weights) - pool.n_target, 1)
        decay = 1 / (1 + math.sqrt(2 * math.log(n_source) / self.n_estimators))
        for number in range(self.n_estimators):
            model = pool.fit_weighted(weights)
            wrong = pool.wrong(pool.ballots(model, pool.everything), pool.everything)
            # A perfect fit counts as half a row wrong, so that wrong source rows still decay.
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


class TrBagg(Committee):
    """Bagging on the pooled rows, keeping the models that do not hurt the vote on the target.

    Kamishima, Hamasaki and Akaho (2009). A model of the target alone is among the candidates.
    """

    def _members(self, pool: Pool) -> Members:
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


class DoubleBootstrap(Committee):
    """Train on the target and the source rows that a bagged model of the target gets right.

    Lin, An and Zhang (2013), as the LSSS paper describes it.
    """

    def _members(self, pool: Pool) -> Members:
        bagged = (pool.fit(pool.resample(pool.target)) for _ in range(self.n_estimators))
        votes = np.sum([pool.ballots(model, pool.everything) for model in bagged], axis=0)
        kept = ~pool.wrong(votes, pool.everything)
        kept[pool.target] = True
        return [(pool.fit(np.flatnonzero(kept)), 1.0)]
