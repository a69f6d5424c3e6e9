from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.models.learner import Learner
from lsss_dask.models.transfer import fit_source
from lsss_dask.selection.auto.trials import Trials
from lsss_dask.selection.auto.weighing import Weigher
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.likelihood import Classes
from toys import blobs

TASK = Classification(classes=(0, 1))


def trials_of(X, y, task=TASK, **extra):
    learner = Learner.of("estimator", LogisticRegression(), task, Schema(X.shape[1]), 0)
    return Trials.of(learner, task.encoded(Rows(X, y, extra), "the target"), X[0].nbytes, 0)


def sample_of(X, y, **extra):
    extra |= {"source": np.zeros(len(y), int), "stands_for": np.ones(len(y))}
    return SourceSample(TASK.encoded(Rows(X, y, extra), "the source"), (0,))


def test_held_out_labels_shape_nothing_that_predicts_them():
    trials, sample = trials_of(*blobs(60)), sample_of(*blobs(300, 1, shift=1))
    model = fit_source(sample.rows, Classes(2), effort="light")
    learnt, fold = LearntSources(model, (0,), ""), trials.folds[0]

    def predicted(flipped):
        y = trials.target.y ^ np.isin(np.arange(60), flipped)
        changed = replace(trials, target=TASK.encoded(Rows(trials.target.X, y), "the target"))
        return changed.weighted(fold, sample, Weigher.of(learnt, changed.target, sample, 0))

    np.testing.assert_array_equal(predicted(fold.test), predicted([]))
    assert (predicted(fold.train[:5]) != predicted([])).all()


def test_pooling_is_the_estimator_on_all_rows_with_the_users_weights():
    (X, y), (Xs, ys), rng = blobs(60), blobs(300, 1, shift=1), np.random.default_rng(0)
    own, theirs = rng.uniform(0.1, 3, 60), rng.uniform(0.1, 3, 300)
    trials = trials_of(X, y, weight=own)
    train, test = fold = trials.folds[0]
    alone = LogisticRegression().fit(X[train], y[train], own[train])
    pooled = LogisticRegression().fit(
        np.r_[X[train], Xs], np.r_[y[train], ys], np.r_[own[train], theirs]
    )
    np.testing.assert_allclose(
        trials.baselines(fold, sample_of(Xs, ys, weight=theirs)),
        [alone.predict_proba(X[test]), pooled.predict_proba(X[test])],
        atol=1e-5,
    )


@pytest.mark.parametrize("role", ["subject", "time"])
def test_a_source_does_not_give_away_the_tested_subjects_or_the_future(role):
    (X, y), marks = blobs(60), {role: np.arange(60)}
    trials = trials_of(X, y, **marks)
    fold = trials.folds[0]
    rumours = np.where(np.isin(np.arange(60), fold.test), 1 - y, y)
    honest, misled = (trials.baselines(fold, sample_of(X, v, **marks)) for v in (y, rumours))
    np.testing.assert_array_equal(honest, misled)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes"), [(300_000, 2, 2), (5000, 2, 1000), (6000, 5000, 2)]
)
def test_the_work_is_bounded(n_rows, n_features, n_classes):
    X, y = np.broadcast_to(np.float32(0), (n_rows, n_features)), np.arange(n_rows) % n_classes
    trials = trials_of(X, y, Classification(classes=tuple(range(n_classes))))
    assert len(trials.target) <= 20_000
    assert trials.target.X.nbytes < 1 << 24
    assert len(trials.tested) * n_classes <= 1_000_000
    assert len(np.unique(trials.target.y)) == n_classes


def test_a_rare_class_gets_more_folds():
    X = blobs(6000)[0]
    even, rare = (trials_of(X, (np.arange(6000) % step == 0) * 1) for step in (2, 100))
    assert (len(even.folds), len(rare.folds)) == (1, 5)
