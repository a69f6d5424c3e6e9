"""The first pass of a selection: score a block's rows, and count them by source."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np
from dask.tokenize import tokenize

from lsss_dask import labels
from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.conformal import summary
from lsss_dask.conformal.ranksum import RankSummary
from lsss_dask.conformal.summary import Bins, ScoreSummary
from lsss_dask.data.dataset import Block
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import MOST_CELLS
from lsss_dask.data.sources import SourceInput, places_in, require_few
from lsss_dask.errors import InputError
from lsss_dask.learning.screening import Screen
from lsss_dask.models.scorers import Scorer
from lsss_dask.settings import Settings
from lsss_dask.tasks.task import Task

#: (encoded rows, their sources, each row's place among these) -> each row's likelihood ratio, or
#: one for them all, scaled to lie from 0 to 1. `auto` weighs rows in proportion. The function's
#: `stamp` identifies it in checkpoints.
LikelihoodRatios: TypeAlias = Callable[[Rows, Sequence[Label], Ints], Floats]

#: Ratios are rounded to this grid, so that their totals are counts, which add exactly.
RATIO_BINS = Bins(300, 2.0, 2.0, 2.0)


@dataclass(frozen=True)
class Scoring:
    """All that is needed to score a block: the one graph node that every block depends on."""

    scorer: Scorer
    task: Task
    bins: Bins
    ranked_target: Floats | None  # sorted scores, if the rank-sum test is wanted
    ratios: LikelihoodRatios | None
    screen: Screen | None  # marks the target's own rows, and wild labels
    stamp: str

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        task: Task,
        settings: Settings,
        stamp: str,
        ratios: Any = None,
        screen: Screen | None = None,
    ) -> Self:
        scores = scorer.target_scores
        bins = Bins.of(scores, settings.epsilon)
        ranked = np.sort(scores) if settings.method == "ranksum" else None
        stamp = tokenize(stamp, scores, bins, settings.method, ratios and ratios.stamp, screen)
        return cls(scorer, task, bins, ranked, ratios, screen, stamp)

    @property
    def n_strata(self) -> int:
        return len(self.task.strata)

    @property
    def target_counts(self) -> Ints:
        scores, codes = self.scorer.target_scores, self.scorer.target_codes
        return self.bins.histogram(scores, codes, self.n_strata)

    def codes(self, rows: Rows) -> Ints:
        """The strata of encoded rows, or `n_strata` for those that are never to be kept."""
        codes: Ints = rows.extra["stratum"]
        if rows.weights is not None:
            codes = np.where(rows.weights.astype(np.float32) > 0, codes, self.n_strata)
        if self.screen and (left_out := self.screen(rows)).any():
            codes = np.where(left_out, self.n_strata, codes)
        return codes

    def ratio_steps(self, rows: Rows, sources: Sequence[Label], places: Ints) -> Ints:
        """Each row's ratio on the grid of `RATIO_BINS`."""
        assert self.ratios
        steps = self.ratios(rows, sources, places) * RATIO_BINS.steps + 0.5
        return np.broadcast_to(steps.astype(np.int16), len(rows))


@dataclass(frozen=True)
class Reading:
    """How one input is read."""

    source: SourceInput
    skipped: tuple[Label, ...] = ()  # groups that are no sources


@dataclass(frozen=True)
class Tally:
    """One source's rows, counted."""

    source: Label  # its group, or else its input's number
    summary: ScoreSummary
    by_ratio: Ints | None = None  # by (stratum, bin of RATIO_BINS)
    with_ratio: Ints | None = None  # by (stratum, score bin): the rows whose ratio is not 0

    @property
    def cut_counts(self) -> Ints:
        """Row counts by stratum, and by the bins that a cut goes by."""
        return self.summary.counts[:-1] if self.by_ratio is None else self.by_ratio


@dataclass(frozen=True)
class ScoredRows:
    start: int
    scores: Floats
    codes: Ints  # strata; one more than the last for rows that can never be kept
    sources: tuple[Label, ...]
    source_of: Ints | None  # each row's place in `sources`, if there are groups
    ratios: Ints | None  # steps of RATIO_BINS
    weights: Floats | None  # the user's own

    def cells(self, n_strata: int) -> Ints:
        """Each row's source and code as one number."""
        if self.source_of is None:
            return self.codes
        return self.source_of * np.int16(n_strata + 1) + self.codes


@dataclass(frozen=True)
class Scored:
    """The tallies of one block or many. Rows are left out wherever they can be had again."""

    tallies: tuple[Tally, ...]
    rows: ScoredRows | None = None

    @property
    def checksum(self) -> int:
        return reduce(lambda crc, each: zlib.crc32(each.summary.counts.data, crc), self.tallies, 0)


def score(scoring: Scoring, block: Block, reading: Reading) -> Scored:
    chunks, unknown = [], Counter[tuple[Label, Label]]()
    for raw in block:
        sources, places = reading.source.sources_of(raw)
        rows = _score_rows(scoring, scoring.task.encoded(raw, block.data.name), sources, places)
        unknown += _unknown_labels(
            raw.y, rows.extra["stratum"] == scoring.n_strata, sources, places
        )
        chunks.append((sources, places, rows.extra))
    sources = labels.in_order([source for own, _, _ in chunks for source in own])
    _require_few(sources, scoring.n_strata)

    def joined(name: str, dtype: str) -> Any:
        parts = [extra[name] for _, _, extra in chunks if name in extra]
        return np.concatenate(parts, dtype=dtype, casting="unsafe") if parts else None

    source_of = None
    if block.data.schema.grouped:
        source_of = np.concatenate(
            [places_in(sources, own).astype("i2").take(at) for own, at, _ in chunks]
        )
    scored = ScoredRows(
        block.start, joined("score", "f8"), joined("code", "i2"), sources, source_of,
        joined("ratio", "i2"), joined("weight", "f4"),
    )  # fmt: skip
    tallies = _tallies(scoring, scored, joined("matched", "f8"), unknown)
    tallies = [tally for tally in tallies if tally.source not in reading.skipped]
    return Scored(tuple(tallies), scored)


def _score_rows(scoring: Scoring, rows: Rows, sources: Sequence[Label], places: Ints) -> Rows:
    scores, matched = scoring.scorer.score(rows)
    ratios = scoring.ratio_steps(rows, sources, places) if scoring.ratios else None
    return rows.assign(score=scores, matched=matched, code=scoring.codes(rows), ratio=ratios)


def _unknown_labels(
    y: Any, lacking: Any, sources: Sequence[Label], places: Ints
) -> Counter[tuple[Label, Label]]:
    """The rows of each (source, label) whose label the target lacks."""
    found = Counter[tuple[Label, Label]]()
    if lacking.any():
        names, which = labels.factorise(y[lacking], "a source")
        pairs, counts = np.unique(which * len(sources) + places[lacking], return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            found[sources[pair % len(sources)], names[pair // len(sources)]] += count
    return found


def _tallies(
    scoring: Scoring, rows: ScoredRows, matched: Floats, unknown: Counter[tuple[Label, Label]]
) -> list[Tally]:
    """Return a tally for each of the rows' sources."""
    shape = (len(rows.sources), scoring.n_strata)
    source_of = np.zeros(len(matched), np.int16) if rows.source_of is None else rows.source_of
    summaries = summary.summarise(
        rows.scores, matched, rows.codes, source_of, rows.start, scoring.bins, shape
    )
    if (target := scoring.ranked_target) is not None:
        ends = np.cumsum(np.bincount(source_of))[:-1]
        by_source = np.split(matched[np.argsort(source_of, kind="stable")], ends)
        pairs = zip(summaries, by_source, strict=True)
        summaries = [replace(each, ranks=RankSummary.of(target, own)) for each, own in pairs]
    lacking: dict[Label, Counter[Label]] = {source: Counter() for source in rows.sources}
    for (source, label), n_rows in unknown.items():
        lacking[source][label] = n_rows
    tallies = [
        Tally(source, replace(counted, unknown=summary.listed(lacking[source])))
        for source, counted in zip(rows.sources, summaries, strict=True)
    ]
    return tallies if rows.ratios is None else _with_ratios(scoring, rows, rows.ratios, tallies)


def _with_ratios(
    scoring: Scoring, rows: ScoredRows, ratios: Ints, tallies: list[Tally]
) -> list[Tally]:
    cells, dropped = rows.cells(scoring.n_strata), np.flatnonzero(ratios == 0)
    n_cells = len(tallies) * (scoring.n_strata + 1)
    by_ratio = RATIO_BINS.histogram(ratios / RATIO_BINS.steps, cells, n_cells)
    without = scoring.bins.histogram(rows.scores[dropped], cells[dropped], n_cells)
    parts = zip(tallies, *(np.split(n, len(tallies)) for n in (by_ratio, without)), strict=True)
    return [
        replace(tally, by_ratio=own[:-1], with_ratio=(tally.summary.counts - lost)[:-1])
        for tally, own, lost in parts
    ]


def merge(parts: Sequence[Scored]) -> Scored:
    by_source: dict[Label, list[Tally]] = {}
    for tally in (tally for part in parts for tally in part.tallies):
        by_source.setdefault(tally.source, []).append(tally)
    tallies = tuple(_merged(by_source[source]) for source in labels.in_order(list(by_source)))
    if tallies:
        _require_few(list(by_source), len(tallies[0].cut_counts))
    return Scored(tallies)


def _merged(parts: Sequence[Tally]) -> Tally:
    def total(name: str) -> Any:
        counts = [getattr(part, name) for part in parts]
        return None if counts[0] is None else reduce(np.add, counts)

    counted = summary.merge([part.summary for part in parts])
    return Tally(parts[0].source, counted, total("by_ratio"), total("with_ratio"))


def _require_few(sources: Sequence[Label], n_strata: int) -> None:
    require_few(sources)
    if len(sources) * n_strata > MOST_CELLS:
        raise InputError(
            f"{len(sources):,} sources in {n_strata:,} classes are more than the limit of "
            f"{MOST_CELLS:,} combinations; merge some of either"
        )
