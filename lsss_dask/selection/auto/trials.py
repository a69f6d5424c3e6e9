"""Train the estimator with each candidate, and predict the target rows that a fold holds out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.learning.sample import SourceSample, own_weights
from lsss_dask.models.learner import Learner
from lsss_dask.models.training import balances
from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED, Scales, worth
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.tasks.folds import Fold, make_folds

_MOST_TARGET_ROWS = 20_000
_MOST_BYTES, _FEWEST_ROWS = 12 << 20, 500  # of the target or the sample: a fit makes many copies
_ENOUGH_TESTED = 1_000  # rows, after which no further fold is tried
_ROWS_A_RARE_ROW = 5  # where one class is most of the target, only the others' rows tell much
_MOST_CELLS = 5_000_000  # rows x classes, of the target or the sample
_MOST_CLASS_FACTOR = 10
_CLEAR_GAIN = 3.0  # standard errors
_SAMPLE_CELLS, _SAMPLE_ROWS, _SAMPLE_TO_TARGET = 200_000, (4_000, 10_000), 2


@dataclass(frozen=True)
class Trials:
    learner: Learner
    target: Rows  # all of it, or a sample of a large one
    folds: tuple[Fold, ...]
    whole_rows: int
    whole_weight: float
    room: int  # the most rows of the target, and of the sample, that memory allows
    seed: int

    @classmethod
    def of(cls, learner: Learner, whole: Rows, row_bytes: int, seed: int) -> Self:
        task = learner.task
        room = max(
            min(_MOST_BYTES // row_bytes, _MOST_CELLS // (task.n_classes or 1)), _FEWEST_ROWS
        )
        target = _part_of(whole, min(room, _MOST_TARGET_ROWS), seed)
        folds = _enough(task.folds(target, seed), target.extra["stratum"])
        return cls(learner, target, folds, len(whole), float(own_weights(whole).sum()), room, seed)

    @property
    def tested(self) -> Rows:
        return self.target[np.concatenate([fold.test for fold in self.folds])]

    @property
    def trained_share(self) -> float:
        """Of the whole target's rows, in a fold."""
        return float(np.mean([len(fold.train) for fold in self.folds])) / self.whole_rows

    def thinned(self, sample: SourceSample) -> SourceSample:
        """As many source rows as the estimator can be trained on again and again."""
        n_rows = int(np.clip(_SAMPLE_CELLS // self.target.X.shape[1], *_SAMPLE_ROWS))
        n_rows = max(n_rows, _SAMPLE_TO_TARGET * len(self.target))
        return sample.thinned(min(n_rows, self.room))

    def scales(self, sample: SourceSample, factors: Floats | None = None) -> Scales:
        used, sources = float(own_weights(self.target).sum()), float(sample.weights.sum())
        sampled = sources * len(sample) / sample.rows.extra["stands_for"].sum()
        trusted = 0 if factors is None else sample.weights @ (factors.max(1) > 0)[sample.source_of]
        return Scales.of(self.whole_weight, used, sources, sampled, float(trusted) / sources or 1)

    def baselines(self, fold: Fold, sample: SourceSample) -> Floats:
        """The predictions of ALONE and POOLED, by (candidate, held-out row, output)."""
        alone = self._predictions(fold)
        if not len(sample):
            return np.array([alone, alone])
        weights = np.full(len(sample), self.scales(sample).in_trials(POOLED))
        return np.array([alone, self._predictions(fold, sample, weights)])

    def pooling_suffices(self, weigher: Weigher, baselines: Sequence[Floats]) -> bool:
        """Where every row counts the same and pooling clearly gains, scales are not tried."""
        if weigher.target or not baselines:
            return False
        gains = self.learner.task.measure(np.hstack(baselines), self.tested).over(ALONE)
        return bool(gains.values[POOLED] > _CLEAR_GAIN * gains.errors[POOLED])

    def weighted(
        self, fold: Fold, sample: SourceSample, weigher: Weigher, needless: bool = False
    ) -> Floats | None:
        """The same for the other candidates. The held-out rows play no part in their weights."""
        if needless:
            return None
        if not len(sample):
            return np.array([self._predictions(fold)] * 3)
        train = self.target[fold.train]
        weigher = weigher.from_only(train, self.seed)
        ratios = weigher.ratios(sample.rows, sample.source_of)
        factors = self.factors(train, sample, weigher, ratios)
        weights = worth(ratios, not self.learner.takes_weights)
        weights *= factors[sample.source_of, sample.rows.extra["stratum"]]
        weights *= len(train) / len(self.target)  # there is less of the target to outweigh
        scales = map(self.scales(sample, factors).in_trials, (LOW, MIDDLE, FULL))
        return np.array([self._predictions(fold, sample, scale * weights) for scale in scales])

    def factors(
        self, target: Rows, sample: SourceSample, weigher: Weigher, ratios: Floats
    ) -> Floats:
        """What multiplies the ratios, by (source, stratum).

        An estimator that balances classes sets each class's source rows against its target rows
        alone. For it, the sources get the target's class shares, so that one scale suits them all.
        """
        trust, n_strata = weigher.trust(sample), len(self.learner.task.strata)
        by_stratum = np.ones(n_strata)
        weights = sample.weights * ratios * trust[sample.source_of]
        if balances(self.learner.model) and weights.any():
            ours = np.bincount(target.extra["stratum"], own_weights(target), n_strata)
            theirs = np.bincount(sample.rows.extra["stratum"], weights, n_strata)
            wanted = ours * theirs.sum() / ours.sum()
            np.divide(wanted, theirs, out=by_stratum, where=theirs > 0)
        return np.outer(trust, np.minimum(by_stratum, _MOST_CLASS_FACTOR))

    def _predictions(
        self, fold: Fold, sample: SourceSample | None = None, weights: Floats | float = 0
    ) -> Floats:
        train, test = self.target[fold.train], self.target[fold.test]
        rows, plain = train.assign(weight=own_weights(train)), not self.learner.takes_weights
        if sample:
            source = sample.rows
            weights = weights * source.extra["stands_for"] * usable_before(source, test)
            weights = _drawn(weights, source.extra["stratum"]) if plain else weights
            source = source.assign(weight=weights * own_weights(source))
            rows = Rows.stack([rows, source[np.flatnonzero(weights)]])
        trained = self.learner.train(rows.assign(weight=None) if plain else rows, "be validated")
        return trained.predict(test)


def _part_of(rows: Rows, most: int, seed: int) -> Rows:
    """Whole subjects, with each class in proportion."""
    if len(rows) <= most:
        return rows
    strata, subjects = rows.extra["stratum"], rows.extra.get("subject")
    if subjects is not None and len(np.unique(subjects)) * most < _ENOUGH_TESTED * len(rows):
        subjects = None  # they are few and large, so some rows of each are worth more
    parts = make_folds(len(rows), seed, holdout=most / len(rows), strata=strata, subjects=subjects)
    return rows[parts[0].test] if parts else rows[:most]


def _enough(folds: list[Fold], strata: Ints) -> tuple[Fold, ...]:
    """The last folds, which in time order train on the most."""
    sizes = np.bincount(strata)
    rare_share = min(_ROWS_A_RARE_ROW * (1 - sizes.max() / len(strata)), 1)
    tested = np.cumsum([len(fold.test) * rare_share for fold in reversed(folds)])
    return tuple(folds[-1 - int(np.searchsorted(tested, _ENOUGH_TESTED)) :])


def usable_before(source: Rows, test: Rows) -> Bools:
    """Not the source's rows of a tested subject, nor those from the tested period or after it."""
    usable = np.ones(len(source), bool)
    if "subject" in source.extra and "subject" in test.extra:
        usable &= ~np.isin(source.extra["subject"], test.extra["subject"])
    if "time" in source.extra and "time" in test.extra:
        usable &= ~(source.extra["time"] >= test.extra["time"].min())
    return usable


def _drawn(chances: Floats, strata: Ints) -> Floats:
    """1 for the rows that a systematic sample of each stratum takes, and 0 for the others."""
    order, taken = np.argsort(strata, kind="stable"), np.empty(len(chances))
    taken[order] = np.diff(np.floor(np.minimum(chances[order], 1).cumsum() + 0.5), prepend=0)
    return taken
