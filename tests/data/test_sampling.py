import numpy as np
import pytest
import scipy.sparse as sp

from lsss_dask.data.sampling import Sampler
from lsss_dask.seeding import row_keys

N_ROWS = 20_000
STRATA = np.random.default_rng(0).choice(3, N_ROWS, p=[0.99, 0.009, 0.001])
SAMPLER = Sampler(N_ROWS, size=500, floor=40, seed=3)


@pytest.mark.parametrize("piece", [137, 5000, N_ROWS])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_any_split_gives_the_lowest_keys_of_each_stratum(piece, form):
    X = form(np.arange(N_ROWS, dtype=float)[:, None])
    halves = [None, None]
    for number, start in enumerate(range(0, N_ROWS, piece)):
        rows = slice(start, start + piece)
        halves[number % 2] = SAMPLER.extend(halves[number % 2], X[rows], STRATA[rows], start)
    sample = SAMPLER.merge([half for half in halves if half])

    keys = row_keys(0, N_ROWS, 3, "sample")
    expected = set(np.flatnonzero(keys / 2**64 < 500 / N_ROWS))
    for stratum in range(3):
        expected.update(sorted(np.flatnonzero(stratum == STRATA), key=keys.__getitem__)[:40])
    assert sample.rows.tolist() == sorted(expected, key=keys.__getitem__)
    np.testing.assert_array_equal(np.ravel(sample.X.sum(axis=1)), sample.rows)


def test_row_keys_are_uniform_and_differ_by_seed_and_purpose():
    draws = [row_keys(0, N_ROWS, *each) / 2**64 for each in [(0, "a"), (1, "a"), (0, "b")]]
    assert np.abs(np.corrcoef(draws) - np.eye(3)).max() < 0.03
    assert np.abs(np.sort(draws[0]) - np.linspace(0, 1, N_ROWS)).max() < 0.015
