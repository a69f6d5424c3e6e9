import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from lsss_dask.tasks.subjects import design_effect, near_copies

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("width", "noise"), [(6, 0.02), (30, 0.1), (300, 0.1), (8, 0)])
def test_repeated_measurements_are_found(width, noise):
    truth = RNG.integers(60, size=300)
    X = RNG.normal(size=(60, width))[truth] + noise * RNG.normal(size=(300, width))
    assert adjusted_rand_score(truth, near_copies(X * 50 + 1e4, [], truth % 2)) > 0.97


@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize("truth", [np.arange(200) % 20, np.r_[:200, np.arange(160) % 20]])
def test_oversampled_rows_are_found_in_few_columns(width, truth):
    X = np.random.default_rng(0).normal(size=(200, width)).round(2)[truth]
    assert adjusted_rand_score(truth, near_copies(X, [], truth % 2)) > 0.99


def test_repeated_documents_are_found():
    truth = RNG.integers(60, size=200)
    X = sp.random(60, 5000, 0.01, "csr", random_state=0)[truth]
    assert adjusted_rand_score(truth, near_copies(X, [], truth % 2)) == 1


@pytest.mark.parametrize(
    ("X", "y"),
    [
        *((RNG.normal(size=(n, d)), np.arange(n) % 2) for n in (20, 500) for d in (1, 2, 3, 10)),
        (RNG.integers(2, size=(400, 5)), np.arange(400) % 2),
        (RNG.integers(4, size=(400, 6)), np.arange(400) % 2),
        (np.eye(30)[RNG.integers(30, size=400)], np.arange(400) % 2),
        (np.random.default_rng(0).integers(40, size=(400, 2)), np.arange(400) % 2),
        (np.random.default_rng(0).integers(60, size=(400, 1)), np.arange(400) % 2),
        (np.ones((50, 3)), np.arange(50) % 2),
        datasets.make_blobs(400, 8, centers=20, cluster_std=0.1, random_state=0),
        datasets.load_iris(return_X_y=True),
        datasets.load_digits(return_X_y=True),
        datasets.load_breast_cancer(return_X_y=True),
    ],
)
def test_independent_rows_have_no_copies_however_close_they_fall(X, y):
    assert near_copies(X, [], y) is None


def test_exact_repeats_cost_their_number_and_independent_rows_nothing():
    subjects = np.repeat(np.arange(500), 4)
    assert design_effect(RNG.random(500)[subjects], subjects) == pytest.approx(4, rel=0.01)
    assert design_effect(RNG.random(2000), subjects) < 1.15
