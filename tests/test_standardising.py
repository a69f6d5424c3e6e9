import numpy as np
import scipy.sparse as sp
from scipy.stats.mstats import winsorize
from sklearn.preprocessing import StandardScaler

from lsss_dask.standardising import Standardiser, nonzero_sizes


def test_scores_are_scikit_learns_with_zero_for_a_gap():
    rng = np.random.default_rng(0)
    X = rng.normal(1e6, rng.lognormal(size=70), (200, 70))
    X[rng.random(X.shape) < 0.2] = np.nan
    expected = np.nan_to_num(StandardScaler().fit_transform(X))
    np.testing.assert_allclose(Standardiser.of(X)(X), expected, atol=1e-7)


def test_constant_and_empty_columns_become_zero():
    X = np.tile([0.1, np.nan, 1.7e9 + 0.3], (7, 1))
    fitted = Standardiser.of(X)
    assert not fitted.sd.any()
    assert not fitted(X + 1).any()


def test_winsorising_ignores_a_typo_but_not_a_rare_flag():
    X = np.c_[np.random.default_rng(0).normal(size=1000), np.arange(1000) == 5]
    X[0, 0] = 1e9
    expected = [winsorize(X[:, 0], (0.005, 0.005)).std(), X[:, 1].std()]
    np.testing.assert_allclose(Standardiser.of(X, winsorise=0.005).sd, expected)


def test_sizes_of_sparse_columns_leave_out_zeros_and_gaps():
    sizes, counts = nonzero_sizes(sp.csr_matrix([[3, 0, np.nan], [4, 0, 2], [0, 0, 0]]))
    np.testing.assert_allclose(sizes, [12.5**0.5, 0, 2])
    np.testing.assert_array_equal(counts, [2, 0, 1])
