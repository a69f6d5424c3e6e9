import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.metrics import Measured
from lsss_dask.tasks.regression import Regression
from lsss_dask.validation.loop import Validation, add_folds

TASK = Classification(classes=(0, 1))


def rows_of(negatives, positives, seed=0, **extra):
    y = np.repeat([0, 1], [negatives, positives])
    X = np.random.default_rng(seed).normal(size=(len(y), 3)) + np.outer(y, [0.3, 0.6, 1.2])
    return TASK.encoded(Rows(X, y, extra), "rows")


def by_each_column(split):
    """Three models that need no training."""
    return np.stack([-split.test.X.T, split.test.X.T], axis=2)


def estimates(rows, **how):
    validation = Validation.of_target(TASK, rows, 0)
    by_fold = [by_each_column(validation.split(i)) for i in range(len(validation.folds))]
    return validation.estimates(validation.measure(by_fold), 2, **how)


@pytest.mark.parametrize("is_a_task", [False, True])
def test_every_row_is_tested_once_and_scored_as_scikit_learn_does(is_a_task):
    rows, graph = rows_of(60, 40), Graph()
    validation = Validation.of_target(TASK, rows, 0)
    given = graph.constant(validation) if is_a_task else validation
    tasks = add_folds(graph, "trying", given, by_each_column, n_folds=7)
    by_fold = run(Plan(graph, graph.add("joining", list, tasks), list))
    assert by_fold[5:] == [None] * 2 * is_a_task
    expected = [roc_auc_score(rows.y, column) for column in rows.X.T]
    np.testing.assert_allclose(validation.measure(by_fold[:5]).values, expected)


def test_no_fold_trains_on_a_tested_subject_or_on_the_future():
    rng = np.random.default_rng(0)
    target, source = (
        rows_of(n, n, subject=rng.integers(1, 40, 2 * n), time=rng.random(2 * n)) for n in (50, 300)
    )
    validation = Validation.of_target(TASK, target, 0)
    for split in map(validation.split, range(len(validation.folds))):
        trained = Rows.stack([split.train, source[split.usable(source)]]).extra
        assert len(trained["time"]) > 50
        assert not set(trained["subject"]) & set(split.test.extra["subject"])
        assert trained["time"].max() < split.test.extra["time"].min()


def test_a_site_that_is_left_out_takes_its_subjects_along():
    sites = np.arange(200) % 4
    subjects = np.random.default_rng(0).integers(150, size=200).astype("u8")
    validation = Validation.of_sites(TASK, rows_of(100, 100, subject=subjects), sites, 0, 4)
    assert len(validation.folds) == 4
    for train, test in validation.folds:
        assert not set(sites[train]) & set(sites[test])
        assert set(subjects[train]) & set(subjects[test]) <= {0}  # which names nobody


def test_scores_are_stated_as_measured_and_only_the_gain_is_corrected():
    rows = rows_of(60, 40)
    plain, picked = estimates(rows), estimates(rows, picked=True)
    alone, best = (roc_auc_score(rows.y, rows.X[:, j]) for j in (0, 2))
    for each in (plain, picked):
        assert (each.alone.value, each.chosen.value) == pytest.approx((alone, best))
    assert plain.chosen.gain == pytest.approx(0.8 * (best - alone))
    assert 0 < picked.chosen.gain < plain.chosen.gain


def test_errors_reflect_the_count_of_a_rare_class_or_no_figure_is_given():
    assert estimates(rows_of(200, 2)) is None
    assert estimates(rows_of(200, 8, subject=np.arange(208) // 4)) is None
    truth = 0.802  # the normal distribution function at 1.2 over the square root of 2
    stated = [estimates(rows_of(200, 3 + seed % 3, seed)).chosen for seed in range(100)]
    assert np.mean([abs(each.value - truth) < 2 * each.error for each in stated]) >= 0.95


def test_the_mean_of_folds_that_disagree_has_the_error_of_their_spread():
    folds = [Measured(np.array([value]), np.full((1, 4), 1e-3)) for value in (0.6, 0.7, 0.9)]
    assert Measured.mean(folds).errors == pytest.approx([np.std([0.6, 0.7, 0.9], ddof=1) / 3**0.5])


@pytest.mark.parametrize("n_rows", [5, 10])
def test_two_errors_hold_the_true_r2_of_a_few_rows(n_rows):
    rng, task, held = np.random.default_rng(0), Regression(edges=(), spread=1), []
    for signal, noise in rng.normal(size=(200, 2, n_rows)):
        rows = task.encoded(Rows(signal[:, None], signal + noise / 3), "rows")
        validation = Validation.of_target(task, rows, 0)
        stated = validation.estimates(validation.measure([np.array([validation.tested.X] * 3)]), 2)
        held.append(abs(stated.chosen.value - 0.9) < 2 * stated.chosen.error)
    assert np.mean(held) >= 0.9
