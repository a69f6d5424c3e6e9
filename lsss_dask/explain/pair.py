"""One column on both sides of a comparison: its values, its chart, and a finding about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.explain.bins import FIRST_ORDINARY, MISSING, OTHER, Binning, Sides, sorted_present
from lsss_dask.explain.findings import Bars, Difference, Kind
from lsss_dask.explain.terms import (
    FEWEST_QUOTED,
    LABEL,
    Terms,
    capitalised,
    percent,
    rounded,
)

_WEAK = 0.25  # a column with less of the best column's strength hardly matters
_MOST_BARS, _FEWEST_AVERAGED = 7, 5


@dataclass(frozen=True, eq=False)
class Pair:
    """One column on both sides. Whatever comes in twos has the reference first, then the source."""

    sides: Sides
    place: int
    terms: Terms
    names: tuple[str, str]
    strength: float  # how well the column predicts the label, as a share of the best column's
    size: float  # the share of rows in which the sides differ
    isolated: bool  # few other columns differ, which real populations seldom manage
    among_peers: bool  # the reference is the other sources, whose faults are not this one's

    @property
    def binning(self) -> Binning:
        return self.sides[0].binnings[self.place]

    @property
    def column(self) -> int:
        return self.binning.column

    @property
    def quoted(self) -> str:
        return self.terms.quoted(self.column)

    @property
    def matters(self) -> bool:
        return self.strength >= _WEAK

    @cached_property
    def present(self) -> list[Floats]:
        """The values that are not missing, sorted."""
        return [sorted_present(side.values[:, self.place]) for side in self.sides]

    def in_shares(self, shares: Any, first: int = 1) -> str:
        """Words such as "in 30% of rows in the source and 2% in the target"."""
        one, other = percent(shares[first]), percent(shares[1 - first])
        rows = {"0%": "no rows", "100%": "every row"}.get(one, f"{one} of rows")
        other = {"0%": "none", "100%": "all"}.get(other, other)
        return f"in {rows} in {self.names[first]} and {other} in {self.names[1 - first]}"

    def advised(self, fact: str, advice: str) -> str:
        """A sentence of the fact, whether the column matters, and what to do."""
        if self.column == LABEL:
            return f"{fact}; {advice}."
        if self.matters:
            return f"{fact}; it matters for prediction, so {advice}."
        return f"{fact}; it says little about the label, but {advice}."

    def importance(self, size: float, fault: bool = False) -> float:
        """The importance of a difference in this column. Any fault comes before anything else."""
        harm = size * (_WEAK + (1 - _WEAK) * self.strength)
        return 0.51 + 0.49 * harm if fault else 0.4 * harm

    def difference(
        self, kind: Kind, size: float, importance: float, sentence: str, **more: Any
    ) -> Difference:
        """The finding, with a chart of the share of rows unless `more` has other bars."""
        size, importance = round(float(size), 3), round(float(importance), 4)
        fields = more if "bars" in more else {"bars": self._shares(), **more}
        name = self.terms.name(self.column)
        return Difference(name, kind, size, importance, capitalised(sentence), **fields)

    def averages(self, outcomes: list[Floats], measure: str, shares: bool) -> Bars:
        """A chart of the mean outcome in each range or category."""

        def means(side: int) -> tuple[float | None, ...]:
            bins = self.sides[side].bins(self.place)
            groups = (outcomes[side][np.isin(bins, bar)] for bar in self._bars.values())
            return tuple(
                rounded(each.mean(), 4) if len(each) >= _FEWEST_AVERAGED else None
                for each in groups
            )

        return Bars(measure, tuple(self._bars), means(0), means(1), shares)

    def _shares(self) -> Bars:
        shares = (side.counts[self.place] / len(side) for side in self.sides)
        a, b = (tuple(round(float(s[bar].sum()), 4) for bar in self._bars.values()) for s in shares)
        return Bars("share of rows", tuple(self._bars), a, b)

    @cached_property
    def _bars(self) -> dict[str, Ints]:
        """The bins of each bar, by its tick. Both sides have an equal say, however small one is."""
        counts = self.sides[0].counts[self.place] + self.sides[1].counts[self.place]
        a, b = (side.counts[self.place] / len(side) for side in self.sides)
        ordinary = FIRST_ORDINARY + np.flatnonzero(counts[FIRST_ORDINARY:])
        if self.binning.categorical:
            order = np.argsort(-(abs(a - b) + np.maximum(a, b) / 4)[ordinary], kind="stable")
            groups = list(ordinary[order[:_MOST_BARS], None])
        elif len(ordinary) <= _MOST_BARS:
            groups = list(ordinary[:, None])
        else:
            mass = (a + b)[ordinary]
            bar = ((np.cumsum(mass) - mass / 2) / mass.sum() * _MOST_BARS).astype(np.intp)
            groups = np.split(ordinary, np.flatnonzero(np.diff(bar)) + 1)
        bars = {}
        for bins in [*groups, np.array([OTHER]), np.array([MISSING])]:
            if counts[bins].any() and (tick := self._tick(bins)):
                bars[tick] = bins
        rest = np.setdiff1d(np.flatnonzero(counts), np.concatenate([[], *bars.values()]))
        return {**bars, "others": rest} if len(rest) else bars

    def _tick(self, bins: Ints) -> str | None:
        """A bar's only value, its range or its category; or None if that is too rare to quote."""
        values = np.concatenate(
            [side.values[np.isin(side.bins(self.place), bins), self.place] for side in self.sides]
        )
        if not self.binning.categorical and len(values) >= FEWEST_QUOTED and np.ptp(values) == 0:
            return self.terms.value(self.column, rounded(values[0], 7))
        condition = self.binning.condition(bins, self.terms, len(values))
        return condition and re.sub(r"^\w+ (\S+) and \w+ \w+", r"\1 to", condition)
