"""The tail of tilted coins, by inverting their characteristic function on the unit circle.

The count `K` and the total `T` are wrapped on to a torus just large enough to hold all but a
negligible part of their distribution. Most of its frequencies are provably negligible too, and
are never evaluated.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len

from lsss_dask.arrays import Complexes, Floats, Ints
from lsss_dask.conformal import small_draws
from lsss_dask.conformal.tilting import Coins

POINTS_PER_BATCH = 1 << 19
LARGEST_SERIES_ODDS = 0.3
PRODUCTS_PER_POINT = 80  # measured: so many of `small_draws` cost as much as one point here


@dataclass(frozen=True)
class _Points:
    """Pairs of a frequency of `K` and a frequency of `T`."""

    phase: Complexes  # exp(i * frequency of K), for each point
    column: Ints  # index into `frequencies`, for each point
    frequencies: Ints  # of T, in turns per `period`
    period: int


def tail_by_inversion(coins: Coins, room: tuple[int, int], negligible: float) -> float:
    """The tail, give or take about `negligible`.

    `room` says how far below and above `coins.total` the sum of a draw can lie.
    """
    cutoff = -math.log(negligible)
    fewest, most = _likely_range(coins, coins.sign, cutoff)
    count_period = max(most - coins.count, coins.count - fewest) + 1
    low, high = _likely_range(coins, coins.sign * coins.offset, cutoff)
    low, high = max(low, coins.total - room[0]), min(high, coins.total + room[1])
    period: int = next_fast_len(high - low + 1, real=True)

    frequencies, first, lengths = _arcs_that_matter(coins, count_period, period, cutoff)
    weights = _tail_weights(coins, low, min(high, coins.total), frequencies, period)
    work = small_draws.products_per_frequency(coins) * len(frequencies)
    is_small = small_draws.n_drawn(coins) <= small_draws.MOST_DRAWN
    if is_small and work < PRODUCTS_PER_POINT * lengths.sum():
        terms = small_draws.at_count(coins, frequencies, _turn(np.arange(period), period))
        return float((terms * weights).real.sum()) / period
    batch = np.cumsum(lengths) // POINTS_PER_BATCH
    circle = _turn(np.arange(count_period), count_period)
    tail = 0.0
    for arcs in np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1):
        column = np.repeat(np.arange(len(arcs)), lengths[arcs])
        starts = np.cumsum(lengths[arcs]) - lengths[arcs]
        row = np.arange(len(column)) + (first[arcs] - starts)[column]
        points = _Points(circle[row % count_period], column, frequencies[arcs], period)
        terms = _characteristic(coins, points) * circle[-row * coins.count % count_period]
        tail += float((terms * weights[arcs][column]).real.sum())
    return tail / (count_period * period)


def _likely_range(coins: Coins, values: Ints, cutoff: float) -> tuple[int, int]:
    """Chernoff bounds that `sum(values * B)` passes with a chance below `exp(-cutoff)`."""
    spread = math.sqrt(coins.variance @ values**2)
    rates = math.sqrt(2 * cutoff) / (1 + spread) * 2.0 ** np.arange(-14, 3)

    def upper_bound(values: Ints) -> int:
        with np.errstate(over="ignore", invalid="ignore"):
            cumulants = np.log1p(coins.chance * np.expm1(np.outer(rates, values))) @ coins.rows
        return math.ceil(float(np.nanmin((cumulants + cutoff) / rates)))

    return -upper_bound(-values), upper_bound(values)


def _arcs_that_matter(
    coins: Coins, count_period: int, period: int, cutoff: float
) -> tuple[Ints, Ints, Ints]:
    """Frequencies of `T` and, for each, the first and the number of frequencies of `K`.

    At angles (a, b) the characteristic function is at most
    `exp(-sum(variance * (1 - cos(a + b * offset))))`, which one FFT gives for every b.
    """
    needed = coins.variance.sum() - cutoff
    spectrum = np.fft.rfft(np.bincount(coins.offset % period, coins.variance, period))
    frequencies = np.flatnonzero(np.abs(spectrum) > needed)
    spectrum = spectrum[frequencies]
    per_radian = count_period / (2 * np.pi)
    half_width = np.arccos(np.maximum(needed / (np.abs(spectrum) + 1e-300), -1)) * per_radian
    first = np.floor(np.angle(spectrum) * per_radian - half_width).astype(np.int64)
    return frequencies, first, np.minimum(2 * half_width + 2, count_period).astype(np.int64)


def _tail_weights(coins: Coins, low: int, top: int, frequencies: Ints, period: int) -> Complexes:
    """The Fourier transform of `exp(slope * (total - T))` on `low <= T <= top`: a geometric sum."""
    length = top - low + 1
    numerator = np.expm1(coins.slope * length + 1j * _angle(frequencies * length, period))
    denominator = np.expm1(coins.slope + 1j * _angle(frequencies, period))
    sums = np.divide(
        numerator, denominator, out=np.full_like(numerator, length), where=denominator != 0
    )
    with_mirror_image = np.where(2 * frequencies % period == 0, 1, 2)
    shift = _turn(-frequencies * (top % period), period)
    weights: Complexes = sums * with_mirror_image * shift
    return weights * math.exp(coins.slope * (coins.total - top))


def _characteristic(coins: Coins, points: _Points) -> Complexes:
    """The product over levels of `(1 - chance + chance * exp(i * angle)) ** rows`."""
    odds = coins.chance / (1 - coins.chance)
    by_series = odds <= LARGEST_SERIES_ODDS
    log = np.full_like(points.phase, coins.rows[by_series] @ np.log1p(-coins.chance[by_series]))
    for sign in (1, -1):
        chosen = by_series & (coins.sign == sign)
        if chosen.any():
            part = _log_product(coins.rows[chosen], odds[chosen], coins.offset[chosen], points)
            log += part if sign == 1 else part.conj()
    product: Complexes = np.exp(log)
    for level in np.flatnonzero(~by_series):
        turn = _turn(points.frequencies * coins.offset[level], points.period)
        factor = (coins.chance[level] * turn)[points.column] * points.phase
        factor += 1 - coins.chance[level]
        if coins.rows[level] > 1:
            factor **= coins.rows[level]
        product *= factor if coins.sign[level] == 1 else factor.conj()
    return product


def _log_product(rows: Ints, odds: Floats, offset: Ints, points: _Points) -> Complexes:
    """`sum(rows * log(1 + odds * exp(i * angle)))`, by the logarithm's power series.

    Each power needs one Fourier transform over the levels, however many points there are.
    """
    log = np.zeros_like(points.phase)
    power = np.ones_like(points.phase)
    terms, order = rows * odds, 1
    while (live := np.abs(terms) > 1e-19).any():
        terms, odds, offset = terms[live], odds[live], offset[live]
        power *= points.phase
        log += power * _transform(terms / order, order * offset, points)[points.column]
        terms, order = -terms * odds, order + 1
    return log


def _transform(weights: Floats, positions: Ints, points: _Points) -> Complexes:
    """`sum(weights * exp(i * frequency * positions))` at each frequency, the cheaper way."""
    frequencies, period = points.frequencies, points.period
    if 2 * len(frequencies) * len(positions) < period:
        return _turn(np.outer(frequencies, positions), period) @ weights
    return np.fft.rfft(np.bincount(-positions % period, weights, period))[frequencies]


def _angle(steps: Ints, period: int) -> Floats:
    """Return the steps as angles, reduced to [-pi, pi] in integers, where that is exact."""
    return ((steps + period // 2) % period - period // 2) * (2 * np.pi / period)


def _turn(steps: Ints, period: int) -> Complexes:
    turns: Complexes = np.exp(1j * _angle(steps, period))
    return turns
