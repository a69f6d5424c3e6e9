import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from lsss_dask.divergence.kernels import nearest_distances, project
from lsss_dask.divergence.renyi import intrinsic_dimension
from lsss_dask.divergence.space import PROJECTED, Space, Sphere


def fit(X, text_columns=()):
    return Space.fit(X, text_columns, 0, np.ones(X.shape[0], bool))


@pytest.mark.parametrize("seed", range(30))
def test_neighbours_agree_with_sorting(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(1, 700), rng.integers(1, 20)
    k, decimals = rng.integers(1, min(n, 200) + 1), rng.choice([0, 6])
    queries, references = (rng.normal(size=(rows, d)).round(decimals) for rows in (9, n))
    expected = np.sort(cdist(queries, references))[:, :k]
    np.testing.assert_allclose(nearest_distances(queries, references, k), expected, atol=1e-5)


def test_projection_is_a_matrix_product():
    rng, product = np.random.default_rng(0), np.zeros((5, 6), np.float32)
    X, axes = rng.random((5, 11), np.float32), rng.random((11, 6), np.float32)
    project(X, axes, product)
    np.testing.assert_allclose(product, X @ axes, rtol=1e-5)


@pytest.mark.parametrize(("width", "kind"), [(5, np.array), (90, np.array), (400, sp.csr_matrix)])
def test_a_point_does_not_depend_on_its_batch(width, kind):
    rng = np.random.default_rng(0)
    X = kind(rng.normal(size=(120, width)) * (rng.random((120, width)) < 0.3))
    space = fit(X)
    assert space(X).shape == (120, min(width, PROJECTED) + 1)
    pieces = [space(X[start:stop]) for start, stop in [(0, 1), (1, 8), (8, 120)]]
    np.testing.assert_array_equal(np.concatenate(pieces), space(X))


def test_units_and_a_typo_do_not_matter():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    other = X * [1e-6, 1, 1e9] + [0, 1e9, 0]
    np.testing.assert_allclose(fit(other)(other), fit(X)(X), atol=1e-4)
    other[0, 1] = 1e30
    assert Sphere.unrolled(fit(other)(other[1:])).std(axis=0) == pytest.approx([0.42] * 3, abs=0.05)


def test_categories_are_equally_far_apart():
    codes = np.tile([[0.0], [1.0], [9.0]], (10, 1))
    points = fit(codes, [0])(codes[:3])
    assert np.ptp(cdist(points, points)[~np.eye(3, dtype=bool)]) < 1e-6


def test_the_centre_is_no_nearer_than_other_rows():
    X = np.random.default_rng(0).normal(size=(500, 50))
    space = fit(X)
    points, central = space(X), space(0.3 * X[:1, ::-1])
    assert cdist(points, central).mean() == pytest.approx(cdist(points, points).mean(), rel=0.02)


def test_a_plane_has_two_dimensions_however_it_lies():
    rng = np.random.default_rng(0)
    plane = rng.random((1000, 2)) @ rng.normal(size=(2, 10))
    assert intrinsic_dimension(plane) == pytest.approx(2, abs=0.2)
