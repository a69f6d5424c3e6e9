import numpy as np
import pytest

from lsss_dask.fitting.marginals import Marginals


def rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    X[:, 3], X[:, 4] = rng.choice(3, n_rows, p=[0.6, 0.3, 0.1]), rng.random(n_rows) < 0.2
    X[rng.random(n_rows) < 0.1, 2] = np.nan
    return X


@pytest.mark.parametrize("n_rows", [8, 60, 2000])
def test_rows_like_the_target_s_have_not_moved(n_rows):
    marginals = [Marginals.of(rows(n_rows, seed), [3]) for seed in range(30)]
    assert sum(any(each.moves(each.count(rows(3000, 99)))) for each in marginals) <= 3


def test_each_kind_of_move_is_named():
    marginals, X = Marginals.of(rows(500, 0), [3]), rows(3000, 1)
    X[:, 0] += 1
    X[:, 1] *= 3
    X[::2, 2], X[::2, 3], X[:, 4] = np.nan, 7, 0
    assert [move.how for move in marginals.moves(marginals.count(X))] == [
        "is higher",
        "is spread otherwise",
        "is missing more often",
        "has other categories",
        "is lower",
    ]


def test_a_constant_that_has_changed_has_moved():
    marginals = Marginals.of(np.zeros((50, 2)), [])
    [move] = marginals.moves(marginals.count(np.tile([0.0, 1.0], (100, 1))))
    assert move == (1, 1.0, "is higher")


def test_typical_rows_have_the_columns_means_and_no_row_s_values():
    X = rows(200, 0)
    typical = Marginals.of(X, [3]).typical_rows(200)
    np.testing.assert_allclose(np.nanmean(typical, axis=0), np.nanmean(X, axis=0), atol=1e-9)
    assert not np.isin(typical[:, 0], X[:, 0]).any()
