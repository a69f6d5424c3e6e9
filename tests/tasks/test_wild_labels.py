import numpy as np
import pytest

from lsss_dask.data.rows import Rows
from lsss_dask.tasks.likelihood import Classes, Numbers
from lsss_dask.tasks.wild_labels import limits_set_by, of_wild_sites, wild_labels

KINDS = {
    "temperatures": lambda rng, n: rng.normal(10, 3, n),
    "changes": lambda rng, n: rng.standard_t(3, n),
    "prices": lambda rng, n: rng.lognormal(12, 1, n),
    "counts": lambda rng, n: rng.poisson(3, n).astype(float),
    "claims": lambda rng, n: (rng.random(n) < 0.3) * (rng.pareto(1.2, n) + 1),
    "fees": lambda rng, n: (rng.random(n) < 0.95) * rng.normal(1000, 10, n),
}


def found(y):
    return np.flatnonzero(wild_labels(Rows(np.empty((len(y), 0)), y), Numbers())).tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [15, 200, 3000])
def test_real_tails_are_kept(kind, n):
    assert not any(found(KINDS[kind](np.random.default_rng(seed), n)) for seed in range(30))


@pytest.mark.parametrize("kind", ["temperatures", "prices", "counts", "claims", "fees"])
@pytest.mark.parametrize("n", [40, 2000])
def test_a_row_of_totals_is_found(kind, n):
    y = KINDS[kind](np.random.default_rng(0), n)
    assert found(np.r_[y, y.sum().round(2)]) == [n]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("every", [5, 500])
def test_a_code_for_unknown_is_found_however_common(kind, every):
    y = KINDS[kind](np.random.default_rng(0), 500)
    y[::every] = -999
    assert found(y) == list(range(0, 500, every))


def test_a_slipped_key_is_found_and_a_price_of_999_is_not():
    y = np.random.default_rng(0).normal(700, 60, 300).round()
    y[[3, 7]] = 70_000, 999
    assert found(y) == [3]


def test_no_class_is_wild():
    assert not wild_labels(
        Rows(np.empty((99, 0)), np.r_[np.arange(98) % 9, 999]), Classes(10)
    ).any()


@pytest.mark.parametrize("kind", ["temperatures", "prices"])
def test_subtotals_are_found_with_or_without_their_total(kind):
    y = KINDS[kind](np.random.default_rng(0), 600)
    subtotals = y.reshape(6, -1).sum(axis=1)
    assert found(np.r_[y, subtotals]) == list(range(600, 606))
    assert found(np.r_[y, subtotals, y.sum()]) == list(range(600, 607))


def test_a_code_is_found_among_very_few_labels():
    assert found(np.array([3.1, -999])) == [1]
    assert found(np.array([1.0, 2, 9999, 0])) == [2]
    assert not found(np.array([12.0, 99, 40]))


def test_prices_that_end_in_nine_are_no_codes():
    assert not found(np.repeat([9.0, 19, 29, 49, 99, 999], [60, 60, 40, 20, 16, 4]))


@pytest.mark.parametrize("n_wild", [1, 4, 5])
def test_several_slipped_keys_are_found(n_wild):
    y = np.random.default_rng(0).laplace(50, 1.5, 200)
    y[:n_wild] *= 10
    assert found(y) == list(range(n_wild))


def test_minus_one_is_a_code_only_where_it_lies_far_from_the_rest():
    rng = np.random.default_rng(0)
    assert found(np.r_[-1, -1, rng.normal(50, 3, 100)]) == [0, 1]
    assert not found(np.r_[-1, -1, rng.poisson(2, 100)])


def test_a_site_in_another_unit_is_wild_and_a_large_one_among_many_sizes_is_not():
    rng, sites = np.random.default_rng(0), np.arange(3000) % 60
    y = rng.lognormal(3, 0.3, 3000)
    np.testing.assert_array_equal(of_wild_sites(y * np.where(sites < 2, 100, 1), sites), sites < 2)
    assert not of_wild_sites(y * rng.lognormal(0, 1.5, 60)[sites], sites).any()


def test_a_site_in_another_unit_is_wild_even_if_labels_lie_around_zero():
    rng, sites = np.random.default_rng(0), np.arange(1000) % 5
    y = rng.normal(size=1000)
    y -= np.array([np.median(y[sites == site]) for site in range(5)])[sites]
    np.testing.assert_array_equal(of_wild_sites(y * np.where(sites, 1, 1000), sites), sites == 0)
    assert not of_wild_sites(y * np.where(sites, 1, 10), sites).any()


def test_a_target_sets_limits_if_it_would_have_had_several_of_the_far_labels():
    rng, sites = np.random.default_rng(0), np.arange(1000) % 2
    target, y = Rows(np.empty((80, 0)), rng.normal(50, 5, 80)), rng.normal(50, 5, 1000)
    tenth = np.where(np.arange(1000) < 100, 12 * y, y)
    low, high = limits_set_by(target, tenth, sites)
    np.testing.assert_array_equal((tenth < low) | (tenth > high), np.arange(1000) < 100)
    assert not limits_set_by(target[:35], tenth, sites)
    assert not limits_set_by(target.assign(subject=np.arange(80) % 35), tenth, sites)
    assert not limits_set_by(target, np.where(sites, 12 * y, y), sites)


@pytest.mark.parametrize("n_rows", [30, 100, 1000])
def test_a_target_hardly_ever_sets_limits_to_its_own_heavy_tail(n_rows):
    rng, sites = np.random.default_rng(0), np.zeros(5000, int)
    draws = (rng.pareto(0.7, n_rows + 5000) for _ in range(200))
    found = [limits_set_by(Rows(y[5000:, None], y[5000:]), y[:5000], sites) for y in draws]
    assert sum(map(bool, found)) <= 1
