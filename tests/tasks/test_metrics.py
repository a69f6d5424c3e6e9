import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from lsss_dask import settings
from lsss_dask.tasks.metrics import METRICS


def over_classes(score):
    def oracle(y, p, sample_weight):
        classes = [1] if p.shape[1] == 2 else range(p.shape[1])
        return np.mean([score(y == c, p[:, c], sample_weight=sample_weight) for c in classes])

    return oracle


ORACLES = {
    "auc": over_classes(metrics.roc_auc_score),
    "average_precision": over_classes(metrics.average_precision_score),
    "log_loss": metrics.log_loss,
    "balanced_accuracy": lambda y, p, **w: metrics.balanced_accuracy_score(y, p.argmax(1), **w),
    "r2": metrics.r2_score,
    "mae": metrics.mean_absolute_error,
}


def predicted(name, rng, n_rows, n_classes=3, n_models=1):
    if name in settings.METRICS_OF["regression"]:
        y = rng.normal(size=n_rows)
        return y[:, None] + rng.normal(size=(n_models, n_rows, 1)) / 2, y
    y = rng.permutation(n_rows) % n_classes
    margins = np.eye(n_classes)[y] + rng.normal(size=(n_models, n_rows, n_classes))
    return softmax(margins.round(), axis=2), y  # with ties


def test_settings_list_every_metric():
    assert tuple(METRICS) == settings.METRICS


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", METRICS)
def test_values_and_influence_agree_with_scikit_learn(name, n_classes):
    rng = np.random.default_rng(0)
    (predictions, y), weights = predicted(name, rng, 61, n_classes), rng.uniform(0.2, 2, 61)
    measured = METRICS[name].measure(predictions, y, weights)
    expected = ORACLES[name](y, predictions[0], sample_weight=weights)
    assert measured.values[0] == pytest.approx(expected)
    for row in range(4):
        nudged = weights * (1 + 1e-6 * (np.arange(61) == row))
        slope = (ORACLES[name](y, predictions[0], sample_weight=nudged) - expected) / 1e-6
        assert measured.influence[0, row] == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize("name", METRICS)
def test_errors_match_the_spread_between_draws_even_when_rows_repeat(name):
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(120), 3)
    draws = [predicted(name, rng, 120) for _ in range(300)]
    measured = [
        METRICS[name].measure(p[:, subjects], y[subjects], None, subjects) for p, y in draws
    ]
    spread = np.std([each.values for each in measured])
    assert np.mean([each.errors for each in measured]) == pytest.approx(spread, rel=0.15)


def test_a_lead_is_surer_than_either_estimate_when_models_agree():
    rng, codes = np.random.default_rng(0), np.arange(100) % 2
    beliefs = np.eye(2)[codes] + rng.normal(size=(100, 2)) + 0.05 * rng.normal(size=(2, 100, 2))
    measured = METRICS["auc"].measure(beliefs, codes)
    lead = measured.over(0)
    assert (lead.values[0], lead.errors[0]) == (0, 0)
    assert 0 < lead.errors[1] < measured.errors[1] / 5


def test_a_smaller_error_is_a_gain():
    y = np.arange(5.0)
    measured = METRICS["mae"].measure(np.array([y + 3, y + 1])[..., None], y)
    assert measured.over(0).values[1] == pytest.approx(2)


def test_a_constant_model_scores_one_half():
    assert METRICS["auc"].measure(np.ones((1, 10, 2)), np.arange(10) % 2).values[0] == 0.5
