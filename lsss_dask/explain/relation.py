"""Where the same values of a column go with other labels in the source.

One additive model is fitted to both sides. It is blind to the side, so it favours neither. A region
is found where the gap between the sides' residuals is not what it is outside the region.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.explain.bins import FIRST_ORDINARY, OTHER, Binned, Sides
from lsss_dask.explain.evidence import TINY, matching_weights
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.screening import outcomes
from lsss_dask.explain.terms import LABEL, number, rounded_within

_FEWEST_ROWS = 6  # on each side, in a region and outside it
_LEAST_EFFECT = 0.08  # in standard deviations, over all rows
_PRIOR_ROWS = 10  # which shrink the means of small bins


class Region(NamedTuple):
    place: int
    region: int
    effect: float  # a lower bound


def strengths(sides: Sides) -> Floats:
    """How well each column alone predicts the label, as a share of the best one's correlation."""
    explained = np.zeros(len(sides[0].binnings))
    for side in sides:
        Y = _outcomes(side)
        between = sum((side.sums(y) ** 2 / np.maximum(side.counts, 1)).sum(1) for y in Y.T)
        degrees = np.count_nonzero(side.counts, axis=1) - 1
        chance = (degrees + np.sqrt(2 * degrees)) / len(side)
        explained = np.maximum(explained, between / ((Y**2).sum() + TINY) - chance)
    best = explained[:-1].max(initial=0)
    return np.sqrt(np.minimum(explained / best, 1)) if best else np.ones(len(explained))


def is_reversed(sides: Sides, worth: Floats) -> bool:
    """Whether nearly every column that goes with the label does so the other way round."""
    label = sides[0].binnings[LABEL]
    if label.categorical and len(label.edges) != 2:
        return False

    def trends(side: Binned) -> Floats:
        y, bins = side.bins(LABEL) - side.bins(LABEL).mean(), side.cells - side.cells.mean(0)
        return np.asarray(y @ bins * np.sqrt(worth / ((bins**2).sum(0) * y.var() + TINY)))

    a, b = map(trends, sides)
    clear = np.minimum(abs(a), abs(b)) > 3
    return bool((a * b < 0)[clear].sum() >= max(3, 0.9 * clear.sum()))


def disagreement(
    sides: Sides, worth: Floats, shifted: Sequence[int], needed: float
) -> Region | None:
    """The region in which the sides' labels disagree most, if that is more than chance.

    A row counts for `worth` in each column. Another mix of labels or of rows bends relations too,
    so the evidence must outlast making each of the `shifted` columns alike on both sides.
    """
    if min(map(len, sides)) < 2 * _FEWEST_ROWS or not worth.any():
        return None
    evidence, inside, outside = _contrast(sides, worth)
    share = sides[1].in_regions(sides[1].counts) / len(sides[1])
    effect = np.abs(inside - outside) * np.sqrt(share * np.abs(1 - share))
    real = (evidence > needed) & (effect > _LEAST_EFFECT)
    for place in shifted if real.any() else ():
        real &= _contrast(sides, worth, matched_on=place)[0] > 0.8 * needed
    if not real.any():
        return None
    # The two sides of an edge have the same evidence. The one to name has the wider gap.
    single = np.arange(share.shape[1]) < sides[0].n_bins
    plausible = (evidence > needed / 3) & (single | (abs(inside) >= abs(outside)))
    score = plausible * (evidence + _departure(sides, worth))
    _, place, region = map(int, np.unravel_index(score.argmax(), score.shape))
    least = effect[real] * (1 - np.sqrt(needed / evidence[real]) / (1 if shifted else 2))
    return Region(place, region, float(least.max()))


def _outcomes(*sides: Binned) -> Floats:
    labels = np.concatenate([side.values[:, LABEL] for side in sides])
    return outcomes(labels, numeric=not sides[0].binnings[LABEL].categorical)


def _contrast(sides: Sides, worth: Floats, matched_on: int | None = None) -> tuple[Floats, ...]:
    """Measures x columns x regions: the evidence, and the sides' gap inside and outside."""
    Y = _outcomes(*sides)
    weights: list[Floats] = [np.ones(len(side)) for side in sides]
    if matched_on == LABEL and not sides[0].binnings[LABEL].categorical:
        Y = np.vstack([_outcomes(side) for side in sides])
    elif matched_on is not None:
        weights = matching_weights(sides, matched_on)
    fitted = _additive_fit(sides, Y, np.concatenate(weights), worth > 0)
    # The last measure is low where labels do not follow the columns at all.
    measures = np.column_stack([Y - fitted, ((Y - fitted) * fitted).sum(1)])
    parts = zip(sides, np.split(measures, [len(sides[0])]), weights, strict=True)
    (n_a, mean_a, var_a), (n_b, mean_b, var_b) = (_moments(*part) for part in parts)
    n, gaps = n_a + n_b, mean_b - mean_a
    pooled = (n_a * var_a + n_b * var_b + n_a * n_b / n * gaps**2) / n
    # The larger of a side's own and the pooled variance: either alone trusts a lucky few rows.
    variance = np.maximum(var_a, pooled) / n_a + np.maximum(var_b, pooled) / n_b
    evidence = worth[:, None] * (gaps[0] - gaps[1]) ** 2 / (2 * variance.sum(0))
    evidence *= sides[0].valid_regions & (np.minimum(n_a, n_b).min(0) >= _FEWEST_ROWS)
    # One narrow range amid many is not tried, nor the rarer categories, whose mix may differ.
    evidence[:, [each.categorical for each in sides[0].binnings], OTHER] = 0
    fine = np.array([not each.categorical and len(each.edges) > 8 for each in sides[0].binnings])
    evidence[:, fine, FIRST_ORDINARY : sides[0].n_bins] = 0
    return evidence, *(gaps / np.sqrt((pooled * n).sum(0) / n.sum(0)))


def _departure(sides: Sides, worth: Floats) -> Floats:
    """Columns x regions: the evidence that there the source stops following the reference's model.

    Related columns share a disagreement. The source's many rows show which one it starts from.
    """
    Y, (n_a, n_b) = _outcomes(*sides), map(len, sides)
    weights = np.r_[np.ones(n_a), np.full(n_b, 0.3 * n_a / n_b)]
    fitted = _additive_fit(sides, Y, weights, worth > 0)
    agreement = ((Y - fitted) * fitted).sum(1, keepdims=True)[n_a:]
    n, mean, variance = _moments(sides[1], agreement, np.ones(n_b))[:, :, 0]
    drop = np.maximum(mean[1] - mean[0], 0)
    return np.asarray(worth[:, None] * drop**2 / (2 * (variance / n).sum(0)))


def _moments(side: Binned, measures: Floats, weights: Floats) -> Floats:
    """(Count, mean, variance) x (inside, outside) x measures x columns x regions."""
    counts = side.sums(weights)
    by_bin = np.stack(
        [[counts, side.sums(weights * m), side.sums(weights * m * m)] for m in measures.T], axis=1
    )
    inside = side.in_regions(by_bin)
    n, sums, squares = np.stack([inside, by_bin.sum(-1, keepdims=True) - inside], axis=1)
    n = np.maximum(n, 1)
    return np.stack([n, sums / n, np.abs(squares / n - (sums / n) ** 2) + TINY])


def _additive_fit(sides: Sides, Y: Floats, weights: Floats, usable: Bools) -> Floats:
    """Fitted values of a ridge regression on each bin's mean outcome."""
    cells = np.vstack([side.cells[:, usable] for side in sides])

    def in_own_bins(values: Floats) -> Floats:
        sums = np.bincount(cells.ravel(), np.repeat(values, cells.shape[1]))
        return sums.astype(np.float64)[cells]

    counts, fitted = in_own_bins(weights) + _PRIOR_ROWS, np.empty_like(Y)
    for k, y in enumerate(Y.T):
        level = weights @ y / weights.sum()
        Z = in_own_bins(weights * (y - level)) / counts
        gram = (Z.T * weights) @ Z
        ridge = np.diag(0.01 * gram.diagonal() + _PRIOR_ROWS * y.var() + TINY)
        fitted[:, k] = level + Z @ np.linalg.solve(gram + ridge, Z.T @ (weights * (y - level)))
    return fitted


def other_labels(pair: Pair, region: int, importance: float) -> Difference:
    """The finding for a region of the pair's column."""
    reference, source = pair.names
    inside = [side.within(pair.place, region) for side in pair.sides]
    labels, label = [side.values[:, LABEL] for side in pair.sides], pair.terms.quoted(LABEL)
    a, b = labels[0][inside[0]], labels[1][inside[1]]
    condition = pair.sides[0].condition(pair.place, region, pair.terms, len(a) + len(b))
    if pair.terms.classes is None:
        room = abs(a.mean() - b.mean()) / 20
        means = [number(rounded_within(each.mean(), room)) for each in (a, b)]
        fact = f"{label} averages {means[1]} in {source} and {means[0]} in {reference}"
        visible = abs(a.mean() - b.mean()) > 0.25 * labels[0].std()
        bars = pair.averages(labels, f"mean of {label}", shares=False)
    else:
        width = 1 + int(max(a.max(), b.max()))
        shares = np.array([np.bincount(y.astype(np.intp), None, width) / len(y) for y in (a, b)])
        code = width - 1 - int(np.round(np.abs(shares[0] - shares[1])[::-1], 9).argmax())
        hits = [(y == code) * 1.0 for y in labels]
        value = pair.terms.category(LABEL, code, hits[0].sum() + hits[1].sum()) or "a rare class"
        fact = f"{label} is {value} {pair.in_shares(shares[:, code])}"
        visible = abs(shares[0, code] - shares[1, code]) > 0.1
        bars = pair.averages(hits, f"rows where {label} is {value}", shares=True)
    if not visible:
        fact = f"{label} follows the other columns differently in {source} than in {reference}"
    sentence = (
        f"Where {pair.quoted} is {condition or 'one of its rarer values'}, {fact}; this misleads "
        "a pooled model, so check how those rows were labelled."
    )
    return pair.difference("relation", inside[1].mean(), importance, sentence, bars=bars)


def reversed_labels(pair: Pair) -> Difference:
    reference, source = pair.names
    sentence = (
        f"{pair.quoted} goes with the columns the opposite way in {source} and in {reference}; "
        "this misleads a model, so check whether it is coded the other way round."
    )
    return pair.difference("relation", 1, 1, sentence, bars=None)
