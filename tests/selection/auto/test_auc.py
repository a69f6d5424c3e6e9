import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from lsss_dask.selection.auto.auc import auc, smoothed_auc


def noisy_beliefs(rng, codes, n_models=3):
    truth = np.eye(codes.max() + 1)[codes]
    return truth + rng.normal(size=(n_models, *truth.shape))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_auc_agrees_with_scikit_learn_ties_included(n_classes):
    codes = np.arange(61) % n_classes
    beliefs = noisy_beliefs(np.random.default_rng(0), codes).round()
    classes = [1] if n_classes == 2 else range(n_classes)
    expected = [np.mean([roc_auc_score(codes == c, b[:, c]) for c in classes]) for b in beliefs]
    np.testing.assert_allclose(auc(beliefs, codes).values, expected)


@pytest.mark.parametrize("measure", [auc, smoothed_auc])
@pytest.mark.parametrize("codes", [np.arange(120) % 3, (np.arange(120) < 25).astype(int)])
def test_errors_match_the_spread_between_draws(measure, codes):
    measured = measure(noisy_beliefs(np.random.default_rng(0), codes, 600), codes)
    assert measured.errors.mean() == pytest.approx(measured.values.std(), rel=0.12)


def test_a_lead_is_surer_than_either_estimate_when_models_agree():
    rng, codes = np.random.default_rng(0), np.arange(100) % 2
    beliefs = noisy_beliefs(rng, codes, 1) + 0.05 * rng.normal(size=(2, 100, 2))
    measured = auc(beliefs, codes)
    lead = measured.over(0)
    assert (lead.values[0], lead.errors[0]) == (0, 0)
    assert 0 < lead.errors[1] < measured.errors[1] / 5


def test_smoothed_auc_is_the_mean_sigmoid_over_pairs():
    codes = np.arange(800) % 2
    beliefs = noisy_beliefs(np.random.default_rng(0), codes, 1)
    values = beliefs[0, :, 1] / beliefs[0, :, 1].std()
    pairs = values[codes == 1, None] - values[codes == 0]
    expected = expit(pairs / (4 / np.sqrt(400))).mean()
    assert smoothed_auc(1000 * beliefs, codes).values[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("measure", [auc, smoothed_auc])
def test_a_constant_model_scores_one_half(measure):
    assert measure(np.ones((1, 10, 2)), np.arange(10) % 2).values[0] == 0.5
