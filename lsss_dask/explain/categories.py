"""Categories that one side lacks, or spells differently."""

import re
from difflib import SequenceMatcher

import numpy as np

from lsss_dask.explain.evidence import needed, unequal_shares
from lsss_dask.explain.findings import Difference, Kind
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import LABEL, percent


def lacking(pair: Pair) -> Difference | None:
    """Categories that are common on one side and absent from the other."""
    counts = pair.category_counts.astype(np.float64)
    totals = counts.sum(1)
    evidence = unequal_shares(counts[0], totals[0], counts[1], totals[1])
    only = [(counts[1 - side] == 0) & (evidence > needed(1) / 2) for side in (0, 1)]
    shares = [counts[side, only[side]].sum() / totals[side] for side in (0, 1)]
    if max(shares) < 0.4 * np.abs(counts[0] / totals[0] - counts[1] / totals[1]).max() + 1e-9:
        return None
    codes = [np.flatnonzero(only[s])[np.argsort(-counts[s, only[s]])].tolist() for s in (0, 1)]
    side = int(shares[1] > 1.5 * shares[0])
    respelt = _respelt(pair, codes[0], codes[1], np.flatnonzero(counts[0]).tolist())
    fact = (
        f"{pair.quoted} is {_some(pair, codes[side])} in {percent(shares[side])} of rows in "
        f"{pair.names[side]} and never in {pair.names[1 - side]}"
    )
    # Where one side's values have simply taken the place of the other's, they are likely the same.
    replaced = min(shares) > 0.7 * max(shares) and (min(shares) > 0.9 or max(map(len, codes)) <= 2)
    if codes[1 - side] and (respelt or replaced):
        fact += f", which has {_some(pair, codes[1 - side])} instead"
    if respelt or replaced:
        advice = pair.so("spell them alike if they mean the same")
    elif side:
        advice = f"; those rows may teach little about {pair.names[0]}."
    else:
        advice = f"; {pair.names[1]} cannot teach a model about those rows."
    importance = pair.weight(
        max(shares), fault=respelt or (min(shares) > 0.9 and max(map(len, codes)) > 1)
    )
    kind: Kind = "label" if pair.column == LABEL and not respelt else "categories"
    return pair.difference(kind, max(shares), importance, fact + advice, bars=pair.bars())


def _some(pair: Pair, codes: list[int]) -> str:
    named = [name for code in codes[:3] if (name := pair.category(code))]
    if len(named) < len(codes):
        named.append("another such value" if named else "a value too rare to quote")
    return " or ".join(named)


def _respelt(pair: Pair, lost: list[int], new: list[int], known: list[int]) -> bool:
    """Whether the source's commonest new category looks like one of the reference's."""
    words = pair.terms.categories(pair.column) or ()
    if not new or new[0] >= len(words):
        return False

    def bare(code: int) -> str:
        return re.sub(r"[\W_]", "", str(words[code]).casefold())[:40]

    word = bare(new[0])
    if any(word == bare(code) for code in known[:200] if code < len(words)):
        return True
    for other in (bare(code) for code in lost[:10] if code < len(words)):
        short, long = sorted((word, other), key=len)
        contained = short and (long.startswith(short) or (len(short) > 2 and short in long))
        numbered = re.sub(r"\d", "", word) == re.sub(r"\d", "", other)  # as 'Q1' and 'Q2' are
        if not numbered and (contained or SequenceMatcher(None, word, other).ratio() > 0.75):
            return True
    return False
