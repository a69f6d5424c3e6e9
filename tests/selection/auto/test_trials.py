from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.models.learner import Learner
from lsss_dask.models.transfer import fit_source
from lsss_dask.selection.auto.trials import Trials, baselines, weighted
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.tasks.classification import Classification
from lsss_dask.validation.loop import Validation
from toys import blobs

TASK = Classification(classes=(0, 1))


def trials_of(X, y, **extra):
    learner = Learner.of("estimator", LogisticRegression(), TASK, Schema(X.shape[1]), 0)
    target = TASK.encoded(Rows(X, y, extra), "the target")
    return Trials(learner, Validation.of_target(TASK, target, 0), target.weights_or_ones().sum(), 0)


def sample_of(X, y, each=1, **extra):
    extra |= {"source": np.zeros(len(y), int), "stands_for": np.full(len(y), float(each))}
    return SourceSample(TASK.encoded(Rows(X, y, extra), "the source"), (0,))


def test_held_out_labels_shape_nothing_that_predicts_them():
    trials, sample = trials_of(*blobs(60)), sample_of(*blobs(300, 1, shift=1))
    model = fit_source(sample.rows, TASK.likelihood, (), effort="light")
    learnt, fold = LearntSources(model, (0,), ""), trials.validation.folds[0]

    def predicted(flipped):
        y = trials.target.y ^ np.isin(np.arange(60), flipped)
        target = TASK.encoded(Rows(trials.target.X, y), "the target")
        split, weigher = (
            replace(trials.validation, rows=target).split(0),
            Weigher.of(learnt, target, sample, 0),
        )
        found = weighted(split, trials, sample, weigher, False)
        return np.vstack([found.candidates, found.soft_labels[None]])

    np.testing.assert_array_equal(predicted(fold.test), predicted([]))
    assert (predicted(fold.train[:5]) != predicted([])).all()


def test_pooling_is_the_estimator_on_all_rows_with_the_users_weights():
    (X, y), (Xs, ys), rng = blobs(60), blobs(300, 1, shift=1), np.random.default_rng(0)
    own, theirs = rng.uniform(0.1, 3, 60), rng.uniform(0.1, 3, 300)
    trials = trials_of(X, y, weight=own)
    train, test = trials.validation.folds[0]
    alone = LogisticRegression().fit(X[train], y[train], own[train])
    pooled = LogisticRegression().fit(
        np.r_[X[train], Xs], np.r_[y[train], ys], np.r_[own[train], theirs]
    )
    np.testing.assert_allclose(
        baselines(trials.validation.split(0), trials, sample_of(Xs, ys, weight=theirs), None),
        [alone.predict_proba(X[test]), pooled.predict_proba(X[test])],
        atol=1e-5,
    )


def test_one_pooled_model_serves_every_fold_only_where_the_sources_swamp_the_target():
    trials, (X, y) = trials_of(*blobs(60)), blobs(600, 1)
    assert trials.pooled_for_all(sample_of(X, y, each=10)) is None
    assert trials.pooled_for_all(sample_of(X, y, each=1000, time=np.arange(600))) is None
    pooled = trials.pooled_for_all(sample_of(X, y, each=1000)).model
    np.testing.assert_allclose(pooled.coef_, LogisticRegression().fit(X, y).coef_, atol=1e-3)


@pytest.mark.parametrize("role", ["subject", "time"])
def test_a_source_does_not_give_away_the_tested_subjects_or_the_future(role):
    (X, y), marks = blobs(60), {role: np.arange(60)}
    trials = trials_of(X, y, **marks)
    split = trials.validation.split(0)
    rumours = np.where(np.isin(np.arange(60), split.test.extra[role]), 1 - y, y)
    honest, misled = (
        baselines(split, trials, sample_of(X, v, **marks), None) for v in (y, rumours)
    )
    np.testing.assert_array_equal(honest, misled)
