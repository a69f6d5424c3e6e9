"""One column on both sides of a comparison, and its chart."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.explain.bins import Sides, round_edges, runs
from lsss_dask.explain.findings import Bars, Difference, Kind
from lsss_dask.explain.terms import (
    FEWEST_QUOTED,
    LABEL,
    Terms,
    capitalised,
    number,
    percent,
    rounded,
    rounded_within,
)

_WEAK = 0.25  # a column with less of the best column's strength hardly matters
_MOST_BARS = 7
_FEWEST_AVERAGED = 5


@dataclass(frozen=True, eq=False)
class Pair:
    """Whatever comes in twos has the reference first and the source second."""

    sides: Sides
    place: int
    terms: Terms
    names: tuple[str, str]
    strength: float  # how well the column predicts the label, as a share of the best column's
    among_peers: bool  # the reference is the other sources, whose faults are not this one's

    @property
    def column(self) -> int:
        return self.sides[0].binnings[self.place].column

    @property
    def categorical(self) -> bool:
        return self.sides[0].binnings[self.place].categorical

    @property
    def quoted(self) -> str:
        return self.terms.quoted(self.column)

    @cached_property
    def present(self) -> tuple[Floats, Floats]:
        """The values that are not missing, sorted."""
        a, b = (np.sort(side.values[:, self.place]) for side in self.sides)
        return a[: np.searchsorted(a, np.nan)], b[: np.searchsorted(b, np.nan)]

    @cached_property
    def category_counts(self) -> Ints:
        """Sides x codes."""
        width = 1 + int(max(values[-1:].sum() for values in self.present))
        return np.array([np.bincount(v.astype(np.intp), minlength=width) for v in self.present])

    def category(self, code: int) -> str | None:
        return self.terms.category(self.column, code, self.category_counts[:, code].sum())

    def shares(self, shares: Any, first: int = 1) -> str:
        """Such as "in 30% of rows in the source and 2% in the target"."""
        one, other = (
            {"0%": "none", "100%": "all"}.get(text, text)
            for text in (percent(shares[first]), percent(shares[1 - first]))
        )
        rows = {"none": "no rows", "all": "every row"}.get(one, f"{one} of rows")
        return f"in {rows} in {self.names[first]} and {other} in {self.names[1 - first]}"

    @property
    def matters(self) -> bool:
        return self.strength >= _WEAK

    def weight(self, size: float, fault: bool = False) -> float:
        """The importance of a difference. Any fault comes before anything else."""
        harm = size * (0.25 + 0.75 * self.strength)
        return 0.51 + 0.49 * harm if fault else 0.4 * harm

    def so(self, advice: str) -> str:
        """The end of a sentence."""
        if self.column == LABEL:
            return f"; {advice}."
        if self.matters:
            return f"; it matters for prediction, so {advice}."
        return f"; it says little about the label, but {advice}."

    def difference(
        self, kind: Kind, size: float, importance: float, sentence: str, **more: Any
    ) -> Difference:
        size, importance = round(float(size), 3), round(float(importance), 4)
        name = self.terms.name(self.column)
        return Difference(name, kind, size, importance, capitalised(sentence), **more)

    def bars(self, apart: float | None = None) -> Bars:
        """The share of rows in each range or category. The value `apart` gets its own bar."""
        ticks, places = self._grouped(apart)
        counts = np.array([np.bincount(each, minlength=len(ticks)) for each in places])
        used = np.flatnonzero(counts.sum(0))
        a, b = (tuple(np.round(row[used] / row.sum(), 4).tolist()) for row in counts)
        return Bars("share of rows", tuple(ticks[each] for each in used), a, b)

    def averages(self, outcomes: tuple[Floats, Floats], measure: str, shares: bool) -> Bars:
        """The mean outcome in each range or category."""
        ticks, places = self._grouped(None)
        means = [
            [_mean(outcome[place == bar]) for bar in range(len(ticks))]
            for outcome, place in zip(outcomes, places, strict=True)
        ]
        used = [bar for bar, both in enumerate(zip(*means, strict=True)) if both != (None, None)]
        a, b = (tuple(side[bar] for bar in used) for side in means)
        return Bars(measure, tuple(ticks[bar] for bar in used), a, b, shares)

    def _grouped(self, apart: float | None) -> tuple[list[str], list[Ints]]:
        columns = [side.values[:, self.place] for side in self.sides]
        if self.categorical:
            ticks, codes = self._shown_categories()
            lookup = np.full(self.category_counts.shape[1], len(codes))
            lookup[codes] = np.arange(len(codes))
            places = [lookup[np.nan_to_num(values).astype(np.intp)] for values in columns]
        else:
            ticks, edges = self._ranges(apart)
            places = [np.searchsorted(edges, values) for values in columns]
        for place, values in zip(places, columns, strict=True):
            place[values == apart] = len(ticks)
            place[np.isnan(values)] = len(ticks) + 1
        return [*ticks, f"exactly {number(apart or 0)}", "missing"], places

    def _shown_categories(self) -> tuple[list[str], list[int]]:
        shares = self.category_counts / [[len(side)] for side in self.sides]
        order = np.argsort(-np.abs(shares[0] - shares[1]) - shares.max(0) / 4, kind="stable")
        named = {code: name for code in order[:50].tolist() if (name := self.category(code))}
        codes = list(named)[:_MOST_BARS]
        return [*(named[code] for code in codes), "others"], codes

    def _ranges(self, apart: float | None) -> tuple[list[str], Floats]:
        """Both sides have an equal say in the edges, however few rows one has."""
        kept = [values[values != apart] for values in self.present]
        distinct, counts = runs(np.sort(np.concatenate(kept)))
        if 0 < len(distinct) <= _MOST_BARS and counts.min() >= FEWEST_QUOTED:
            return [number(rounded(value, 7)) for value in distinct], distinct[:-1]
        even = [v[np.arange(200) * len(v) // 200] for v in kept if len(v)]
        n_bars = min(_MOST_BARS, max(sum(map(len, kept)) // 10, 2))
        edges = round_edges(np.sort(np.concatenate([[], *even])), n_bars)
        if len(even) == 2:
            low, high = sorted(even, key=lambda values: values[100])
            if low[-5] < high[4]:  # they hardly overlap, so each gets ranges of its own
                between_them = rounded_within((low[-5] + high[4]) / 2, (high[4] - low[-5]) / 2.1)
                edges = np.unique([*round_edges(low, 3), between_them, *round_edges(high, 3)])
        marks = [number(edge) for edge in edges]
        if not marks:
            return ["has a value"], edges
        between = [f"{low} to {high}" for low, high in pairwise(marks)]
        return [f"up to {marks[0]}", *between, f"above {marks[-1]}"], edges


def _mean(values: Floats) -> float | None:
    return rounded(values.mean(), 4) if len(values) >= _FEWEST_AVERAGED else None
