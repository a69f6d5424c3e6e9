"""What a selection does with one block of a source: score it, and later cut it."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from dask.tokenize import tokenize
from numpy.typing import NDArray

from lsss_dask import labels
from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.conformal import summary
from lsss_dask.conformal.cut import Cut
from lsss_dask.conformal.ranksum import RankSummary
from lsss_dask.conformal.summary import Bins, ScoreSummary
from lsss_dask.data.dataset import Block
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.engine.passes import BlockWork
from lsss_dask.engine.plan import saved
from lsss_dask.models.scorers import Scorer
from lsss_dask.settings import Settings
from lsss_dask.store.output import Output


@dataclass(frozen=True)
class Scoring:
    """The one graph node that every block depends on."""

    scorer: Scorer
    classes: tuple[Label, ...]
    bins: Bins
    ranked_target: Floats | None  # sorted scores, if the rank-sum test is wanted
    stamp: str

    @classmethod
    def of(cls, scorer: Scorer, classes: tuple[Label, ...], settings: Settings, stamp: str) -> Self:
        scores = scorer.target_scores
        bins = Bins.of(scores, settings.epsilon)
        ranked = np.sort(scores) if settings.method == "ranksum" else None
        return cls(scorer, classes, bins, ranked, tokenize(stamp, scores, bins, settings.method))

    @property
    def target_counts(self) -> Ints:
        scores, codes = self.scorer.target_scores, self.scorer.target_codes
        return self.bins.histogram(scores, codes, len(self.classes))


@dataclass(frozen=True)
class ScoredRows:
    start: int
    scores: Floats
    codes: Ints


@dataclass(frozen=True)
class Scored:
    """One block or many. The rows are left out wherever they can be had again."""

    summary: ScoreSummary
    sample: Sample | None
    rows: ScoredRows | None = None

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.summary.counts.data)


def score(scoring: Scoring, block: Block, sampler: Sampler | None) -> Scored:
    n_rows = block.stop - block.start
    scores, codes = np.empty(n_rows), np.empty(n_rows, np.int16)
    parts: list[ScoreSummary] = []
    sample = None
    for rows in block:
        assert rows.y is not None
        span = slice(rows.start - block.start, rows.stop - block.start)
        own, unknown = labels.encode(rows.y, scoring.classes, block.data.name)
        scores[span], matched = scoring.scorer.score(rows.X, own, rows.start)
        codes[span] = own
        part = _summarise(scoring, scores[span], matched, own, rows.start, unknown)
        parts = [summary.merge([*parts, part])]
        if sampler:
            sample = sampler.extend(sample, rows.X, own, rows.start)
    return Scored(parts[0], sample, ScoredRows(block.start, scores, codes))


def _summarise(
    scoring: Scoring,
    scores: Floats,
    matched: Floats,
    codes: Ints,
    start: int,
    unknown: Counter[Label],
) -> ScoreSummary:
    target = scoring.ranked_target
    ranks = None if target is None else RankSummary.of(target, matched)
    n_classes = len(scoring.classes)
    return summary.summarise(scores, matched, codes, start, scoring.bins, n_classes, ranks, unknown)


def merge(sampler: Sampler | None, parts: Sequence[Scored]) -> Scored:
    samples = [part.sample for part in parts if part.sample]
    merged = summary.merge([part.summary for part in parts])
    return Scored(merged, sampler.merge(samples) if sampler else None)


@dataclass(frozen=True)
class Cutting:
    """What every block of one source needs in order to be cut."""

    cut: Cut
    bins: Bins
    earlier: Ints | None  # by (block, class): the rows under the quota in the blocks before it

    @classmethod
    def of(
        cls, cuts: Sequence[Cut], source: int, scoring: Scoring, under_quota: list[Ints]
    ) -> Self:
        if not under_quota:
            return cls(cuts[source], scoring.bins, None)
        by_block = np.concatenate(under_quota)
        return cls(cuts[source], scoring.bins, np.cumsum(by_block, axis=0) - by_block)


def stacked_counts(blocks: Iterable[Scored]) -> Ints:
    return np.array([block.summary.counts[:-1] for block in blocks], np.int32)


def saved_counts(output: Output, names: Sequence[str]) -> Ints:
    return stacked_counts(saved(output, name, Scored) for name in names)


def rows_under_quota(cuts: Sequence[Cut], source: int, counts: Ints) -> Ints:
    return cuts[source].under_quota(counts)


def cut(cutting: Cutting, number: int, scored: Scored) -> dict[str, NDArray[Any]]:
    rows = scored.rows
    assert rows is not None
    earlier = None if cutting.earlier is None else cutting.earlier[number]
    weights = cutting.cut.weigh(rows.scores, rows.codes, rows.start, cutting.bins, earlier)
    return {"scores": rows.scores, "mask": weights > 0, "weights": weights, "codes": rows.codes}


WORK = BlockWork(
    "select",
    score,
    Scored,
    cut,
    {"scores": "float64", "mask": "bool", "weights": "float32", "codes": "int16"},
)
