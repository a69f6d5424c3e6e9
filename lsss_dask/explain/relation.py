"""Where the same values of a column go with other labels in the source."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.explain import contrasts
from lsss_dask.explain.bins import Sides, in_regions, opposite
from lsss_dask.explain.contrasts import FEWEST_ROWS, Contrast, label_outcomes
from lsss_dask.explain.evidence import matching_weights
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import LABEL, number, rounded_within

_LEAST_EFFECT = 0.08  # in the label's standard deviations, over all rows
_RIVAL_COLUMNS, _RIVAL_REGIONS = 8, 4


@dataclass(frozen=True, eq=False)
class Search:
    sides: Sides
    usable: Bools  # columns that mean the same on both sides
    shifted: int | None  # the column whose own distribution differs most, if any does
    rebalance: bool  # whether the label's differs
    design_effects: Floats
    threshold: float
    single_threshold: float  # for one region that was chosen without a look at the sides
    thorough: bool

    def differences(self, pair_of: Callable[[int], Pair]) -> Iterator[Difference]:
        """Each region that is found is set aside, since it distorts every other column too."""
        if self._reversed():
            yield _reversal(pair_of(len(self.usable) - 1))
            return
        sides, usable, importance = self.sides, self.usable.copy(), 0.5
        for _ in range(3 if self.thorough else 1):
            if min(map(len, sides)) < 2 * FEWEST_ROWS or not usable.any():
                return
            if not (found := self._best(sides, usable)):
                return
            place, region, effect = found
            importance = min(0.05 + 1.5 * effect, 0.99 * importance)
            yield _described(pair_of(place), region, importance)
            usable[place] = False
            a, b = (side[~side.within(place, region)] for side in sides)
            sides = a, b

    def _best(self, sides: Sides, usable: Bools) -> tuple[int, int, float] | None:
        """A column, a region of it, and the effect that we can be sure of."""
        contrast = self._contrast(sides)
        worth = usable[:, None] / self.design_effects[:, None]
        share = in_regions(sides[1].counts) / len(sides[1])
        effect = np.abs(contrast.inside - contrast.outside) * np.sqrt(share * np.abs(1 - share))
        evidence = contrast.evidence * worth * (effect > _LEAST_EFFECT)
        # Where labels stop following the columns, the source's many rows pick the region out.
        needed, dip = np.full(share.shape, self.threshold), contrast.dip * worth
        if self.thorough and dip.max() > 2 * self.threshold:
            needed.flat[dip.argmax()] = self.single_threshold
        real = evidence > needed
        # Another mix of labels or of rows bends relations too, and is reported by itself.
        for matched in (LABEL if self.rebalance else None, self.shifted):
            if matched is not None and real.any():
                real &= self._contrast(sides, matched).evidence * worth > 0.8 * needed
        if not real.any():
            return None
        doubt = np.sqrt(needed / np.maximum(evidence, 1e-9)) / (2 if self.shifted is None else 1)
        if self.thorough:
            place, region = self._sharpest(sides, evidence.max(0), dip)
        else:
            place, region = divmod(int((evidence * real).max(0).argmax()), share.shape[1])
        cell = evidence[:, place, region].argmax(), place, region
        if abs(contrast.outside[cell]) > abs(contrast.inside[cell]):
            region = opposite(region) or region
        return place, region, float((effect * (1 - doubt) * real).max())

    def _sharpest(self, sides: Sides, evidence: Floats, dip: Floats) -> tuple[int, int]:
        """Related columns share the evidence, but only the right one splits the source cleanly."""
        plausible = evidence > min(0.6 * self.single_threshold, evidence.max() / 2)
        rivals = set()
        for score in (evidence * plausible, dip * plausible):
            for place in np.argsort(-score.max(1), kind="stable")[:_RIVAL_COLUMNS].tolist():
                regions = np.argsort(-score[place], kind="stable")[:_RIVAL_REGIONS].tolist()
                rivals |= {(place, region) for region in regions if score[place, region]}
        ordered = sorted(rivals)
        splits = [sides[1].within(*rival) for rival in ordered]
        fits = np.array(contrasts.split_fits(sides[1], splits, contrasts.strengths(sides)))
        # Any split fits a little better; the sides' disagreement must count as well.
        gains = fits / (2 * label_outcomes(sides[1]).var(0).sum() + 1e-12)
        weight = np.sqrt(len(sides[1]) / len(sides[0]))
        return ordered[int(np.argmax(gains + weight * np.array([evidence[r] for r in ordered])))]

    def _contrast(self, sides: Sides, matched_on: int | None = None) -> Contrast:
        Y = label_outcomes(*sides)
        weights = np.ones(len(Y))
        if matched_on == LABEL and not sides[0].binnings[LABEL].categorical:
            Y = np.vstack([label_outcomes(side) for side in sides])
        elif matched_on is not None:
            weights = np.concatenate(matching_weights(*(side.bins(matched_on) for side in sides)))
        if not self.thorough:
            return contrasts.contrast(sides, Y, weights)
        # Also what the columns do not explain, and whether labels follow them at all.
        fitted = contrasts.additive_fit(sides, Y, weights, self.usable)
        measures = np.column_stack([Y, Y - fitted, ((Y - fitted) * fitted).sum(1)])
        found = contrasts.contrast(sides, measures, weights)
        if self.shifted is not None:  # which changes the label's mean along related columns
            k = Y.shape[1]
            found.evidence[:k] *= found.evidence[k : 2 * k] > self.threshold / 2
        return found

    def _reversed(self) -> bool:
        """Whether nearly every column that goes with the label does so the other way round."""
        label = self.sides[0].binnings[LABEL]
        if label.categorical and len(label.marks) != 2:
            return False
        a, b = (contrasts.trends(side) / np.sqrt(self.design_effects) for side in self.sides)
        clear = self.usable & (np.minimum(a**2, b**2) > 9)
        return bool((a * b < 0)[clear].sum() >= max(3, 0.9 * clear.sum()))


def _described(pair: Pair, region: int, importance: float) -> Difference:
    reference, source = pair.names
    inside = [side.within(pair.place, region) for side in pair.sides]
    labels = [side.values[:, -1] for side in pair.sides]
    binning, label = pair.sides[0].binnings[pair.place], pair.terms.quoted(LABEL)
    n_rows = sum(int(each.sum()) for each in inside)
    condition = binning.condition(region, pair.terms, n_rows) or "has one of its rarer values"
    a, b = labels[0][inside[0]], labels[1][inside[1]]
    if pair.terms.classes is None:
        room = abs(a.mean() - b.mean()) / 20
        means = [number(rounded_within(each.mean(), room)) for each in (a, b)]
        fact = f"{label} averages {means[1]} in {source} and {means[0]} in {reference}"
        plain = abs(a.mean() - b.mean()) > 0.25 * labels[0].std()
        bars = pair.averages((labels[0], labels[1]), f"mean of {label}", shares=False)
    else:
        width = 1 + int(max(a.max(), b.max()))
        shares = np.array([np.bincount(y.astype(np.intp), None, width) / len(y) for y in (a, b)])
        code = width - 1 - int(np.round(np.abs(shares[0] - shares[1])[::-1], 9).argmax())
        hits = (labels[0] == code) * 1.0, (labels[1] == code) * 1.0
        value = pair.terms.category(LABEL, code, hits[0].sum() + hits[1].sum()) or "a rare class"
        fact = f"{label} is {value} {pair.shares(shares[:, code])}"
        plain = abs(shares[0, code] - shares[1, code]) > 0.1
        bars = pair.averages(hits, f"rows where {label} is {value}", shares=True)
    if not plain:
        fact = f"{label} follows the other columns differently in {source} than in {reference}"
    sentence = (
        f"Where {pair.quoted} {condition}, {fact}; this misleads a pooled "
        "model, so check how those rows were labelled."
    )
    return pair.difference("relation", inside[1].mean(), importance, sentence, bars=bars)


def _reversal(pair: Pair) -> Difference:
    reference, source = pair.names
    sentence = (
        f"{pair.quoted} goes with the columns the opposite way in {source} and in {reference}; "
        "this misleads a model, so check whether it is coded the other way round."
    )
    return pair.difference("relation", 1, 1, sentence)
