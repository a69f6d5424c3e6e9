import numpy as np
import pytest
import scipy.sparse as sp

from lsss_dask.data.dataset import in_memory
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import STRIPE_ROWS, Sampler
from lsss_dask.data.sources import SourceInput
from lsss_dask.seeding import row_keys

N_ROWS = 20_000
STRATA = np.random.default_rng(0).choice(3, N_ROWS, p=[0.99, 0.009, 0.001])
GROUPS = np.array(["b", "a"])[np.arange(N_ROWS) // 15_000]
SAMPLER = Sampler(seed=3, purpose="sample", share=500 / N_ROWS, floor=60, budget=6 * 40)


@pytest.mark.parametrize("piece", [137, 5000, N_ROWS])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_any_split_gives_the_lowest_keys_of_each_cell(piece, form):
    rows = Rows(form(np.arange(N_ROWS, dtype=float)[:, None])).assign(stratum=STRATA, group=GROUPS)
    halves = [None, None]
    for number, start in enumerate(range(0, N_ROWS, piece)):
        new = SAMPLER.take(SourceInput(0, "it", 0), rows[start : start + piece], range(3))
        halves[number % 2] = SAMPLER.merge([halves[number % 2], new])
    sample = SAMPLER.merge(halves)

    keys, numbers = row_keys(0, N_ROWS, 3, "sample"), sample.rows.extra["row"]
    expected = set(np.flatnonzero(keys / 2**64 < 500 / N_ROWS))
    for cell in range(6):
        members = (GROUPS == "b") * 3 + STRATA == cell
        expected.update(sorted(np.flatnonzero(members), key=keys.__getitem__)[:40])
    assert numbers.tolist() == sorted(expected, key=keys.__getitem__)
    np.testing.assert_array_equal(np.ravel(sample.rows.X.sum(axis=1)), numbers)
    np.testing.assert_array_equal(
        np.take(sample.sources, sample.rows.extra["source"]), GROUPS[numbers]
    )
    assert sample.stand_for.sum() == pytest.approx(N_ROWS)


def test_stripes_are_spread_over_the_input_however_it_is_split():
    n_rows = 40 * STRIPE_ROWS
    data = in_memory("it", np.broadcast_to(0.0, (n_rows, 1)))
    sampler = Sampler(seed=0, purpose="sample", stripes=4)

    def seen(step):
        ranges = ((start, min(start + step, n_rows)) for start in range(0, n_rows, step))
        spans = (span for each in ranges for span in sampler.spans(data, *each))
        return np.concatenate([np.arange(*span) for span in spans])

    np.testing.assert_array_equal(seen(50_001), seen(n_rows))
    assert np.bincount(seen(n_rows) // (n_rows // 4)).tolist() == [STRIPE_ROWS] * 4


def test_row_keys_are_uniform_and_differ_by_seed_and_purpose():
    draws = [row_keys(0, N_ROWS, *each) / 2**64 for each in [(0, "a"), (1, "a"), (0, "b")]]
    assert np.abs(np.corrcoef(draws) - np.eye(3)).max() < 0.03
    assert np.abs(np.sort(draws[0]) - np.linspace(0, 1, N_ROWS)).max() < 0.015
