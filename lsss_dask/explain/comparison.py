"""One source against its reference: which columns differ, and in what order to list them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.explain import relation
from lsss_dask.explain.bins import FIRST_ORDINARY, Sides
from lsss_dask.explain.diagnosis import diagnose
from lsss_dask.explain.evidence import (
    TINY,
    design_effects,
    matching_weights,
    threshold,
    unequal_shares,
)
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import LABEL, Terms

_MANY_SOURCES = 24  # of more, each gets a briefer list
_MOST_LISTED, _MOST_OF_MANY = 10, 2
_LEAST_SIZE = 0.05  # with enough rows, smaller shifts are real and of no interest


@dataclass(frozen=True, eq=False)
class Comparison:
    sides: Sides
    terms: Terms
    names: tuple[str, str]
    n_sources: int
    among_peers: bool

    def differences(self, site_specific: Bools) -> tuple[Difference, ...]:
        """The findings, most important first. Sites differ for real in the columns marked."""
        if not all(map(len, self.sides)):
            return ()
        most = _MOST_LISTED if self.n_sources <= _MANY_SOURCES else _MOST_OF_MANY
        by_column: dict[str, int] = {}  # of a column's features, the one that differs most
        for place in np.argsort(-self.sizes, kind="stable")[
            : np.count_nonzero(self.sizes)
        ].tolist():
            by_column.setdefault(self.terms.name(self.sides[0].binnings[place].column), place)
        places = list(by_column.values())[: 2 * most]
        third = np.sort(np.r_[self.sizes[self._is_feature], 0, 0, 0])[-3]
        isolated = (self.sizes > 1.8 * third) & ~site_specific
        found = {p: diagnose(self._pair(p, isolated[p])) for p in places}
        listed = [*self._with_echoes_demoted(found), *self._relations(found, 1 + most // 4)]
        listed.sort(key=lambda each: -each.importance)
        return tuple(
            each if rank < 0.4 * most else replace(each, bars=None)
            for rank, each in enumerate(listed[:most])
        )

    @cached_property
    def sizes(self) -> Floats:
        """For each column, the share of rows that differ, or 0 if chance explains it."""
        return self._sizes([side.counts for side in self.sides])

    def _sizes(self, counts: list[Floats]) -> Floats:
        rows = self.sides[0]
        a, b = (n / effect[:, None] for n, effect in zip(counts, self._design_effects, strict=True))
        n_a, n_b = a.sum(1, keepdims=True) + TINY, b.sum(1, keepdims=True) + TINY
        in_a, in_b = rows.in_regions(a), rows.in_regions(b)
        evidence = unequal_shares(in_a, n_a, in_b, n_b) * rows.valid_regions
        sizes = (np.abs(in_a / n_a - in_b / n_b) * rows.valid_regions).max(1)
        # Categories' gaps add up, less what chance alone would give.
        chance = np.sqrt((a + b) / (n_a + n_b) * (1 / n_a + 1 / n_b))
        moved = np.maximum(np.abs(a / n_a - b / n_b) - chance, 0).sum(1) / 2
        categorical = np.array([each.categorical for each in rows.binnings])
        sizes = np.maximum(sizes, moved * categorical)
        shifted = (evidence.max(1) > self._threshold) & (sizes >= _LEAST_SIZE)
        # Gaps and codes count however few they are, and only columns that have any are tested.
        tested = (a + b)[:, :FIRST_ORDINARY] > 0
        tested[categorical, -1] = False
        n_tests = tested.mean() * 2 * self._n_tests
        gaps = (evidence[:, :FIRST_ORDINARY] * tested).max(1) > threshold(n_tests)
        return np.asarray(sizes * (shifted | gaps))

    @property
    def _is_feature(self) -> Bools:
        columns = (each.column for each in self.sides[0].binnings)
        return np.array([each != LABEL and self.terms.is_readable(each) for each in columns])

    @property
    def _n_tests(self) -> int:
        """The number of tests, counting the columns that screening passed over too."""
        return (self.terms.schema.n_features + 1) * self.n_sources

    @property
    def _threshold(self) -> float:
        return threshold(self._n_tests)

    @cached_property
    def _design_effects(self) -> list[Floats]:
        return [design_effects(side) for side in self.sides]

    @cached_property
    def _strengths(self) -> Floats:
        labelled = self.sides[0].labelled
        return relation.strengths(self.sides) if labelled else np.ones(len(self.sizes))

    def _pair(self, place: int, isolated: bool = False) -> Pair:
        strength, size = float(self._strengths[place]), float(self.sizes[place])
        return Pair(
            self.sides, place, self.terms, self.names, strength, size, isolated, self.among_peers
        )

    def _with_echoes_demoted(self, found: dict[int, Difference]) -> list[Difference]:
        """The findings, in which a shift that only follows from the largest ranks far below it."""
        real = [p for p, each in found.items() if not each.is_fault and self.sizes[p] < 0.9]
        if len(real) < 2:
            return list(found.values())
        weights = matching_weights(self.sides, real[0])
        left = self._sizes([side.sums(w) for side, w in zip(self.sides, weights, strict=True)])
        echoes = [p for p in real[1:] if found[p].kind in ("shift", "label") and not left[p]]
        ceiling = found[real[0]].importance
        return [
            replace(each, importance=min(each.importance, ceiling) / 2) if p in echoes else each
            for p, each in found.items()
        ]

    def _relations(self, found: dict[int, Difference], most: int) -> Iterator[Difference]:
        """Yield regions with other labels, setting each aside since it distorts other columns."""
        if not self.sides[0].labelled:
            return
        effects = np.max(self._design_effects, axis=0)
        worth = self._is_feature / np.maximum(effects, effects[LABEL])
        for place, each in found.items():
            if each.is_fault or each.kind in ("units", "offset", "placeholder"):
                worth[place] = 0  # it does not mean the same on both sides
        if relation.is_reversed(self.sides, worth):
            yield relation.reversed_labels(self._pair(LABEL))
            return
        shifted = [p for p in found if worth[p]][:1] + ([LABEL] if self.sizes[LABEL] else [])
        sides, importance = self.sides, 0.5
        for _ in range(most):
            if not (best := relation.disagreement(sides, worth, shifted, self._threshold + 0.7)):
                return
            importance = min(0.05 + 1.5 * best.effect, 0.99 * importance)
            yield relation.other_labels(self._pair(best.place), best.region, importance)
            worth[best.place] = 0
            a, b = (side[~side.within(best.place, best.region)] for side in sides)
            sides = a, b
