"""How a column of categories differs: one side lacks some, spells them otherwise, or has more."""

import re
from difflib import SequenceMatcher

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.explain.evidence import threshold, unequal_shares
from lsss_dask.explain.findings import Difference, Kind
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import LABEL, percent

_MOST_NAMED, _MOST_COMPARED, _FEW_CATEGORIES = 3, 200, 8


def absent_categories(pair: Pair) -> Difference | None:
    """The finding, if categories that one side lacks are much of the difference."""
    counts = _counts(pair)
    totals = counts.sum(1)
    common = unequal_shares(counts[0], totals[0], counts[1], totals[1]) > threshold(1) / 2
    by_count = [np.argsort(-own, kind="stable")[: np.count_nonzero(own)] for own in counts]
    only = [by_count[s][(common & (counts[1 - s] == 0))[by_count[s]]] for s in (0, 1)]
    shares = [counts[side, only[side]].sum() / totals[side] for side in (0, 1)]
    if max(shares) <= 0.4 * np.abs(counts[0] / totals[0] - counts[1] / totals[1]).max():
        return None
    side = int(shares[1] > 1.5 * shares[0])
    fact = (
        f"{pair.quoted} is {_listed(pair, only[side])} in {percent(shares[side])} of rows in "
        f"{pair.names[side]} and never in {pair.names[1 - side]}"
    )
    respelt = len(only[1]) > 0 and _is_respelt(pair, only[1][0], by_count[0], only[0])
    # Where one side's values have simply taken the place of the other's, they are likely the same.
    # But where there are many and other columns differ too, each site has its own.
    n_codes = max(map(len, only))
    disjoint = min(shares) > 0.9 and (pair.isolated or len(by_count[0]) <= _FEW_CATEGORIES)
    if respelt or disjoint or (min(shares) > 0.7 * max(shares) and n_codes <= 2):
        if len(only[1 - side]):
            fact += f", which has {_listed(pair, only[1 - side])} instead"
        sentence = pair.advised(fact, "spell them alike if they mean the same")
    elif side:
        sentence = f"{fact}; those rows may teach little about {pair.names[0]}."
    else:
        sentence = f"{fact}; {pair.names[1]} cannot teach a model about those rows."
    importance = pair.importance(max(shares), fault=respelt or (disjoint and n_codes > 1))
    kind: Kind = "label" if pair.column == LABEL and not respelt else "categories"
    return pair.difference(kind, max(shares), importance, sentence)


def other_mix(pair: Pair) -> str:
    """Words for the category whose share differs most."""
    counts = _counts(pair)
    n_a, n_b = map(len, pair.sides)
    shares = counts / [[n_a], [n_b]]
    gaps = unequal_shares(counts[0], n_a, counts[1], n_b) * np.abs(shares[0] - shares[1])
    code = len(gaps) - 1 - int(np.round(gaps[::-1], 6).argmax())  # of two classes, the second
    value = pair.terms.category(pair.column, code, counts[:, code].sum())
    return f"is {value or 'one of its rarer values'} {pair.in_shares(shares[:, code])}"


def _counts(pair: Pair) -> Ints:
    """Return the number of rows by (side, category code)."""
    width = 1 + int(max(values[-1:].sum() for values in pair.present))
    return np.array([np.bincount(v.astype(np.intp), minlength=width) for v in pair.present])


def _listed(pair: Pair, codes: Ints) -> str:
    counts = _counts(pair).sum(0)
    names = [pair.terms.category(pair.column, code, counts[code]) for code in codes[:_MOST_NAMED]]
    named = [name for name in names if name]
    if len(named) < len(codes):
        named.append("another such value" if named else "a value too rare to quote")
    return " or ".join(named)


def _is_respelt(pair: Pair, new: int, known: Ints, lost: Ints) -> bool:
    """Whether a new category has the letters of a known one, or resembles one that it replaced."""
    words = pair.terms.categories(pair.column) or ()

    def letters(code: int) -> str:
        return re.sub(r"[\W_]", "", str(words[code]).casefold())[:40] if code < len(words) else ""

    def resembles(word: str, other: str) -> bool:
        if re.sub(r"\d", "", word) == re.sub(r"\d", "", other):  # as 'Q1' and 'Q2' are
            return False
        short, long = sorted((word, other), key=len)
        contained = short and (long.startswith(short) or (len(short) > 2 and short in long))
        return bool(contained) or SequenceMatcher(None, word, other).ratio() > 0.75

    word = letters(new)
    same = word and word in map(letters, known[:_MOST_COMPARED])
    return bool(same) or any(resembles(word, letters(code)) for code in lost[:_MOST_COMPARED])
