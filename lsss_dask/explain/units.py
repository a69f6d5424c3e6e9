"""Whether a column is in other units on one side: the conversion that matches its quantiles."""

import re
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import LABEL, number, rounded, rounded_within

_LEVELS = np.linspace(0.05, 0.95, 37)
_FEWEST_VALUES = 10
_APART = 0.7  # the Kolmogorov-Smirnov distance from which two samples hardly overlap
_COORDINATE = re.compile(r"(.*[\W_])?(lat|latitude|lon|lng|long|longitude)", re.IGNORECASE)


class Conversion(NamedTuple):
    """A change of units: source = factor * reference + offset."""

    factor: float
    offset: float = 0.0
    familiar: bool = False
    units: tuple[str, ...] = ()  # the reference's and the source's, as an example

    def inverse(self) -> "Conversion":
        offset = -self.offset / self.factor
        return Conversion(1 / self.factor, offset, self.familiar, self.units[::-1])

    @property
    def is_great(self) -> bool:
        """Whether the factor is one by which two populations seldom differ."""
        return not 1 / 8 < abs(self.factor) < 8

    @property
    def n_parameters(self) -> int:
        return 0 if self.familiar else int(self.factor != 1) + int(self.offset != 0)


_UNITS = {
    (1.609344, 0): ("miles", "kilometres"),
    (2.20462, 0): ("kilograms", "pounds"),
    (2.54, 0): ("inches", "centimetres"),
    (3.28084, 0): ("metres", "feet"),
    (3.6, 0): ("metres a second", "kilometres an hour"),
    (3.78541, 0): ("gallons", "litres"),
    (7, 0): ("weeks", "days"),
    (10.7639, 0): ("square metres", "square feet"),
    (12, 0): ("years", "months"),
    (24, 0): ("days", "hours"),
    (25.4, 0): ("inches", "millimetres"),
    (28.3495, 0): ("ounces", "grams"),
    (60, 0): ("minutes", "seconds"),
    (365, 0): ("years", "days"),
    (3600, 0): ("hours", "seconds"),
    (60_000, 0): ("minutes", "milliseconds"),
    (86_400, 0): ("days", "seconds"),
    (1.8, 32): ("Celsius", "Fahrenheit"),
    (1, 273.15): ("Celsius", "kelvins"),
} | {(factor, 0): () for factor in (2, *(10**power for power in range(1, 10)))}
_FAMILIAR = [Conversion(factor, offset, True, units) for (factor, offset), units in _UNITS.items()]
_FAMILIAR += [each.inverse() for each in _FAMILIAR]


def other_units(pair: Pair) -> Difference | None:
    """The finding, if a conversion is a likelier story than a real shift."""
    found = _conversion(pair.present[0], pair.present[1], pair.isolated)
    if found is None or (pair.column == LABEL and pair.size < _APART and not found.familiar):
        return None
    # Two places' coordinates can look like any conversion.
    rescaled = found.familiar and not found.offset and (pair.isolated or found.is_great)
    if _COORDINATE.fullmatch(pair.terms.name(pair.column)) and not rescaled:
        return None
    change, remedy = _in_words(found, f"what it is in {pair.names[0]}")
    like = f" (like {found.units[1]} against {found.units[0]})" if found.units else ""
    cause = "another zero point" if found.factor == 1 else "other units"
    fact = f"{pair.quoted} in {pair.names[1]} is about {change}{like}, which suggests {cause}"
    return pair.difference(
        "offset" if found.factor == 1 else "units",
        pair.size,
        pair.importance(pair.size, fault=pair.isolated or found.familiar or found.is_great),
        pair.advised(fact, f"{remedy} there unless the difference is real"),
        factor=rounded(found.factor, 6),
        offset=rounded(found.offset, 9) + 0.0,
    )


def _conversion(a: Floats, b: Floats, isolated: bool) -> Conversion | None:
    """Return the conversion that turns the sorted values `a` into `b`, if one is plausible.

    A real shift seldom leaves a column `isolated`, so such a column needs less evidence.
    """
    if min((a == 0).sum() - 0.2 * len(a), (b == 0).sum() - 0.2 * len(b)) > 0:
        a, b = a[a != 0], b[b != 0]  # zero is zero in any unit
    if min(len(a), len(b)) < _FEWEST_VALUES or a[0] == a[-1] or b[0] == b[-1]:
        return None
    q_a, q_b = (values[(_LEVELS * len(values)).astype(np.intp)] for values in (a, b))
    below_a, below_b = (np.searchsorted(v, np.r_[q_a, q_b], "right") / len(v) for v in (a, b))
    distance, noise = np.abs(below_a - below_b).max(), np.sqrt(1 / len(a) + 1 / len(b))
    if distance < max(0.12 if isolated else _APART, 1.8 * noise):
        return None

    def misfit(guess: Conversion) -> float:
        back = np.sort((q_b - guess.offset) / guess.factor)
        spread = min(_spread(q_a), _spread(back)) + 1e-6 * np.abs(a).max()
        return float(np.abs(back - q_a).mean() / spread)

    def penalised(guess: Conversion) -> float:
        """Return the misfit plus a penalty, so that a guess with more freedom must fit better."""
        return float(misfit(guess) + noise * (2.5 * guess.n_parameters + 0.5 * bool(guess.units)))

    best = min([*_FAMILIAR, *_fitted(q_a, q_b, noise)], key=penalised)
    error, unconverted = misfit(best), misfit(Conversion(1))
    # Sites also differ for real, so a conversion that moves values far need not explain it all.
    far = best.familiar if best.offset else best.is_great
    if far and distance > _APART and error < min(1, unconverted / 6):
        return best
    if error > min(0.06 + 3 * noise, unconverted / 2.5):
        return None
    if best.n_parameters == 2:
        return best if distance > _APART and (best.is_great or _is_rescaled(a, b)) else None
    if distance > 0.8:
        return best if isolated or best.familiar else None
    return best if isolated and _moves_the_range(a, b, best) else None


def _fitted(q_a: Floats, q_b: Floats, noise: float) -> list[Conversion]:
    """The factor, the offset, and the two together that turn some quantiles into others."""
    guesses = []
    if size := np.abs(q_a).mean():
        opposite = q_a.mean() * q_b.mean() < 0 and abs(q_a.mean()) > size / 2
        factor = (-1 if opposite else 1) * np.abs(q_b).mean() / size
        if not 0.85 < factor < 1.15:  # an offset tells the same story more plainly
            guesses.append(Conversion(factor))
    if spread := _spread(q_a):
        ratio = _spread(q_b) / spread
        for factor in (1.0, rounded_within(ratio, noise * ratio)):
            offset = rounded_within(q_b.mean() - factor * q_a.mean(), 2.5 * noise * factor * spread)
            guesses.append(Conversion(factor, offset))
    return [guess for guess in guesses if guess.factor]


def _moves_the_range(a: Floats, b: Floats, guess: Conversion) -> bool:
    """Whether the least and greatest values moved as well. A biased sample keeps them."""
    chance = 0.01 + 4 / len(a)
    moved = np.mean((b < a[0]) | (b > a[-1])) > chance or np.mean((a < b[0]) | (a > b[-1])) > 0.15
    back, slack = (b - guess.offset) / guess.factor, guess.familiar * _spread(a) / 4
    covered = np.mean((back < a[0] - slack) | (back > a[-1] + slack)) < chance
    # Counts that are larger in one place still go up by ones; converted ones do not.
    steps = [np.diff(np.unique(values)).min() for values in (a, b)]
    counts = steps[0] == steps[1] and len(np.unique(a)) < len(a) / 4 and guess.factor != 1
    return bool((moved or guess.familiar) and covered and not counts)


def _is_rescaled(a: Floats, b: Floats) -> bool:
    """Whether just one side was standardised, or scaled to run from 0 to 1."""

    def is_scaled(values: Floats) -> bool:
        within_one = 0 <= values[0] < 0.2 and 0.6 < values[-1] <= 1
        return bool(within_one or (abs(values.mean()) < 0.2 and abs(values.std() - 1) < 0.2))

    return is_scaled(a) != is_scaled(b)


def _spread(ordered: Floats) -> float:
    return float(np.abs(ordered - ordered[len(ordered) // 2]).mean())


def _in_words(found: Conversion, original: str) -> tuple[str, str]:
    """The conversion of `original`, and how to undo it."""
    digits = 6 if found.familiar else 3
    change, steps = original, []
    if abs(found.factor) < 1:
        by = number(rounded(1 / found.factor, digits))
        change, steps = f"1/{by} of {original}", [f"multiply by {by}"]
    elif found.factor != 1:
        by = number(rounded(found.factor, digits))
        change, steps = f"{by} times {original}", [f"divide by {by}"]
    if found.offset:
        by = number(rounded(abs(found.offset), 5 if found.familiar else 12))
        change += f" {'plus' if found.offset > 0 else 'minus'} {by}"
        steps.insert(0, f"{'subtract' if found.offset > 0 else 'add'} {by}")
    return change, " and ".join(steps)
