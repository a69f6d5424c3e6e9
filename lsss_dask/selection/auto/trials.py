"""Train the estimator with each candidate, and predict the target rows that a fold holds out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.learning.sample import SourceSample
from lsss_dask.models.learner import Learner, Trained
from lsss_dask.models.parts import grows_trees
from lsss_dask.models.training import balances
from lsss_dask.selection.auto.likeness import trust_of
from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED, Scales, worth
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.validation.loop import Split, Validation

_MOST_CLASS_FACTOR = 10
_SWAMPED = 1000  # times the target's weight, beside which its rows change nothing in a pool


class Weighted(NamedTuple):
    """A fold's predictions with the ratios."""

    candidates: Floats  # from FULL on, by (candidate, held-out row, output)
    soft_labels: Floats | None  # by the model that gave the ratios, if one did


@dataclass(frozen=True)
class Trials:
    learner: Learner
    validation: Validation
    whole_weight: float  # of the target, which `validation` may only sample
    seed: int

    @property
    def target(self) -> Rows:
        return self.validation.rows

    def scales(self, sample: SourceSample, factors: Floats | None = None) -> Scales:
        used, sources = float(self.target.weights_or_ones().sum()), float(sample.weights.sum())
        sampled = sources * len(sample) / sample.rows.extra["stands_for"].sum()
        trusted = 0 if factors is None else sample.weights @ (factors.max(1) > 0)[sample.source_of]
        return Scales.of(self.whole_weight, used, sources, sampled, float(trusted) / sources or 1)

    def pooled_for_all(self, sample: SourceSample) -> Trained | None:
        """Return one pooled model for every fold, if the sources swamp the target."""
        by_fold = {"subject", "time"} & sample.rows.extra.keys()
        if by_fold or sample.weights.sum() < _SWAMPED * self.whole_weight:
            return None
        return self._train(self.target[:0], sample, self.scales(sample).in_trials(POOLED))

    def pooling_suffices(self, weigher: Weigher, baselines: Sequence[Floats]) -> bool:
        """Whether every row counts the same and pooling gains, so that scales need no trial."""
        if weigher.target or not baselines:
            return False
        return bool(self.validation.measure(baselines).over(ALONE).values[POOLED] > 0)

    def factors(self, sample: SourceSample, weigher: Weigher, ratios: Floats) -> Floats:
        """Return what multiplies the ratios, by (source, stratum).

        An estimator that balances classes sets each class's source rows against its target rows
        alone. For it, every class gets the same weight of source rows, so a rare one gains most.
        """
        trust = trust_of(sample, weigher.target, weigher.label_sd)
        n_strata = len(self.learner.task.strata)
        by_stratum = np.ones(n_strata)
        if balances(self.learner.model):
            weights = sample.weights * ratios * trust[sample.source_of]
            totals = np.bincount(sample.rows.extra["stratum"], weights, n_strata)
            np.divide(totals.mean(), totals, out=by_stratum, where=totals > 0)
        return np.outer(trust, np.minimum(by_stratum, _MOST_CLASS_FACTOR))

    def predictions(self, split: Split, sample: SourceSample, weights: Floats | float) -> Floats:
        """Train on the fold and on the weighted source rows that it may use, and predict."""
        trained = self._train(split.train, sample, weights * split.usable(sample.rows))
        return trained.predict(split.test)

    def _train(self, target: Rows, sample: SourceSample, weights: Floats | float) -> Trained:
        source, plain = sample.rows, not self.learner.takes_weights
        scaled = weights * source.extra["stands_for"]
        scaled = _systematic_sample(scaled, source.extra["stratum"]) if plain else scaled
        source = source.assign(weight=scaled * source.weights_or_ones())[np.flatnonzero(scaled)]
        parts = target.assign(weight=target.weights_or_ones()), source
        rows = Rows.stack([part for part in parts if len(part)])
        return self.learner.train(rows.assign(weight=None) if plain else rows, "be validated")


def baselines(split: Split, trials: Trials, sample: SourceSample, pooled: Trained | None) -> Floats:
    """Return the predictions of ALONE and POOLED, by (candidate, held-out row, output)."""
    alone = trials.predictions(split, sample, 0)
    if pooled or not len(sample):
        return np.array([alone, pooled.predict(split.test) if pooled else alone])
    scale = trials.scales(sample).in_trials(POOLED)
    return np.array([alone, trials.predictions(split, sample, scale)])


def weighted(
    split: Split, trials: Trials, sample: SourceSample, weigher: Weigher, needless: bool
) -> Weighted | None:
    """Try the other candidates. The held-out rows play no part in their weights."""
    if needless or not len(sample):
        return None
    weigher = weigher.from_only(split.train, trials.seed)
    ratios = weigher.ratios(sample.rows, sample.source_of)
    factors = trials.factors(sample, weigher, ratios)
    weights = worth(ratios, not trials.learner.takes_weights)
    weights *= factors[sample.source_of, sample.rows.extra["stratum"]]
    weights *= len(split.train) / len(trials.target)  # there is less of the target to outweigh
    tried = (FULL, MIDDLE) if grows_trees(trials.learner.model) else (FULL, MIDDLE, LOW)
    scales = map(trials.scales(sample, factors).in_trials, tried)
    candidates = np.array([trials.predictions(split, sample, each * weights) for each in scales])
    return Weighted(candidates, weigher.target.predict(split.test.X) if weigher.target else None)


def _systematic_sample(chances: Floats, strata: Ints) -> Floats:
    """Return 1 for the rows that a systematic sample of each stratum takes, and 0 for others."""
    order, taken = np.argsort(strata, kind="stable"), np.empty(len(chances))
    taken[order] = np.diff(np.floor(np.minimum(chances[order], 1).cumsum() + 0.5), prepend=0)
    return taken
