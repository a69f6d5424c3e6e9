import math

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from lsss_dask import InputError, renyi_divergence
from lsss_dask.divergence import renyi
from lsss_dask.divergence.kd_tree import BoxTree


def between_gaussians(shift, scale, alpha):
    """D(N(0, 1) || N(shift, scale^2)) in one dimension."""
    if alpha == 1:
        return math.log(scale) + (1 + shift**2) / (2 * scale**2) - 0.5
    mixed = alpha * scale**2 + 1 - alpha
    return (
        math.log(scale)
        + math.log(scale**2 / mixed) / (2 * alpha - 2)
        + alpha * shift**2 / 2 / mixed
    )


def equation_4(p, q, alpha):
    if alpha == 1:
        return np.sum(p * np.log(p / q))
    return np.log(np.sum(p**alpha * q ** (1 - alpha))) / (alpha - 1)


@pytest.mark.parametrize("alpha", [0.3, 0.8, 1, 1.5])
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (0.7, 1), (0.3, 1.5)])
def test_gaussians_have_their_closed_form(alpha, shift, scale):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(8000, 2)), rng.normal(shift, scale, (6000, 2))
    truth = 2 * between_gaussians(shift, scale, alpha)
    assert renyi_divergence(X, Y, alpha) == pytest.approx(truth, rel=0.1, abs=0.05)


@pytest.mark.parametrize("d", [3, 12])
def test_it_is_the_published_formula(d):
    rng, alpha, k = np.random.default_rng(d), 0.6, 5
    X, Y = rng.normal(size=(200, d)), rng.normal(0.5, size=(150, d))
    r, v = np.sort(cdist(X, X))[:, k], np.sort(cdist(X, Y))[:, k - 1]
    b = math.gamma(k) ** 2 / math.gamma(k - alpha + 1) / math.gamma(k + alpha - 1)
    expected = np.log(b * np.mean((199 * r**d / (150 * v**d)) ** (1 - alpha))) / (alpha - 1)
    assert renyi_divergence(X, Y, alpha, k) == pytest.approx(expected, rel=1e-9)


def test_the_kernel_for_large_wide_samples_agrees_with_the_tree(monkeypatch):
    X, Y = np.random.default_rng(0).normal(size=(2, 1100, 12)) * 1e30
    exact = renyi_divergence(X, Y + 1e30)
    monkeypatch.setattr(renyi, "_SMALL_SEARCH", 0)
    monkeypatch.setattr(renyi, "_VALUES_IN_CACHE", 5000)
    assert renyi_divergence(X, Y + 1e30) == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize(("n", "width", "k"), [(9, 1, 8), (65, 2, 3), (1000, 3, 70), (777, 8, 9)])
def test_our_tree_finds_the_kth_neighbour(n, width, k):
    rng = np.random.default_rng(n)
    points, queries = rng.normal(size=(n, width)).round(1), rng.normal(size=(50, width))
    queries[:5] = points[:5]
    expected = np.sort(cdist(queries, points))[:, k - 1]
    assert BoxTree.of(points).kth_distances(queries, k) == pytest.approx(expected, rel=1e-12)


def test_our_tree_gives_the_divergence_that_scipys_does(monkeypatch):
    X, Y = np.random.default_rng(0).normal(size=(2, 1100, 3))
    X[:30] = 1
    exact = renyi_divergence(X, Y + 1)
    monkeypatch.setattr(renyi, "_SMALL_SEARCH", 0)
    assert renyi_divergence(X, Y + 1) == pytest.approx(exact, rel=1e-12)


def test_it_is_continuous_at_one():
    X, Y = np.random.default_rng(0).normal(size=(2, 500, 3))
    for alpha in (1 - 1e-4, 1 - 1e-7, 1 + 1e-6):
        assert renyi_divergence(X, Y + 1, alpha) == pytest.approx(
            renyi_divergence(X, Y + 1, 1), 1e-3
        )


@pytest.mark.parametrize("alpha", [0.5, 0.8, 1, 2])
def test_discrete_data_follows_equation_4(alpha):
    rng, values = np.random.default_rng(1), np.array([[0, 0], [0, 1], [3, 0], [3, 7]])
    p, q = np.array([0.5, 0.3, 0.15, 0.05]), np.array([0.2, 0.2, 0.2, 0.4])
    X, Y = rng.choice(values, 10_000, p=p), rng.choice(values, 7000, p=q)
    seen = (np.unique(rows, axis=0, return_counts=True)[1] / len(rows) for rows in (X, Y))
    assert renyi_divergence(X, Y, alpha) == pytest.approx(equation_4(*seen, alpha), abs=0.002)


def test_a_value_that_q_lacks_adds_nothing():
    X, Y = np.repeat([0, 1, 2], 1000), np.repeat([0, 1], 1000)
    expected = equation_4(np.full(3, 1 / 3), np.array([0.5, 0.5, 0]), 0.8)
    assert renyi_divergence(X, Y) == pytest.approx(expected, abs=0.01)
    assert 1 < renyi_divergence(X, Y, 1) < 10


def test_rounding_to_integers_changes_little():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(0, 5, (4000, 3)), rng.normal(2, 5, (1000, 3))
    assert renyi_divergence(X.round(), Y.round()) == pytest.approx(renyi_divergence(X, Y), abs=0.04)


def test_constant_columns_and_duplicates_are_harmless():
    X, Y = np.random.default_rng(0).normal(size=(2, 600, 2))
    padded = (np.c_[each, np.full(600, 7)] for each in (X, Y + 1))
    assert renyi_divergence(*padded) == renyi_divergence(X, Y + 1)
    assert renyi_divergence(np.ones((20, 3)), np.ones((30, 3))) == 0
    X[:300], Y[:300] = 0, 0
    assert abs(renyi_divergence(X, sp.csr_matrix(Y))) < 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": 0}, "alpha must be positive"),
        ({"alpha": 9}, "less than k"),
        ({"k": 0}, "k must be a whole number"),
        ({"X": np.eye(3)}, "needs at least 9"),
        ({"Y": np.ones((20, 2))}, "3 features and Y has 2"),
        ({"Y": np.full((20, 3), np.nan)}, "NaN"),
        ({"X": [["a"]] * 20}, "numbers"),
    ],
)
def test_bad_input_is_named(change, message):
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(InputError, match=message):
        renyi_divergence(**{"X": X, "Y": X + 1, **change})
