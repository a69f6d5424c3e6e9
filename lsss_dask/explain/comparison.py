"""One source against its reference: which columns differ, and in what order to list them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.explain import contrasts, evidence, relation
from lsss_dask.explain.bins import Sides
from lsss_dask.explain.diagnosis import diagnose
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.terms import Terms

_MANY_SOURCES = 24  # of more, each gets a briefer look
_MOST_LISTED, _MOST_OF_MANY, _MOST_CHARTED = 10, 2, 4
_LEAST_SIZE = 0.05  # with enough rows, smaller shifts are real and of no interest


@dataclass(frozen=True, eq=False)
class Comparison:
    sides: Sides
    terms: Terms
    names: tuple[str, str]
    importances: Floats | None
    n_sources: int
    among_peers: bool = False

    def found(self, varying: Bools | None = None) -> tuple[Difference, ...]:
        """`varying` marks the columns in which sites are known to differ for real."""
        differs, sizes = self.differing
        if not all(map(len, self.sides)):
            return ()
        thorough = self.n_sources <= _MANY_SOURCES
        most = _MOST_LISTED if thorough else _MOST_OF_MANY
        places = np.flatnonzero(differs)
        places = places[np.argsort(-sizes[places], kind="stable")][: 4 * most if thorough else most]
        # A real difference between two populations seldom stays within one or two columns.
        third = np.sort(np.append((sizes * differs)[: self.n_features], [0] * 3))[-3]
        alone = (sizes > 1.8 * third) & ~(np.False_ if varying is None else varying)
        found = {}
        for place in places.tolist():
            found[place] = diagnose(self._pair(place), sizes[place], bool(alone[place]))
        listed = [*self._without_echoes(found, sizes), *self._relations(found, differs, thorough)]
        listed.sort(key=lambda each: -each.importance)
        charted = _MOST_CHARTED if thorough else 1
        return tuple(
            each if rank < charted else replace(each, bars=None)
            for rank, each in enumerate(listed[:most])
        )

    @property
    def n_features(self) -> int:
        return len(self.sides[0].binnings) - self.sides[0].labelled

    @property
    def threshold(self) -> float:
        """Screened columns count too, since they were looked at."""
        return evidence.needed((self.terms.schema.n_features + 1) * self.n_sources)

    @cached_property
    def design_effects(self) -> list[Floats]:
        return [evidence.design_effects(side) for side in self.sides]

    @cached_property
    def strengths(self) -> Floats:
        if self.importances is not None and self.importances.max() > 0:
            columns = [each.column for each in self.sides[0].binnings[: self.n_features]]
            shares = np.maximum(self.importances[columns], 0) / self.importances.max()
            return np.append(np.sqrt(shares), 1)
        if not self.sides[0].labelled:
            return np.ones(self.n_features)
        return contrasts.strengths(self.sides)

    def _pair(self, place: int) -> Pair:
        strength = float(self.strengths[place])
        return Pair(self.sides, place, self.terms, self.names, strength, self.among_peers)

    def _counts(self, matched_on: int | None = None) -> list[Floats]:
        """What the rows are worth, if need be with one column made alike on both sides."""
        counts = [side.counts for side in self.sides]
        if matched_on is not None:
            weights = evidence.matching_weights(*(side.bins(matched_on) for side in self.sides))
            counts = [side.sums(w) for side, w in zip(self.sides, weights, strict=True)]
        return [n / effect[:, None] for n, effect in zip(counts, self.design_effects, strict=True)]

    @cached_property
    def differing(self) -> tuple[Bools, Floats]:
        """For each column, whether it differs by more than chance, and for what share of rows."""
        counts = self._counts()
        spread, sizes = evidence.unequal_spread(self.sides, *counts)
        gaps, n_tests = evidence.unequal_gaps(self.sides, *counts)
        n_tests *= self.n_sources * -(-self.terms.schema.n_features // self.n_features)
        differs = (spread > self.threshold) & (sizes >= _LEAST_SIZE)
        return differs | (gaps > evidence.needed(n_tests)), sizes

    def _without_echoes(self, found: dict[int, Difference], sizes: Floats) -> list[Difference]:
        """A shift that only follows from the largest one ranks far below it."""
        shifts = [p for p, each in found.items() if each.kind in ("shift", "label")]
        real = [p for p, each in found.items() if not each.is_fault and sizes[p] < 0.9]
        if len(real) < 2 or not shifts:
            return list(found.values())
        cause = real[0]
        left = evidence.unequal_spread(self.sides, *self._counts(matched_on=cause))[0]
        echoes = {p for p in shifts if p != cause and left[p] < self.threshold}
        ceiling = found[cause].importance
        return [
            replace(each, importance=round(min(each.importance, ceiling) / 2, 4))
            if p in echoes
            else each
            for p, each in found.items()
        ]

    def _relations(
        self, found: dict[int, Difference], differs: Bools, thorough: bool
    ) -> list[Difference]:
        if not self.sides[0].labelled:
            return []
        usable = np.arange(len(differs)) < self.n_features
        for place, each in found.items():
            usable[place] &= not each.is_fault and each.kind not in (
                "units",
                "offset",
                "placeholder",
            )
        if not usable.any():
            return []
        effects = np.max(self.design_effects, axis=0)
        search = relation.Search(
            self.sides,
            usable,
            shifted=next((p for p in found if usable[p]), None),
            rebalance=bool(differs[-1]),
            design_effects=np.maximum(effects, effects[-1]),
            threshold=self.threshold + 0.7,
            single_threshold=evidence.needed(self.n_sources),
            thorough=thorough,
        )
        return list(search.differences(self._pair))
