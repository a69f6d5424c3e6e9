"""Choosing the grid that scores are rounded to before they are counted."""

import math
from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Floats, Ints

USUAL_STEPS = 1000
SINGLE_PRECISION = 2.4e-7
DOUBLE_PRECISION = 1e-13


def steps_for(target_scores: Floats) -> int:
    """About 1000 steps across [0, 1], placed so as to contain the scores' own grid, if any."""
    counts = np.r_[USUAL_STEPS : USUAL_STEPS // 2 : -1, USUAL_STEPS + 1 : 2 * USUAL_STEPS + 1]
    step = _first_fitting(1 / counts, target_scores.astype(np.float64), SINGLE_PRECISION)
    return USUAL_STEPS if step is None else round(1 / step)


@dataclass(frozen=True)
class Grid:
    """The points `origin + step * i` for `i` from `first` to `last`."""

    origin: float
    step: float
    first: int
    last: int

    def histogram(self, scores: Floats, counts: Ints | None = None) -> Ints:
        """Rows at each point. Scores beyond the ends count as the ends."""
        with np.errstate(over="ignore"):
            points = np.clip(np.rint((scores - self.origin) / self.step), self.first, self.last)
        histogram = np.zeros(self.last - self.first + 1, np.int64)
        np.add.at(histogram, points.astype(np.intp) - self.first, 1 if counts is None else counts)
        return histogram


def centre_of(sorted_target_scores: Floats) -> float:
    finite = sorted_target_scores[np.isfinite(sorted_target_scores)]
    return float(finite[len(finite) // 2]) if len(finite) else 0.0


def coarsened(scores: Floats, centre: float) -> Floats:
    """The distance from `centre` to about 1%: few distinct values, whatever the scale."""
    fraction, exponent = np.frexp(scores - centre)
    distances: Floats = np.ldexp(np.rint(fraction * 64) / 64, exponent)
    return distances


def fit_grid(target: Floats, distances: Floats, counts: Ints, centre: float, exact: bool) -> Grid:
    """A grid for any real scores: their own if they have one, or else a fine one.

    `distances` are the distinct pooled scores less `centre`, in order, and `target` the target's
    among them. If they are not `exact` they show only the distribution's shape.
    """
    drawn = min(len(target), int(counts.sum()) - len(target))
    core = _core(target, distances, counts, drawn)
    finite = distances[np.isfinite(distances)]
    for bounds in ((finite.min(initial=0), finite.max(initial=0)), core):
        floor, ceiling = _decisive(target, distances, counts, *bounds)
        clipped = np.clip(distances, floor, ceiling)
        spread, width = _moments(clipped, counts)[1], clipped[-1] - clipped[0]
        # The cost of the convolution grows with the spread of a draw's sum, counted in steps.
        finest = max(spread * math.sqrt(drawn) / 5e5, width / (30_000 + 300 * math.sqrt(drawn)))
        inside = distances[clipped == distances]
        step = _own_step(inside, max(finest, spread / 5000), core, centre) if exact else None
        if step:
            break
    origin = centre
    if step is None:
        step = _round_up(max(finest, spread / 1000))
        origin -= math.remainder(centre, step)
    return Grid(origin, step, math.floor(clipped[0] / step) - 1, math.ceil(clipped[-1] / step) + 1)


def _core(target: Floats, distances: Floats, counts: Ints, drawn: int) -> tuple[float, float]:
    """The range of scores that have to be told apart for their sums to be compared.

    It holds the target, and the lower scores that an ordinary draw contains. The extreme value on
    each side can be left out, since nothing lies beyond it to be confused with.
    """
    inner = distances[1:-1]
    if len(inner) == 0:
        return 0.0, 0.0
    likely = np.searchsorted(np.cumsum(counts) * (drawn / counts.sum()), 0.5, "right")
    low, high = np.clip([min(target[0], distances[likely]), target[-1]], inner[0], inner[-1])
    return min(float(low), 0.0), max(float(high), 0.0)


def _decisive(
    target: Floats, distances: Floats, counts: Ints, low: float, high: float
) -> tuple[float, float]:
    """Scores so far outside `low` to `high` that one of them settles a comparison of sums.

    Moving farther scores in to these limits leaves the p-value as it is.
    """
    if low == high:
        others = np.abs(distances[np.isfinite(distances) & (distances != 0)])
        high += float(others.min()) if len(others) else 1.0

    def margin(top: float) -> float:
        mean, spread = _moments(np.clip(distances, low, top), counts)
        observed = abs(float(np.sum(np.clip(target, low, top) - mean)))
        by_chance = 8 * (math.sqrt(len(target)) * spread + top - low)
        return min(observed + by_chance, (len(target) + 1) * (top - low))

    ceiling = high + margin(high)
    return low - margin(max(high, min(ceiling, distances[-1]))), ceiling


def _own_step(
    distances: Floats, finest: float, core: tuple[float, float], centre: float
) -> float | None:
    """The largest step, no finer than `finest`, of which all the distances are multiples."""
    farthest = np.abs(distances).max(initial=0)
    if farthest == 0:
        return None
    steps = farthest / np.arange(1, farthest / finest + 1)
    scale = core[1] - core[0] + np.abs(distances)
    for precision in (DOUBLE_PRECISION, SINGLE_PRECISION):
        tolerance = precision * (scale + np.minimum(abs(centre), 10 * scale)) + 4 * math.ulp(centre)
        if step := _first_fitting(steps, distances, tolerance):
            return float(f"{step:.12g}")
    return None


def _first_fitting(steps: Floats, values: Floats, tolerance: Floats | float) -> float | None:
    """The first step of which every value is a multiple."""

    def misses(value: Floats, step: Floats) -> Floats:
        distance: Floats = np.abs(value - np.rint(value / step) * step)
        return distance

    allowed = np.broadcast_to(tolerance, values.shape)
    while len(steps):
        excess = misses(values, steps[0]) - allowed
        worst = excess.argmax()
        if excess[worst] <= 0:
            return float(steps[0])
        steps = steps[misses(values[worst], steps) <= allowed[worst]]
    return None


def _moments(values: Floats, counts: Ints) -> tuple[float, float]:
    """The mean and standard deviation, with no overflow or underflow at any scale."""
    scale = float(np.abs(values).max()) or 1.0
    mean = np.average(values / scale, weights=counts)
    variance = np.average((values / scale - mean) ** 2, weights=counts)
    return float(mean) * scale, math.sqrt(variance) * scale


def _round_up(step: float) -> float:
    """The next of ..., 0.5, 1, 2, 5, 10, ..."""
    power = math.floor(math.log10(step or 1))
    return min(nice for digit in (1, 2, 5, 10) if (nice := float(f"{digit}e{power}")) >= step)
