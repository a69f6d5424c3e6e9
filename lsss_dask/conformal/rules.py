"""Selection rules, and what can be done to a cut afterwards. All work on counts alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.conformal.cut import Cut, Quota, prefix, share_out
from lsss_dask.conformal.summary import Bins, ScoredRow


@dataclass(frozen=True)
class SourceCounts:
    """All that a rule may know about one source."""

    bins: Bins
    counts: Ints  # the source's, by (class, bin), for the target's classes
    target_counts: Ints  # by (class, bin)
    relevant: bool = True
    next_row: ScoredRow | None = None
    target_bins: Bins | None = None  # if `counts` are by something other than the score

    def below(self, threshold: float) -> Cut:
        weights = np.zeros(self.counts.shape)
        weights[:, : self.bins.first_from(threshold)] = 1
        return Cut(weights)


def lsss(evidence: SourceCounts) -> Cut:
    """Keep the rows that score below the worst target row, and the next one (Definition 4)."""
    if not evidence.relevant:
        return Cut(np.zeros(evidence.counts.shape))
    return replace(evidence.below(evidence.bins.worst), extra=evidence.next_row)


def peak(evidence: SourceCounts) -> Cut:
    """Keep the rows that score no worse than the best target row, where p is 1 (Section 4.2.1)."""
    return evidence.below(evidence.bins.above_best)


def instance(evidence: SourceCounts) -> Cut:
    """The rows whose own p-value is at least epsilon."""
    return evidence.below(evidence.bins.unusual)


def half(evidence: SourceCounts) -> Cut:
    """Of each class, the most rows whose mean score is at most the target's."""
    levels = evidence.bins.levels.astype(object)
    sizes = [
        _longest_prefix(counts.astype(object), levels * int(target.sum()) - levels @ target)
        if target.any()
        else 0
        for counts, target in zip(evidence.counts, evidence.target_counts, strict=True)
    ]
    return prefix(evidence.counts, np.array(sizes, np.int64))


def _longest_prefix(counts: Ints, excess: Ints) -> int:
    """The most rows, taken bin by bin, whose `excess` over the target's mean sums to 0 or less."""
    running = np.cumsum(counts * excess)
    too_far = np.flatnonzero(running > 0)
    if not len(too_far):
        return int(counts.sum())
    last = too_far[0]
    return int(counts[: last + 1].sum() + -running[last] // excess[last])


RULES: dict[str, Callable[[SourceCounts], Cut]] = {
    rule.__name__: rule for rule in (lsss, peak, half, instance)
}


def within_budget(
    cuts: Sequence[Cut], sources: Sequence[SourceCounts], max_rows: int, *, thin: bool
) -> list[Cut]:
    """Shrink the cuts to at most `max_rows` rows in all, each source and class keeping its share.

    The best-scoring rows stay, or with `thin` an even sample that stands in for the whole.
    """
    kept = [cut.kept(e.counts, e.bins) for cut, e in zip(cuts, sources, strict=True)]
    sizes = np.sum(kept, axis=2)
    if sizes.sum() <= max_rows:
        return list(cuts)
    shares = share_out(sizes.ravel(), max_rows).reshape(sizes.shape)
    shrink = _thinned if thin else _best
    return [shrink(*each) for each in zip(cuts, sources, shares, strict=True)]


def _best(cut: Cut, evidence: SourceCounts, sizes: Ints) -> Cut:
    # A rule keeps a prefix of each class, so a shorter prefix lies within it.
    available = (evidence.counts * (cut.weights > 0)).sum(axis=1)
    extra = cut.extra if cut.extra and sizes[cut.extra.code] > available[cut.extra.code] else None
    return replace(prefix(evidence.counts, np.minimum(sizes, available)), extra=extra)


def _thinned(cut: Cut, evidence: SourceCounts, sizes: Ints) -> Cut:
    cells = cut.weights > 0
    span = (evidence.counts * cells).sum(axis=1)
    # The rows that stay take over the others' weight, but never outweigh a target row for it.
    raised = np.minimum(cut.weights * (span / np.maximum(sizes, 1))[:, None], 1)
    return Cut(np.maximum(raised, cut.weights), Quota(cells, sizes, span))


def balanced(cut: Cut, evidence: SourceCounts, how: str) -> Cut:
    """Section 4.2.3: move weight between classes, keeping the total.

    "tpr" divides by the scorer's true positive rate on the class; "equal" evens the totals.
    """
    totals = class_weights(cut, evidence)
    if not totals.any():
        return cut
    if how == "tpr":
        bins = evidence.target_bins or evidence.bins
        beliefs = evidence.target_counts @ (1 - bins.levels / bins.steps)
        factors = (evidence.target_counts.sum(axis=1) + 1) / (beliefs + 0.5)
    else:
        factors = 1 / np.where(totals > 0, totals, 1)
    factors *= totals.sum() / (totals @ factors)
    extra_weight = float(factors[cut.extra.code]) if cut.extra else 1.0
    return replace(cut, weights=cut.weights * factors[:, None], extra_weight=extra_weight)


def class_weights(cut: Cut, evidence: SourceCounts) -> Floats:
    """The total weight that the cut gives to each class."""
    totals: Floats = (cut.kept(evidence.counts, evidence.bins) * cut.weights).sum(axis=1)
    if cut.extra:
        totals[cut.extra.code] += cut.extra_weight
    return totals
