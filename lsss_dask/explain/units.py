"""Whether one sample of numbers is another in different units."""

from functools import cache
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.explain.bins import runs
from lsss_dask.explain.terms import rounded_within

_LEVELS = np.linspace(0.05, 0.95, 37)
_NAMED = {
    1.609344: ("miles", "kilometres"),
    2.20462: ("kilograms", "pounds"),
    2.54: ("inches", "centimetres"),
    3.28084: ("metres", "feet"),
    3.6: ("metres a second", "kilometres an hour"),
    3.78541: ("gallons", "litres"),
    7: ("weeks", "days"),
    10.7639: ("square metres", "square feet"),
    12: ("years", "months"),
    24: ("days", "hours"),
    25.4: ("inches", "millimetres"),
    28.3495: ("ounces", "grams"),
    60: ("minutes", "seconds"),
    365: ("years", "days"),
    3600: ("hours", "seconds"),
    60_000: ("minutes", "milliseconds"),
    86_400: ("days", "seconds"),
}
_ROUND = (2, *(10**power for power in range(1, 10)))
_SCALES = {(1.8, 32.0): ("Celsius", "Fahrenheit"), (1.0, 273.15): ("Celsius", "kelvins")}


class Conversion(NamedTuple):
    """source = factor * reference + offset"""

    factor: float
    offset: float = 0.0
    familiar: bool = False
    units: tuple[str, str] | None = None  # the reference's and the source's, as an example


def conversion(a: Floats, b: Floats, alone: bool) -> Conversion | None:
    """What turns the sorted values `a` into `b`, if that is a likelier story than a real shift.

    A real shift seldom moves one column `alone`.
    """
    if min(len(a), len(b)) < 10 or a[0] == a[-1] or b[0] == b[-1]:
        return None
    if min(np.mean(a == 0), np.mean(b == 0)) > 0.2:  # zero is zero in any unit
        a, b = a[a != 0], b[b != 0]
    if min(len(a), len(b)) < 5:
        return None
    gap, noise = largest_gap(a, b), np.sqrt(1 / len(a) + 1 / len(b))
    if gap < max(0.12 if alone else 0.7, 1.8 * noise):
        return None
    q_a, q_b = _quantiles(a), _quantiles(b)

    spread_a, spread_b = _spread(q_a), _spread(q_b)
    least_spread = 1e-3 * (q_a[-1] - q_a[0]) + 1e-6 * np.abs(q_a).max() + 1e-300

    @cache
    def misfit(guess: Conversion) -> float:
        back = (q_b[:: 1 if guess.factor > 0 else -1] - guess.offset) / guess.factor
        spread = min(spread_a, spread_b / abs(guess.factor)) + least_spread
        return float(np.abs(back - q_a).sum() / (len(q_a) * spread))

    guesses = _guesses(q_a, q_b, noise, alone)
    if not guesses:
        return None
    limit = min(0.06 + 3 * noise, misfit(Conversion(1)) / 2.5)
    for guess in sorted(guesses, key=lambda guess: misfit(guess) + noise * _oddness(guess))[:2]:
        fits = misfit(guess) < limit and (gap > 0.7 or _steps_agree(a, b, guess.factor))
        if fits and _likelier_than_a_shift(a, b, guess, gap, alone):
            return guess
    # Sites also differ for real, so a conversion that moves values far need not explain it all.
    far = [g for g in guesses if (g.familiar if g.offset else is_great(g.factor))]
    best = min(far, key=misfit, default=None)
    return best if best and gap > 0.7 and misfit(best) < min(1, misfit(Conversion(1)) / 6) else None


def _guesses(q_a: Floats, q_b: Floats, noise: float, alone: bool) -> list[Conversion]:
    """A factor, an offset, both, and the scales of temperature."""
    guesses = []
    size_a, size_b = np.abs(q_a).mean(), np.abs(q_b).mean()
    if size_a and size_b:
        sign = -1 if q_a.mean() * q_b.mean() < 0 and abs(q_a.mean()) > size_a / 2 else 1
        doubt = 0.005 + 3 * noise * q_a.std() / size_a
        factor = sign * size_b / size_a
        # With much doubt any small factor is near a common one, and sites do differ by such.
        telling = alone or doubt < 0.08 or is_great(factor)
        scale = _familiar(factor, doubt if telling else 0)
        if not 0.85 < scale.factor < 1.15:  # an offset tells the same story more plainly
            guesses.append(scale)
    if spread := _spread(q_a):
        for factor in {1.0, rounded_within(_spread(q_b) / spread, noise * _spread(q_b) / spread)}:
            offset = q_b.mean() - factor * q_a.mean()
            guesses.append(
                Conversion(factor, rounded_within(offset, 2.5 * noise * factor * spread))
            )
        for (factor, offset), units in _SCALES.items():
            guesses.append(Conversion(factor, offset, True, units))
            guesses.append(Conversion(1 / factor, -offset / factor, True, (units[1], units[0])))
    return [guess for guess in guesses if guess.factor and guess[:2] != (1, 0)]


def _familiar(factor: float, doubt: float) -> Conversion:
    """The round or common factor within `doubt` of this one, as a share; or else this one."""
    size = max(abs(factor), 1 / abs(factor))
    misses = {known: abs(np.log(size / known)) / 2 for known in (1, *_ROUND)}
    misses |= {known: abs(np.log(size / known)) + doubt / 6 for known in _NAMED}
    known = min(misses, key=misses.__getitem__)
    if abs(np.log(size / known)) > doubt:
        return Conversion(np.sign(factor) * size ** np.sign(abs(factor) - 1))
    units = _NAMED.get(known)
    if abs(factor) < 1:
        return Conversion(np.sign(factor) / known, 0.0, True, units and (units[1], units[0]))
    return Conversion(np.sign(factor) * known, 0.0, True, units)


def _oddness(guess: Conversion) -> float:
    """A guess with more freedom must fit better to win."""
    return 0 if guess.familiar else 2 + 3 * (guess.factor != 1 and guess.offset != 0)


def _likelier_than_a_shift(
    a: Floats, b: Floats, guess: Conversion, gap: float, alone: bool
) -> bool:
    if guess.familiar:
        return gap > 0.8 or (alone and _covers(a, b, guess, _spread(_quantiles(b)) / 4))
    if guess.factor != 1 and guess.offset:
        rescaled = _standardised(a) != _standardised(b) and not 0.6 < guess.factor < 1.6
        return (
            gap > 0.7
            if rescaled
            else gap > 0.95 and is_great(guess.factor if alone else abs(guess.factor) ** 0.5)
        )
    if gap > 0.8:
        return alone
    # A biased sample keeps the least and greatest possible values; a conversion moves them.
    new = np.mean((b < a[0]) | (b > a[-1])) > 0.01 + 4 / len(a)
    lost = np.mean((a < b[0]) | (a > b[-1])) > 0.15
    return bool(alone and gap > 0.3 and (new or lost) and _covers(a, b, guess, 0))


def _covers(a: Floats, b: Floats, guess: Conversion, slack: float) -> bool:
    """Whether nearly all of `b` lies within the range of `a`, once that is converted."""
    low, high = np.sort(guess.factor * a[[len(a) // 200, -1 - len(a) // 200]] + guess.offset)
    return bool(np.mean((b < low - slack) | (b > high + slack)) < 0.015 + 4 / len(a))


def _standardised(values: Floats) -> bool:
    within_one = -1e-9 <= values[0] < 0.2 and 0.6 < values[-1] <= 1 + 1e-9
    return bool(within_one or (abs(values.mean()) < 0.2 and abs(values.std() - 1) < 0.2))


def is_great(factor: float) -> bool:
    """Two populations seldom differ by so much."""
    return not 1 / 8 < abs(factor) < 8


def _steps_agree(a: Floats, b: Floats, factor: float) -> bool:
    """Counts that are larger in one place still go up by ones; converted ones do not."""
    steps = []
    for values in (a, b):
        distinct, counts = runs(values)
        if len(distinct) < 2 or counts.max() < max(0.1 * len(values), 3):
            return True
        steps.append(np.diff(distinct).min())
    return bool(abs(np.log(steps[1] / steps[0] / abs(factor))) < 0.2)


def _quantiles(ordered: Floats) -> Floats:
    return ordered[(_LEVELS * len(ordered)).astype(np.intp)]


def _spread(quantiles: Floats) -> float:
    return float(np.abs(quantiles - quantiles[len(quantiles) // 2]).mean())


def largest_gap(a: Floats, b: Floats) -> float:
    points = np.concatenate([_quantiles(a), _quantiles(b)])
    below_a, below_b = (np.searchsorted(each, points, "right") / len(each) for each in (a, b))
    return float(np.abs(below_a - below_b).max())
