"""The usual alternatives: an estimator on the target alone, or pooled with a site column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.learning.sample import SourceSample
from lsss_dask.learning.site_column import schema_with_site, with_site
from lsss_dask.models.defaults import default_kind
from lsss_dask.models.learner import Learner
from lsss_dask.models.training import balances
from lsss_dask.models.transfer.sites import with_site_column
from lsss_dask.tasks.task import Task
from lsss_dask.validation.loop import Split, Validation, rows_that_fit

_SAMPLE_CELLS, _SAMPLE_ROWS, _SAMPLE_TO_TARGET = 200_000, (4_000, 10_000), 2
# LightGBM's default model in about a fifth of its time: the same total step, in fewer trees. Leaves
# shrink with the folds, or 40 rows could not be split where the whole target's 50 can.
_QUICK_BOOSTING = {
    "n_estimators": 40,
    "learning_rate": 0.25,
    "max_bin": 63,
    "subsample_for_bin": 2000,
    "min_child_samples": 16,
}


def trial_learner(estimator: Any, task: Task, schema: Schema, seed: int) -> Learner:
    """Return the user's estimator, or ours made quick enough to train in every fold."""
    learner = Learner.of("estimator", estimator, task, schema, seed)
    if learner.prefit:
        raise InputError("the estimator is trained in every fold, so it cannot be frozen")
    if (default_kind(task, schema) if estimator is None else estimator) == "boosting":
        learner.model.set_params(**_QUICK_BOOSTING)
    return learner


def trial_sample(sample: SourceSample, validation: Validation, row_bytes: int) -> SourceSample:
    """Return as many source rows as an estimator can be trained on again and again."""
    n_rows = int(np.clip(_SAMPLE_CELLS // validation.rows.X.shape[1], *_SAMPLE_ROWS))
    n_rows = max(n_rows, _SAMPLE_TO_TARGET * len(validation.rows))
    return sample.thinned(min(n_rows, rows_that_fit(validation.task, row_bytes)))


@dataclass(frozen=True)
class Baselines:
    """The two baselines, as a function that the validation loop calls on each fold."""

    alone: Learner
    estimator: Any  # as the user gave it
    schema: Schema
    seed: int

    @classmethod
    def of(cls, estimator: Any, task: Task, schema: Schema, seed: int) -> Self:
        kind = default_kind(task, schema) if estimator is None else estimator
        return cls(trial_learner(kind, task, schema, seed), kind, schema, seed)

    def __call__(self, split: Split, sample: SourceSample | None) -> Floats:
        """Return the predictions of the target alone, and of pooling."""
        alone = _predictions(self.alone, split.train, split.test)
        sample = sample and sample.only(split.usable(sample.rows))
        return np.array([alone, self._pooled(split, sample) if sample else alone])

    def _pooled(self, split: Split, sample: SourceSample) -> Floats:
        ours, theirs = split.train.weights_or_ones(), sample.balanced_weights
        if (split.train.weights is None) != (sample.rows.weights is None):
            ours, theirs = ours / ours.mean(), theirs / theirs.mean()  # they have no common unit
        rows = Rows.stack([split.train.assign(weight=ours), sample.rows.assign(weight=theirs)])
        schema = schema_with_site(self.schema, len(sample.sources) + 1)
        sites = np.r_[np.zeros(len(ours), np.intp), 1 + sample.source_of]
        learner = trial_learner(self.estimator, self.alone.task, schema, self.seed)
        if self.estimator == "boosting":  # with the sources' rows, leaves need not shrink
            learner.model.set_params(min_child_samples=20)

        def marked(rows: Rows, sites: Ints) -> Rows:
            rows = with_site(rows, sites, schema)
            # LightGBM cannot split off a category of under 1% of the rows, as the target may be.
            return rows if learner.schema else replace(rows, X=with_site_column(rows.X, sites == 0))

        test = marked(split.test, np.zeros(len(split.test), np.intp))
        return _predictions(learner, marked(rows, sites), test)


def _predictions(learner: Learner, train: Rows, test: Rows) -> Floats:
    weights = train.weights_or_ones() / train.weights_or_ones().mean()
    train = train.assign(weight=weights if learner.takes_weights else None)
    predictions = learner.train(train, "be validated").predict(test)
    if learner.task.metric_name == "balanced_accuracy" and not balances(learner.model):
        # The best decision under that metric is the class that has gained most on its prior.
        priors = np.bincount(train.y, weights, learner.task.n_classes)
        return np.asarray(predictions / np.where(priors > 0, priors, np.inf))
    return predictions
