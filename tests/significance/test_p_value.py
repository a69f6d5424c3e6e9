import itertools
import math

import dask.array as da
import numpy as np
import pytest
import zarr
from scipy import stats

from lsss_dask import InputError, p_value

METHODS = ["convolution", "ranksum"]


def enumerated(target, source):
    """Equation 1 as it is written, on Python's integers."""
    sums = [sum(rows) for rows in itertools.combinations([*target, *source], len(source))]
    return sum(total >= sum(source) for total in sums) / len(sums)


def sampled(target, source, draws=4000):
    rng, pooled = np.random.default_rng(0), np.r_[target, source]
    sums = [rng.choice(pooled, len(target), replace=False).sum() for _ in range(draws)]
    return np.mean(np.array(sums) <= target.sum())


@pytest.mark.parametrize(
    ("step", "offset", "dtype"),
    [
        (1, 0, int),
        (1, 10**12, int),
        (0.1, -0.35, float),
        (1 / 30, 0, np.float32),
        (1e-200, 0, float),
        (math.pi * 1e9, 1, float),
    ],
)
@pytest.mark.parametrize("levels", [2, 9, 3000])
def test_exact_on_the_scores_own_grid(step, offset, dtype, levels):
    rng = np.random.default_rng(levels)
    for _ in range(6):
        target, source = (rng.integers(0, levels, rng.integers(1, 7)) for _ in range(2))
        result = p_value(*((rows * step + offset).astype(dtype) for rows in (target, source)))
        assert result.p_value == pytest.approx(enumerated(target.tolist(), source.tolist()))


@pytest.mark.parametrize("far", [10**4, 10**15, math.inf, -(10**15), -math.inf])
@pytest.mark.parametrize(("in_target", "in_source"), [(0, 1), (1, 0), (1, 2), (0, 3)])
def test_a_far_score_costs_no_exactness(far, in_target, in_source):
    target, source = [0, 1, 1, 3, 4], [1, 2, 4, 5, 5, 7]
    finite = int(np.clip(far, -1e15, 1e15))
    expected = enumerated(target + [finite] * in_target, source + [finite] * in_source)
    result = p_value(target + [far] * in_target, source + [far] * in_source)
    assert result.p_value == pytest.approx(expected)


@pytest.mark.parametrize("n_source", [300, 80_000])
@pytest.mark.parametrize(
    "distort",
    [
        pytest.param(lambda x: x, id="normal"),
        pytest.param(lambda x: x * 1e-12 + 1e-3, id="tiny"),
        pytest.param(lambda x: np.exp(4 * x), id="heavy tail"),
        pytest.param(lambda x: np.r_[x[:-1], 1e12], id="high outlier"),
        pytest.param(lambda x: np.r_[x[:-1], -1e12], id="low outlier"),
        pytest.param(lambda x: np.r_[1e9, x[1:]], id="target outlier"),
    ],
)
def test_continuous_scores_agree_with_sampling(distort, n_source):
    pooled = np.random.default_rng(1).normal(size=60 + n_source)
    pooled[60:] += 0.05
    target, source = np.split(distort(pooled), [60])
    assert p_value(target, source).p_value == pytest.approx(sampled(target, source), abs=0.025)


def test_the_reported_step_is_the_one_used():
    rng = np.random.default_rng(0)
    target, source = rng.random(80), rng.random(500) + 0.1
    result = p_value(target, source)
    rounded = p_value(np.rint(target / result.step), np.rint(source / result.step))
    assert result.step <= 1e-3
    assert result.log_p_value == pytest.approx(rounded.log_p_value, abs=1e-9)
    assert p_value([0.1, 0.25], [0.3, 0.9]).step == 0.05


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("decimals", [2, 15])
def test_any_container_or_chunking_gives_the_same_result(method, decimals):
    rng = np.random.default_rng(0)
    target, source = rng.random(90).round(decimals), rng.random(70_000).round(decimals)
    padded = da.from_array(np.r_[np.full(9000, -1), source], chunks=4000)
    expected = p_value(target, source, method)
    for same in (source.tolist(), zarr.array(source), padded[9000:], padded[padded >= 0]):
        assert p_value(da.from_array(target), same, method) == expected


def test_ranksum_and_the_effect_size_are_scipys():
    target, source = [0.1, 0.4, 0.4, math.inf], [0.4, 0.5, 2, math.inf, math.inf]
    expected = stats.mannwhitneyu(source, target, alternative="greater", method="asymptotic")
    result = p_value(target, source, "ranksum")
    assert (result.method, result.step) == ("ranksum", None)
    assert result.p_value == pytest.approx(expected.pvalue)
    assert result.effect_size == p_value(target, source).effect_size == expected.statistic / 20


def test_the_log_survives_underflow():
    result = p_value(np.zeros(500), np.ones(10_000))
    assert result.p_value == 0
    assert result.log_p_value == pytest.approx(-math.log(math.comb(10_500, 500)))


@pytest.mark.parametrize("score", [0.5, math.inf])
def test_equal_scores_are_no_evidence(score):
    assert p_value([score] * 3, [score] * 4).p_value == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([], "empty"),
        (da.zeros(0), "empty"),
        ([0.1, math.nan], "NaN"),
        (da.from_array(np.array([0.1, 0.2, math.nan]), chunks=1), "NaN"),
        (np.ma.masked_equal([1, 2], 2), "masked"),
        (np.zeros((3, 2)), "one score per row"),
        ([[1], [2, 3]], "one score per row"),
        (0.5, "one score per row"),
        (["high"], "real numbers"),
    ],
)
def test_bad_scores_are_refused(bad, cause, method):
    with pytest.raises(InputError, match=f"source_scores.*{cause}"):
        p_value([0.1], bad, method)
    with pytest.raises(InputError, match=f"target_scores.*{cause}"):
        p_value(bad, [0.1], method)


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="convolution, ranksum"):
        p_value([0.1], [0.2], "exact")
