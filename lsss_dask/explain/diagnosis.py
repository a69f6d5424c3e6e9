"""What kind of difference a column shows, once it is known to show one, and what to do."""

from dataclasses import replace
from functools import partial

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.explain.bins import MISSING_CODES
from lsss_dask.explain.categories import absent_categories, other_mix
from lsss_dask.explain.evidence import threshold, unequal_shares
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import FEWEST_QUOTED, LABEL, number, rounded, rounded_within
from lsss_dask.explain.units import other_units

_FEWEST_VALUES = 10  # that can be summarised, or that make a column a measurement


def diagnose(pair: Pair) -> Difference:
    """Return the first kind of difference that fits, from the most specific to the least."""
    if pair.binning.categorical:
        return _missing(pair) or absent_categories(pair) or _shift(pair, other_mix(pair))
    if not pair.terms.is_readable(pair.column):
        wording = f"is worded differently in {pair.names[1]} than in {pair.names[0]}"
        return replace(_missing(pair) or _shift(pair, wording), bars=None)
    if pair.terms.part(pair.column):  # which has no units or placeholders of its own
        return _missing(pair) or _shift(pair, _other_distribution(pair))
    return (
        _placeholder(pair, usual_code=True)
        or other_units(pair)
        or _placeholder(pair, usual_code=False)
        or _missing(pair)
        or _shift(pair, _other_distribution(pair))
    )


def _compared(pair: Pair, counts: list[int]) -> tuple[list[float], bool]:
    """Each side's count as a share of its rows, and whether these clearly differ."""
    n_a, n_b = map(len, pair.sides)
    evidence = unequal_shares(counts[0], n_a, counts[1], n_b)
    return [counts[0] / n_a, counts[1] / n_b], bool(evidence > threshold(1))


def _placeholder(pair: Pair, usual_code: bool) -> Difference | None:
    """The finding, if a value is common on one side, rare on the other and out of place."""
    if pair.terms.schema.sparse or not all(map(len, pair.present)):
        return None
    for side in (1, 0):
        own, other = pair.present[side], pair.present[1 - side]
        distinct, repeats = np.unique(own, return_counts=True)
        for value in dict.fromkeys(distinct[[int(repeats.argmax()), 0, -1]].tolist()):
            counts = [int(np.count_nonzero(values == value)) for values in pair.present]
            if (value in MISSING_CODES) != usual_code or counts[side] < FEWEST_QUOTED:
                continue
            shares, clear = _compared(pair, counts)
            rare_elsewhere = counts[1 - side] / len(other) < min(shares[side] / 4, 0.15)
            unheard_of = usual_code and clear and not counts[1 - side]
            explains = unheard_of or (rare_elsewhere and shares[side] >= pair.size / 2)
            if explains and _is_out_of_place(value, own, other, pair.isolated):
                fact = (
                    f"{pair.quoted} is {number(rounded(value, 7))} {pair.in_shares(shares, side)}, "
                    "so it may stand for a missing value"
                )
                fault = (usual_code or pair.isolated) and bool(side or not pair.among_peers)
                importance = pair.importance(shares[side], fault)
                sentence = pair.advised(fact, "blank those cells if it does")
                return pair.difference("placeholder", shares[side], importance, sentence)
    return None


def _is_out_of_place(value: float, own: Floats, other: Floats, isolated: bool) -> bool:
    """Whether the value is a spike among measurements, or a code outside the range of the rest."""
    rest, other = own[own != value], other[other != value]
    repeats = np.unique(other, return_counts=True)[1]
    if not len(rest):
        return value in MISSING_CODES or repeats.max() < 0.2 * len(other)
    # In other units a common value moves too, but so do all the rest.
    if not rest[0] <= other[len(other) // 2] <= rest[-1]:
        return False
    measured = len(repeats) >= _FEWEST_VALUES
    spike = measured and len(own) - len(rest) > 5 * np.unique(rest, return_counts=True)[1].max()
    outside = not other[0] <= value <= other[-1] and not rest[0] <= value <= rest[-1]
    code = value in MISSING_CODES and (value != 0 or isolated or measured)
    return bool(spike or (outside and code))


def _missing(pair: Pair) -> Difference | None:
    absent = [len(side) - len(v) for v, side in zip(pair.present, pair.sides, strict=True)]
    shares, clear = _compared(pair, absent)
    gap, side = abs(shares[1] - shares[0]), int(shares[1] > shares[0])
    if max(shares) < 1 and gap < pair.size * (0.4 if clear else 0.7):
        return None
    fact = f"{pair.quoted} is missing {pair.in_shares(shares, side)}"
    importance = pair.importance(gap) * 1.25
    if pair.among_peers and not side:
        sentence, importance = f"{fact}, so mostly {pair.names[1]} teaches its use.", importance / 4
    else:
        sentence = pair.advised(fact, f"fill it in for {pair.names[side]} if you can")
    return pair.difference("missing", gap, importance, sentence)


def _other_distribution(pair: Pair) -> str:
    """Words for the medians, the quartiles or the means, whichever show the difference."""
    reference, source = pair.names
    value = partial(pair.terms.value, pair.column)
    if min(map(len, pair.present)) < _FEWEST_VALUES:
        return f"has other values in {source}"
    a, b = (values[np.arange(1, 4) * len(values) // 4] for values in pair.present)
    room = np.abs(a - b).max() / 25
    if not room or not np.diff([a, b]).all():
        means = [values.mean() for values in pair.present]
        mean = [value(rounded_within(each, abs(means[0] - means[1]) / 20)) for each in means]
        return f"averages {mean[1]} in {source} and {mean[0]} in {reference}"
    low, median, high = ([value(rounded_within(q, room)) for q in both] for both in np.c_[a, b])
    if abs(a[1] - b[1]) > 12 * room:
        ways = (
            ("earlier", "later") if pair.terms.part(pair.column) == "date" else ("lower", "higher")
        )
        way = ways[int(b[1] > a[1])]
        return f"is {way} in {source}, typically {median[1]} against {median[0]} in {reference}"
    return (
        f"is spread differently, with the middle half from {low[1]} to {high[1]} in "
        f"{source} and from {low[0]} to {high[0]} in {reference}"
    )


def _shift(pair: Pair, fact: str) -> Difference:
    if pair.column == LABEL:
        advice = "a model that pools the rows without a column for the site would inherit this"
        return pair.difference(
            "label", pair.size, 0.3 * pair.size, f"{pair.quoted} {fact}; {advice}."
        )
    if not pair.matters:
        advice = "it says little about the label, so this needs no action"
    elif pair.size < 0.5:
        advice = "it matters for prediction, but the two overlap enough to learn from both"
    else:
        advice = "it matters for prediction, and what is learnt from one may not hold for the other"
    sentence = f"{pair.quoted} {fact}; {advice}."
    return pair.difference("shift", pair.size, pair.importance(pair.size), sentence)
