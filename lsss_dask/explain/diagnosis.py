"""What kind of difference a column shows, once it is known to show one, and what to do."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.explain.bins import CODES, NINES, runs
from lsss_dask.explain.categories import lacking
from lsss_dask.explain.evidence import needed, unequal_shares
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import FEWEST_QUOTED, LABEL, number, rounded, rounded_within
from lsss_dask.explain.units import Conversion, conversion, is_great, largest_gap

_COORDINATE = re.compile(r"(.*[\W_])?(lat|latitude|lon|lng|long|longitude)", re.IGNORECASE)


def diagnose(pair: Pair, size: float, alone: bool) -> Difference:
    """`size` is the share of rows that differ, and `alone` says that few other columns do."""
    if pair.categorical:
        return _missing(pair, size) or lacking(pair) or _other_mix(pair, size)
    return (
        _placeholder(pair, size, alone, coded=True)
        or _converted(pair, size, alone)
        or _placeholder(pair, size, alone, coded=False)
        or _missing(pair, size)
        or _shifted(pair, size)
    )


def _placeholder(pair: Pair, size: float, alone: bool, coded: bool) -> Difference | None:
    """A usual code, or else another value, that is common on one side and rare on the other."""
    if pair.terms.schema.sparse:
        return None
    for side, value in _common_values(pair):
        if (value in CODES) != coded:
            continue
        own, other = pair.present[side], pair.present[1 - side]
        counts = [int(np.count_nonzero(values == value)) for values in pair.present]
        shares, evidence = _compared(pair, counts)
        if counts[1 - side] / len(other) > min(shares[side] / 1.5, 0.15):
            continue
        unheard_of = coded and not counts[1 - side] and evidence > needed(1)
        if shares[side] < size / 2 and not unheard_of:
            continue
        if shares[1 - side] < shares[side] / 4:
            suspect = _out_of_place(value, own, other, alone)
        else:
            suspect = alone and value == 0 and _only_zeros_differ(own, other, size)
        if suspect:
            sentence = (
                f"{pair.quoted} is {number(rounded(value, 7))} {pair.shares(shares, side)}, so "
                f"it may stand for a missing value{pair.so('blank those cells if it does')}"
            )
            fault = (value in CODES or alone) and bool(side or not pair.among_peers)
            importance = pair.weight(shares[side], fault)
            return pair.difference(
                "placeholder", shares[side], importance, sentence, bars=pair.bars(value)
            )
    return None


def _common_values(pair: Pair) -> Iterator[tuple[int, float]]:
    """Each side's commonest, least and greatest value, if many rows share it."""
    for side in (1, 0) if all(map(len, pair.present)) else ():
        distinct, counts = runs(pair.present[side])
        for at in dict.fromkeys([int(counts.argmax()), 0, len(counts) - 1]):
            if counts[at] >= FEWEST_QUOTED:
                yield side, float(distinct[at])


def _compared(pair: Pair, counts: Sequence[int]) -> tuple[list[float], float]:
    """Each side's count as a share of its rows, and the evidence that these differ."""
    n_a, n_b = map(len, pair.sides)
    return [counts[0] / n_a, counts[1] / n_b], float(unequal_shares(counts[0], n_a, counts[1], n_b))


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
    absent = [len(side) - len(v) for v, side in zip(pair.present, pair.sides, strict=True)]
    shares, evidence = _compared(pair, absent)
    gap, side = abs(shares[1] - shares[0]), int(shares[1] > shares[0])
    if max(shares) < 1 and gap < size * (0.4 if evidence > needed(1) else 0.7):
        return None
    fact = f"{pair.quoted} is missing {pair.shares(shares, side)}"
    importance = pair.weight(gap) * 1.25
    if pair.among_peers and not side:
        sentence, importance = f"{fact}, so mostly {pair.names[1]} teaches its use.", importance / 4
    else:
        sentence = fact + pair.so(f"fill it in for {pair.names[side]} if you can")
    return pair.difference("missing", gap, importance, sentence, bars=pair.bars())


def _converted(pair: Pair, size: float, alone: bool) -> Difference | None:
    found = conversion(*pair.present, alone)
    if found is None or (pair.column == LABEL and size < 0.7 and not found.familiar):
        return None
    # Two places' coordinates can look like any conversion.
    plain = (
        found.familiar and not found.offset and (alone or abs(np.log10(abs(found.factor))) > 2.5)
    )
    if _COORDINATE.fullmatch(pair.terms.name(pair.column)) and not plain:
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
    return pair.difference(
        "units" if scaled else "offset",
        size,
        pair.weight(size, fault=alone or found.familiar or is_great(found.factor)),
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
    room = np.abs(quarters[0] - quarters[1]).max() / 25
    low, middle, high = (
        [number(rounded_within(q, room)) for q in both] for both in zip(*quarters, strict=True)
    )
    if not room or min(len(a), len(b)) < 10 or any(q[0] == q[1] or q[1] == q[2] for q in quarters):
        room = abs(a.mean() - b.mean()) / 20
        means = [number(rounded_within(values.mean(), room)) for values in (a, b)]
        fact = f"averages {means[1]} in {source} and {means[0]} in {reference}"
        fact = fact if min(len(a), len(b)) >= 10 else f"has other values in {source}"
    elif abs(quarters[0][1] - quarters[1][1]) > 12 * room:
        way = "higher" if quarters[1][1] > quarters[0][1] else "lower"
        fact = f"is {way} in {source}, typically {middle[1]} against {middle[0]} in {reference}"
    else:
        fact = (
            f"is spread differently, with the middle half from {low[1]} to {high[1]} in "
            f"{source} and from {low[0]} to {high[0]} in {reference}"
        )
    return _plain(pair, size, f"{pair.quoted} {fact}")


def _other_mix(pair: Pair, size: float) -> Difference:
    shares = pair.category_counts / [[len(side)] for side in pair.sides]
    (a, b), (n_a, n_b) = pair.category_counts, map(len, pair.sides)
    gaps = unequal_shares(a, n_a, b, n_b) * np.abs(shares[0] - shares[1])
    code = len(gaps) - 1 - int(np.round(gaps[::-1], 6).argmax())  # of two classes, the second
    value = pair.category(code) or "one of its rarer values"
    return _plain(pair, size, f"{pair.quoted} is {value} {pair.shares(shares[:, code])}")


def _plain(pair: Pair, size: float, fact: str) -> Difference:
    if pair.column == LABEL:
        sentence = f"{fact}; a pooled model would inherit this, so give it a column for the site."
        return pair.difference("label", size, 0.3 * size, sentence, bars=pair.bars())
    if not pair.matters:
        advice = "it says little about the label, so this needs no action"
    elif size < 0.5:
        advice = "it matters for prediction, but the two overlap enough to learn from both"
    else:
        advice = "it matters for prediction, and what is learnt from one may not hold for the other"
    importance = pair.weight(size)
    return pair.difference("shift", size, importance, f"{fact}; {advice}.", bars=pair.bars())
