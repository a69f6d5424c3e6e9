"""What kind of difference a column shows, once it is known to show one, and what to do."""

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.explain.bins import CODES, NINES, runs
from lsss_dask.explain.categories import lacking
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import FEWEST_QUOTED, LABEL, number, rounded, rounded_within
from lsss_dask.explain.units import Conversion, conversion, largest_gap


def diagnose(pair: Pair, size: float, alone: bool) -> Difference:
    """`size` is the share of rows that differ, and `alone` says that few other columns do."""
    if pair.categorical:
        return _missing(pair, size) or lacking(pair) or _other_mix(pair, size)
    return (
        _placeholder(pair, size, alone)
        or _missing(pair, size)
        or _converted(pair, size, alone)
        or _shifted(pair, size)
    )


def _placeholder(pair: Pair, size: float, alone: bool) -> Difference | None:
    """A value that fills much of one side, and that the other side hardly has."""
    for side in (1, 0):
        own, other = pair.present[side], pair.present[1 - side]
        distinct, counts = runs(own)
        if len(own) < FEWEST_QUOTED or not len(other):
            continue
        for at in dict.fromkeys([int(counts.argmax()), 0, len(counts) - 1]):
            value = float(distinct[at])
            shares = [
                np.count_nonzero(pair.present[s] == value) / len(pair.sides[s]) for s in (0, 1)
            ]
            if counts[at] < FEWEST_QUOTED or shares[side] < max(1.5 * shares[1 - side], size / 2):
                continue
            if shares[side] > 4 * shares[1 - side]:
                suspect = _out_of_place(value, own, other, alone)
            else:
                suspect = alone and value == 0 and _only_zeros_differ(own, other, size)
            if not suspect:
                continue
            shown = rounded(value, 7)
            sentence = (
                f"{pair.quoted} is {number(shown)} {pair.shares(shares, side)}, so there it may "
                f"stand for a missing value{pair.so('blank those cells if it does')}"
            )
            fault = (value in CODES or alone) and bool(side or not pair.among_peers)
            importance = pair.weight(shares[side], fault)
            return pair.difference(
                "placeholder", shares[side], importance, sentence, bars=pair.bars(value)
            )
    return None


def _out_of_place(value: float, own: Floats, other: Floats, alone: bool) -> bool:
    rest, other = own[own != value], other[other != value]
    if not len(other):
        return False
    other_counts = runs(other)[1]
    if not len(rest):
        return value in CODES or other_counts.max() < 0.2 * len(other)
    apart = not other[0] <= value <= other[-1] and not rest[0] <= value <= rest[-1]
    # In other units a common value moves too, but so do all the rest.
    overlap = rest[0] <= other[len(other) // 2] <= rest[-1]
    spike = len(own) - len(rest) > 5 * runs(rest)[1].max() and len(other_counts) >= 10
    coded = value in NINES or value == -1 or (value == 0 and (alone or len(other_counts) >= 10))
    return bool(overlap and (spike or (apart and coded)))


def _only_zeros_differ(own: Floats, other: Floats, size: float) -> bool:
    own, other = own[own != 0], other[other != 0]
    return min(len(runs(v)[0]) for v in (own, other)) >= 10 and largest_gap(own, other) < size / 2


def _missing(pair: Pair, size: float) -> Difference | None:
    shares = [1 - len(v) / len(side) for v, side in zip(pair.present, pair.sides, strict=True)]
    gap, side = abs(shares[1] - shares[0]), int(shares[1] > shares[0])
    if gap < 0.7 * size and max(shares) < 1:
        return None
    advice = "fill it in if you can" if side else "fill it in, or else drop the column"
    sentence = f"{pair.quoted} is missing {pair.shares(shares, side)}{pair.so(advice)}"
    importance = min(pair.weight(gap) * 1.25, 0.5)
    return pair.difference("missing", gap, importance, sentence, bars=pair.bars())


def _converted(pair: Pair, size: float, alone: bool) -> Difference | None:
    found = conversion(*pair.present, size, alone)
    if found is None or (pair.column == LABEL and size < 0.7 and not found.familiar):
        return None
    reference, source = pair.names
    change, remedy = _arithmetic(found)
    like = f" (like {found.units[1]} against {found.units[0]})" if found.units else ""
    scaled = found.factor != 1
    cause = "other units" if scaled else "another zero point"
    sentence = (
        f"{pair.quoted} in {source} is {change.format(f'what it is in {reference}')}{like}, "
        f"which suggests {cause}{pair.so(f'{remedy} there unless the difference is real')}"
    )
    great = not found.offset and abs(np.log10(abs(found.factor))) > 0.9
    return pair.difference(
        "units" if scaled else "offset",
        size,
        pair.weight(size, fault=alone or great or found.familiar),
        sentence,
        bars=pair.bars(),
        factor=rounded(found.factor, 6),
        offset=rounded(found.offset, 9),
    )


def _arithmetic(found: Conversion) -> tuple[str, str]:
    """The conversion in words, with a gap for what is converted, and how to undo it."""
    digits = 6 if found.familiar else 3
    change, steps = "about {}", []
    if abs(found.factor) < 1:
        by = number(rounded(1 / found.factor, digits))
        change, steps = f"about 1/{by} of {{}}", [f"multiply by {by}"]
    elif found.factor != 1:
        by = number(rounded(found.factor, digits))
        change, steps = f"about {by} times {{}}", [f"divide by {by}"]
    if found.offset:
        by = number(rounded(abs(found.offset), 5 if found.familiar else 12))
        change += f" {'plus' if found.offset > 0 else 'minus'} {by}"
        steps.insert(0, f"{'subtract' if found.offset > 0 else 'add'} {by}")
    return change, " and ".join(steps)


def _shifted(pair: Pair, size: float) -> Difference:
    a, b = pair.present
    reference, source = pair.names
    quarters = [values[np.arange(1, 4) * len(values) // 4] for values in (a, b)]
    room = np.abs(quarters[0] - quarters[1]).max() / 10
    low, middle, high = (
        [number(rounded_within(q, room)) for q in both] for both in zip(*quarters, strict=True)
    )
    if not room or min(len(a), len(b)) < 10 or len(runs(a)[0]) <= 2 >= len(runs(b)[0]):
        room = abs(a.mean() - b.mean()) / 20
        means = [number(rounded_within(values.mean(), room)) for values in (a, b)]
        fact = f"averages {means[1]} in {source} and {means[0]} in {reference}"
        fact = fact if min(len(a), len(b)) >= 10 else f"has other values in {source}"
    elif abs(quarters[0][1] - quarters[1][1]) > 5 * room:
        way = "higher" if quarters[1][1] > quarters[0][1] else "lower"
        fact = f"is {way} in {source}, typically {middle[1]} against {middle[0]} in {reference}"
    else:
        fact = (
            f"is spread differently, with half of its values from {low[1]} to {high[1]} in "
            f"{source} and from {low[0]} to {high[0]} in {reference}"
        )
    return _plain(pair, size, f"{pair.quoted} {fact}")


def _other_mix(pair: Pair, size: float) -> Difference:
    shares = pair.category_counts / [[len(side)] for side in pair.sides]
    gaps = np.abs(shares[0] - shares[1])
    code = len(gaps) - 1 - int(np.round(gaps[::-1], 9).argmax())  # of two classes, the second
    value = pair.category(code) or "one of its rarer values"
    return _plain(pair, size, f"{pair.quoted} is {value} {pair.shares(shares[:, code])}")


def _plain(pair: Pair, size: float, fact: str) -> Difference:
    reference, source = pair.names
    if pair.column == LABEL:
        sentence = f"{fact}; a model trained on {source} needs its level set on {reference}."
        return pair.difference("label", size, 0.3 * size, sentence, bars=pair.bars())
    if not pair.matters:
        advice = "it says little about the label, so this needs no action"
    elif size < 0.5:
        advice = "it matters for prediction, but the two overlap enough to learn from both"
    else:
        advice = f"it matters for prediction, so look for more rows like those in {reference}"
    importance = pair.weight(size)
    return pair.difference("shift", size, importance, f"{fact}; {advice}.", bars=pair.bars())
