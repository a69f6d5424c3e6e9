import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from lsss_dask.conformal import inversion
from lsss_dask.conformal.convolution import log_p_convolution


def histogram(rows):
    """From {level: count}, or from a list of levels."""
    counts = np.zeros(1001, np.int64)
    for level, count in Counter(rows).items():
        counts[level] = count
    return counts


def counted(target, source):
    """Equation 1 in whole numbers. `ways[k]` packs the k-row draws of each sum into one integer."""
    size, limit = int(target.sum()), int(target @ np.arange(len(target)))
    draws = math.comb(size + int(source.sum()), size)
    pooled = size + int(source.sum())
    bits = math.comb(pooled, min(size, pooled // 2)).bit_length() + 1
    keep = (1 << bits * (limit + 1)) - 1
    ways = [1] + [0] * size
    for level in np.flatnonzero(target + source).tolist():
        rows = int(target[level] + source[level])
        for k in range(size, 0, -1):
            for taken in range(1, min(k, rows) + 1):
                ways[k] += ways[k - taken] * math.comb(rows, taken) << bits * level * taken
            ways[k] &= keep
    return math.log(ways[size] % ((1 << bits) - 1)) - math.log(draws)  # the sum of the digits


def p(target, source):
    return math.exp(log_p_convolution(histogram(target), histogram(source)))


@pytest.mark.parametrize("products_per_point", [0, 10**9], ids=["transformed", "by counts"])
@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_counting_on_random_shapes(seed, products_per_point, monkeypatch):
    monkeypatch.setattr(inversion, "PRODUCTS_PER_POINT", products_per_point)
    rng = np.random.default_rng(seed)
    shapes = rng.dirichlet(np.full(rng.integers(2, 25), 10 ** rng.uniform(-1.5, 1)), 2)
    target = rng.multinomial(rng.integers(1, 20), shapes[0])
    source = rng.multinomial(int(10 ** rng.uniform(0, 12 if seed % 3 else 2)), shapes[seed % 2])
    assert log_p_convolution(target, source) == pytest.approx(counted(target, source), abs=1e-10)


@pytest.mark.parametrize(
    ("target", "source"),
    [
        pytest.param({7: 5}, {7: 10**12}, id="one level"),
        pytest.param({0: 12}, {0: 3, 5: 10**9}, id="smallest sum"),
        pytest.param({9: 12}, {0: 10**9, 9: 3}, id="largest sum"),
        pytest.param({0: 9, 1000: 1}, {0: 10**12, 1: 5, 617: 10**9, 1000: 10**10}, id="outliers"),
        pytest.param({30: 4, 90: 3}, {30: 500, 60: 700, 120: 900}, id="common divisor"),
        pytest.param({0: 4, 100: 3, 1: 1}, {0: 10**6, 100: 10**6, 200: 10**6}, id="near lattice"),
        pytest.param({999: 1}, {0: 1, 1000: 10**12}, id="just below a wall"),
        pytest.param({0: 3, 900: 1}, {0: 10**3, 2: 40, 999: 10**11, 1000: 10**12}, id="in a gap"),
        pytest.param({1: 20, 3: 15, 8: 5}, {2: 1, 9: 2}, id="small source"),
    ],
)
def test_agrees_with_counting_on_degenerate_shapes(target, source):
    target, source = histogram(target), histogram(source)
    assert log_p_convolution(target, source) == pytest.approx(counted(target, source), abs=1e-10)


@pytest.mark.parametrize("n_source", [10**3, 10**6, 10**12])
@pytest.mark.parametrize("high", [290_000, 299_500, 301_000])
def test_a_million_target_rows_on_two_levels_are_hypergeometric(high, n_source):
    """The oracle multiplies up the ratios of neighbouring terms, then normalises."""
    size, ones = 10**6, high + 3 * n_source // 10
    zeros = size + n_source - ones
    k = np.arange(max(0, size - zeros, 280_000), min(ones, 320_000)).astype(np.longdouble)
    ratios = np.log((ones - k) * (size - k) / ((k + 1) * (zeros - size + k + 1)))
    terms = np.exp(np.r_[0, np.cumsum(ratios)] - np.cumsum(ratios).max())
    expected = float(np.log(terms[: high - int(k[0]) + 1].sum() / terms.sum()))
    target, source = np.array([size - high, high]), np.array([7, 3]) * n_source // 10
    assert log_p_convolution(target, source) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("size", [300, 20_000])
def test_a_huge_binomial_source_gives_a_binomial_sum(size):
    shape = stats.binom.pmf(np.arange(11), 10, 0.5)
    target = np.random.default_rng(0).multinomial(size, stats.binom.pmf(np.arange(11), 10, 0.49))
    expected = stats.binom.logcdf(target @ np.arange(11), 10 * size, 0.5)
    source = np.rint(shape * 2**50).astype(np.int64)
    assert log_p_convolution(target, source) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("size", "n_source"), [(40, 60), (64, 760), (200, 10**4), (10**5, 10**5)])
def test_the_two_tails_add_up_on_a_full_grid(size, n_source):
    """Sums up to the target's, and sums from one more, are all the sums."""
    rng = np.random.default_rng(size)
    target, source = (rng.multinomial(n, np.full(1001, 1 / 1001)) for n in (size, n_source))
    swap = histogram({500: -1, 501: 1})
    target[500] += 1
    source[501] += 1
    lower = log_p_convolution(target, source)
    upper = log_p_convolution((target + swap)[::-1], (source - swap)[::-1])
    assert math.exp(lower) + math.exp(upper) == pytest.approx(1, abs=1e-10)


def test_a_large_target_whose_sum_falls_in_a_gap():
    """One row lies between two heavy levels, so draws can be counted by the rows on top."""
    target, source = histogram({0: 500, 999: 1, 1000: 500}), histogram({0: 500, 1000: 10**12})
    draws = sum(math.comb(10**12 + 500, k) * math.comb(1001, 1001 - k) for k in range(501))
    expected = math.log(draws) - math.log(math.comb(10**12 + 1501, 1001))
    assert log_p_convolution(target, source) == pytest.approx(expected, abs=1e-10)


def test_batches_of_frequencies_change_nothing(monkeypatch):
    target, source = [3, 80, 200, 450], {0: 9, 17: 400, 333: 70, 1000: 5}
    whole = p(target, source)
    monkeypatch.setattr(inversion, "PRODUCTS_PER_POINT", 0)
    monkeypatch.setattr(inversion, "POINTS_PER_BATCH", 1000)
    assert p(target, source) == pytest.approx(whole, abs=1e-13)


@pytest.mark.parametrize("pooled", [[0, 1, 2, 4, 8, 16, 32, 64], [0, 0, 0, 1, 1, 3, 3, 9]])
def test_theorem_3_the_p_value_is_valid_under_exchangeability(pooled):
    splits = itertools.combinations(range(len(pooled)), 3)
    values = np.array([p(np.take(pooled, rows), np.delete(pooled, rows)) for rows in splits])
    for level in values:
        assert np.mean(values <= level + 1e-12) <= level + 1e-12


@pytest.mark.parametrize("seed", range(8))
def test_theorem_5_no_superset_of_the_largest_subset_does_better(seed):
    rng = np.random.default_rng(seed)
    target, source = rng.integers(0, 7, 4), np.sort(rng.integers(0, 12, 7)).tolist()
    size = np.searchsorted(source, target.max()) + 1
    largest, rest = source[:size], source[size:]
    best = p(target, largest)
    for extra in itertools.product([False, True], repeat=len(rest)):
        assert p(target, [*largest, *itertools.compress(rest, extra)]) <= best + 1e-12
