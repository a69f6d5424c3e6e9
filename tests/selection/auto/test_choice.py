import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from lsss_dask.data.rows import Rows
from lsss_dask.selection.auto.choice import choose, smoothed_scores
from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.metrics import Measured
from lsss_dask.tasks.regression import Regression


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("loss", "unseen", "alike", "chosen"),
    [(1, 0, True, POOLED), (1, 0, False, FULL), (3, 0, True, LOW), (3, 0.05, True, POOLED)],
)
def test_the_best_smoothed_score_wins_unless_the_labels_show_harm(
    sign, loss, unseen, alike, chosen
):
    large = np.isin(np.arange(5), [POOLED, FULL])
    influence = np.outer(np.arange(5) != ALONE, np.resize([0.002, -0.002], 100))  # errors of 0.02
    measured = Measured(sign * (0.8 - 0.02 * loss * large), influence, sign)
    assert (
        choose(measured, sign * np.array([0.7, 0.9, 0.85, 0.75, 0.8]), unseen, alike, False)
        == chosen
    )


@pytest.mark.parametrize(
    ("alike", "trees", "usual"), [(False, False, LOW), (False, True, MIDDLE), (True, True, FULL)]
)
def test_it_takes_a_lead_to_leave_the_usual_best(alike, trees, usual):
    influence = np.random.default_rng(0).normal(0, 0.002, (5, 100))  # errors of about 0.02
    measured, alone = Measured(np.full(5, 0.8), influence), np.arange(5) == ALONE
    scores = measured.values + 0.002 * ~np.isin(np.arange(5), [ALONE, usual]) - 0.001 * alone
    assert choose(measured, scores, 0, alike, trees) == usual
    assert choose(measured, scores + 0.005 * alone, 0, alike, trees) == (usual if trees else ALONE)
    assert choose(measured, scores + 0.03 * alone, 0, alike, trees) == ALONE


@pytest.mark.parametrize(("gain", "chosen"), [(0.03, ALONE), (0.05, MIDDLE)])
def test_a_poor_model_cannot_overrule_a_clear_gain(gain, chosen):
    others = np.arange(5) != ALONE
    influence = np.outer(others, np.resize([0.002, -0.002], 100))  # errors of 0.02
    measured = Measured(0.5 + gain * others, influence)
    assert choose(measured, np.array([0.5, 0.2, 0.2, 0.3, 0.2]), 0, False, True) == chosen


def test_a_smoothed_auc_is_that_of_the_labels_beside_rows_of_each_believed_class():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [70, 30])
    predictions, soft_labels = rng.dirichlet([1, 1], (2, 100)), rng.dirichlet([1, 1], 100)
    weights = np.r_[np.full(100, 30), 150 * soft_labels.T.ravel()]
    labels = np.r_[y, np.repeat([0, 1], 100)]
    expected = [
        roc_auc_score(labels, np.tile(p[:, 1], 3), sample_weight=weights) for p in predictions
    ]
    task, rows = Classification(classes=(0, 1)), Rows(np.zeros((100, 1)), y)
    np.testing.assert_allclose(smoothed_scores(task, predictions, rows, soft_labels), expected)


@pytest.mark.parametrize(("n_rows", "winner"), [(20, 1), (2000, 0)])
def test_many_labels_outvote_the_model(n_rows, winner):
    y, soft_labels = np.random.default_rng(0).normal(size=(2, n_rows, 1))
    rows = Rows(y, y[:, 0])
    scores = smoothed_scores(Regression.of(rows.y), np.array([y, soft_labels]), rows, soft_labels)
    assert scores.argmax() == winner
    weights = np.repeat([n_rows, 150], n_rows)
    assert scores[0] == pytest.approx(
        r2_score(np.r_[y, soft_labels], np.r_[y, y], sample_weight=weights)
    )
