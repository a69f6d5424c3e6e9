"""The arithmetic that compares how the label goes with each column on two sides."""

from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.explain.bins import FIRST_ABOVE, N_BINS, N_ORDINARY, Binned, Sides, in_regions
from lsss_dask.explain.screening import outcomes

FEWEST_ROWS = 6  # on each side, in a region and outside it
_MOST_PREDICTORS = 16


class Contrast(NamedTuple):
    """Measures x columns x regions: the gap between the sides in a region, and outside it."""

    evidence: Floats  # that the two gaps differ
    inside: Floats  # in standard deviations
    outside: Floats
    dip: Floats  # columns x regions: the evidence that the last measure is low, on sides pooled


def label_outcomes(*sides: Binned) -> Floats:
    labels = np.concatenate([side.values[:, -1] for side in sides])
    Y = outcomes(labels, numeric=not sides[0].binnings[-1].categorical)
    return np.asarray(Y - Y.mean(0))


def strengths(sides: Sides) -> Floats:
    """How well each column alone predicts the label, as a share of the best one's correlation."""
    explained = np.zeros(len(sides[0].binnings))
    for side in sides:
        Y = label_outcomes(side)
        between = sum((side.sums(y) ** 2 / np.maximum(side.counts, 1)).sum(1) for y in Y.T)
        free = np.count_nonzero(side.counts, axis=1) - 1
        chance = (free + np.sqrt(2 * free)) / len(side)
        explained = np.maximum(explained, between / ((Y**2).sum() + 1e-12) - chance)
    best = explained[:-1].max()
    return np.sqrt(np.minimum(explained / best, 1)) if best else np.ones(len(explained))


def trends(side: Binned) -> Floats:
    """For each column, the z of the label's trend along its bins."""
    y = side.bins(-1) - side.bins(-1).mean()
    steps = np.arange(N_BINS) - (side.counts @ np.arange(N_BINS) / len(side))[:, None]
    variance = (side.counts * steps**2).sum(1) * y.var()
    found: Floats = (side.sums(y) * steps).sum(1) / np.sqrt(variance + 1e-12)
    return found


def additive_fit(sides: Sides, Y: Floats, weights: Floats, usable: Bools) -> Floats:
    """Ridge regression on each bin's mean outcome. It is blind to the side, so it favours none."""
    cells = np.vstack([side.cells[:, usable] for side in sides])
    n_first, fitted = len(sides[0]), np.empty_like(Y)

    def sums(values: Floats) -> Floats:
        return sides[0].sums(values[:n_first]) + sides[1].sums(values[n_first:])

    counts = sums(weights) + 10  # which shrinks the means of small bins
    for k, y in enumerate(Y.T):
        level = weights @ y / weights.sum()
        Z = (sums(weights * (y - level)) / counts).ravel()[cells]
        gram = (Z.T * weights) @ Z
        ridge = np.diag(0.01 * gram.diagonal() + 10 * y.var() + 1e-9)
        fitted[:, k] = level + Z @ np.linalg.solve(gram + ridge, Z.T @ (weights * (y - level)))
    return fitted


def split_fits(side: Binned, splits: list[Bools], strength: Floats) -> list[float]:
    """How much of the label two linear models explain, one on each side of each split."""
    Y, best = label_outcomes(side), np.argsort(-strength[:-1], kind="stable")[:_MOST_PREDICTORS]
    means = (side.sums(Y[:, 0]) / (side.counts + 10)).ravel()
    Z = np.column_stack([side.cells[:, best], means[side.cells[:, best]]])
    Z = np.column_stack([(Z - Z.mean(0)) / (Z.std(0) + 1e-12), np.ones(len(Z))])
    ridge = 3 * np.eye(Z.shape[1])

    def explained(rows: Bools) -> float:
        some = Z[rows]
        products = some.T @ Y[rows]
        return float((products * np.linalg.solve(some.T @ some + ridge, products)).sum())

    return [explained(split) + explained(~split) for split in splits]


def contrast(sides: Sides, measures: Floats, weights: Floats) -> Contrast:
    """`measures` and `weights` have the reference's rows and then the source's."""
    n_first = len(sides[0])
    a = _moments(sides[0], measures[:n_first], weights[:n_first])
    b = _moments(sides[1], measures[n_first:], weights[n_first:])
    (n_a, sum_a, squares_a), (n_b, sum_b, squares_b) = _in_and_out(a), _in_and_out(b)
    enough = _broad(sides[0]) & (np.minimum(n_a, n_b).min(0) >= FEWEST_ROWS)
    n_a, n_b = np.maximum(n_a, 1), np.maximum(n_b, 1)
    mean_a, mean_b, n = sum_a / n_a, sum_b / n_b, n_a + n_b
    means = (sum_a + sum_b) / n
    pooled = np.abs((squares_a + squares_b) / n - means**2) + 1e-12
    # The larger of a side's own and the pooled variance: either alone trusts a lucky few rows.
    variance = np.maximum(squares_a / n_a - mean_a**2, pooled) / n_a
    variance += np.maximum(squares_b / n_b - mean_b**2, pooled) / n_b
    gaps = mean_b - mean_a
    evidence = enough * (gaps[0] - gaps[1]) ** 2 / (2 * variance.sum(0))
    # A slope that differs all along a column is put down to the region above its middle.
    for_slope = [
        each for each, b in enumerate(sides[0].binnings) if not b.categorical and len(b.marks) > 4
    ]
    middle = FIRST_ABOVE + np.array(
        [len(sides[0].binnings[each].marks) // 2 for each in for_slope], np.intp
    )
    at = slice(None), for_slope, middle
    evidence[at] = np.maximum(evidence[at], enough[at] * _unequal_slopes(a, b)[:, for_slope])
    spread = np.sqrt((pooled * n).sum(0) / n.sum(0))
    dip = np.maximum(means[1] - means[0], 0) ** 2 / (2 * (pooled / n).sum(0))
    return Contrast(evidence, gaps[0] / spread, gaps[1] / spread, (dip * enough)[-1])


def _moments(side: Binned, measures: Floats, weights: Floats) -> Floats:
    """(Count, sum, sum of squares) x measures x columns x bins."""
    counts = side.counts if (weights == 1).all() else side.sums(weights)
    sums = [[counts, side.sums(weights * m), side.sums(weights * m * m)] for m in measures.T]
    return np.swapaxes(sums, 0, 1)


def _in_and_out(moments: Floats) -> Floats:
    """(Count, sum, sum of squares) x (inside, outside) x measures x columns x regions."""
    inside = in_regions(moments)
    return np.stack([inside, moments.sum(-1, keepdims=True) - inside], axis=1)


def _unequal_slopes(a: Floats, b: Floats) -> Floats:
    """Measures x columns: the evidence that the slopes along the ordinary bins differ."""
    slopes, variance = [], np.zeros(a.shape[1:3])
    pooled = (a + b)[2, ..., :N_ORDINARY] / np.maximum((a + b)[0, ..., :N_ORDINARY], 1)
    for n, sums, squares in (a[..., :N_ORDINARY], b[..., :N_ORDINARY]):
        steps = np.arange(N_ORDINARY) - (n @ np.arange(N_ORDINARY) / (n.sum(-1) + 1e-9))[..., None]
        spread = (n * steps**2).sum(-1) + 1e-9
        slopes.append((sums * steps).sum(-1) / spread)
        own, shared = ((each * steps**2).sum(-1) for each in (squares, n * pooled))
        variance += np.maximum(own, shared) / spread**2
    evidence: Floats = (slopes[0] - slopes[1]) ** 2 / (2 * variance + 1e-12)
    return evidence + 1  # one test, where regions pay for being many


def _broad(side: Binned) -> Bools:
    """The regions to try: not one narrow range amid many."""
    broad = side.meaningful.copy()
    broad[[not each.categorical and len(each.marks) > 8 for each in side.binnings], :N_ORDINARY] = (
        False
    )
    return broad
