"""The columns that set a source apart from its reference, most important first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.explain import contrasts, evidence, relation
from lsss_dask.explain.bins import Binned, Sides, numbered, thinned
from lsss_dask.explain.diagnosis import diagnose
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.pair import Pair
from lsss_dask.explain.screening import MOST_COLUMNS, affordable, outcomes, telling_columns
from lsss_dask.explain.terms import Terms

_MOST_ROWS, _ROWS_OF_ALL_SOURCES, _FEWEST_ROWS = 5000, 60_000, 200
_MANY_SOURCES = 24  # of more, each gets a briefer look
_MOST_LISTED, _MOST_OF_MANY, _MOST_CHARTED = 10, 2, 4
_LEAST_SIZE = 0.05  # with enough rows, smaller shifts are real and of no interest


def differences(
    reference: Rows,
    source: Rows,
    terms: Terms,
    *,
    names: tuple[str, str] = ("the target", "the source"),
    importances: Floats | None = None,
    n_sources: int = 1,
) -> tuple[Difference, ...]:
    """How a uniform sample of a source differs from one of its reference.

    `importances` are a model's, one for each column. `n_sources` is the number of such
    comparisons in the job, over all of which false alarms are held down.
    """
    if not (len(reference) and len(source)):
        return ()
    rows, (first, second) = _binned([reference, source], [_most_rows(n_sources)] * 2, terms)
    return _Comparison((rows[first], rows[second]), terms, names, importances, n_sources).found()


def differences_of_each(
    reference: Rows | None,
    sources: Sequence[Rows],
    terms: Terms,
    *,
    names: Sequence[str] | None = None,
    importances: Floats | None = None,
) -> list[tuple[Difference, ...]]:
    """The `differences` of each source from the target, or with None from the other sources."""
    most = _most_rows(len(sources))
    most_compared = min(3 * most, _MOST_ROWS)
    samples = [*sources] if reference is None else [*sources, reference]
    limits = [*[most] * len(sources), most_compared][: len(samples)]
    rows, spans = _binned(samples, limits, terms)
    target = None if reference is None else rows[spans[-1]]
    pool = thinned(len(rows), 2 * most_compared)
    found = []
    for span, name in zip(spans, names or ["the source"] * len(sources), strict=False):
        against = target
        if against is None:
            others = pool[(pool < span.start) | (pool >= span.stop)]
            against = rows[others[thinned(len(others), most_compared)]]
        both = ("the other sources" if target is None else "the target", name)
        sides = against, rows[span]
        comparison = _Comparison(sides, terms, both, importances, len(sources), target is None)
        found.append(comparison.found() if min(map(len, sides)) else ())
    return _without_mirrors(found) if target is None else found


def _without_mirrors(found: list[tuple[Difference, ...]]) -> list[tuple[Difference, ...]]:
    """One source's fault makes every other source differ from the rest in that column."""
    faulty = {each.column for own in found for each in own if each.is_fault}
    return [tuple(d for d in own if d.is_fault or d.column not in faulty) for own in found]


def _most_rows(n_sources: int) -> int:
    return int(np.clip(_ROWS_OF_ALL_SOURCES // (2 * n_sources), _FEWEST_ROWS, _MOST_ROWS))


def _binned(
    samples: Sequence[Rows], limits: Sequence[int], terms: Terms
) -> tuple[Binned, list[slice]]:
    """All rows in the same bins, and where each sample is among them."""
    labelled = all(sample.y is not None for sample in samples)
    by_subject = any("subject" in sample.extra for sample in samples)
    parts, n_subjects = [], 0
    for sample, most in zip(samples, limits, strict=True):
        part = replace(sample, frame=None)[affordable(sample.X, most, 1 / len(samples))]
        extra = {"subject": n_subjects + _subjects(part)} if by_subject else {}
        parts.append(Rows(part.X, part.y if labelled else None, extra))
        n_subjects += len(part)
    rows, sizes = Rows.stack(parts), [len(part) for part in parts]
    ends = np.cumsum(sizes).tolist()
    spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
    return Binned.of(rows, _worth_a_look(rows, sizes, terms), terms), spans


def _subjects(rows: Rows) -> Ints:
    return numbered(rows.extra["subject"]) if "subject" in rows.extra else np.arange(len(rows))


def _worth_a_look(rows: Rows, sizes: Sequence[int], terms: Terms) -> Ints:
    if rows.X.shape[1] <= MOST_COLUMNS:
        return np.arange(rows.X.shape[1])
    # Many sources take turns in a few groups, in which a fault of one still shows.
    groups = np.repeat(np.arange(len(sizes))[::-1] % 32, sizes)
    member = (groups[:, None] == np.unique(groups)).astype(np.float64)
    contrasts = [member]
    if rows.y is not None:
        Y = outcomes(rows.y, terms.classes is None)
        Y -= Y.mean(0)
        contrasts += [Y, (member - member.mean(0)) * Y[:, :1]]
    return telling_columns(rows.X, contrasts)


@dataclass(frozen=True, eq=False)
class _Comparison:
    sides: Sides
    terms: Terms
    names: tuple[str, str]
    importances: Floats | None
    n_sources: int
    among_peers: bool = False

    def found(self) -> tuple[Difference, ...]:
        differs, sizes = self._differing()
        thorough = self.n_sources <= _MANY_SOURCES
        most = _MOST_LISTED if thorough else _MOST_OF_MANY
        places = np.flatnonzero(differs)
        places = places[np.argsort(-sizes[places], kind="stable")][: 4 * most if thorough else most]
        # A real difference between two populations seldom stays within one or two columns.
        usual = np.sort(np.append(sizes[: self.n_features] * differs[: self.n_features], [0] * 3))[
            -3
        ]
        found = {
            p: diagnose(self._pair(p), sizes[p], sizes[p] > 1.8 * usual) for p in places.tolist()
        }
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

    def _differing(self) -> tuple[Bools, Floats]:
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
