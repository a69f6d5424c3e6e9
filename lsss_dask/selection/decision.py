"""Between the two passes over the sources: test each, choose its cut, and sum up. Counts only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from lsss_dask.arrays import Ints, Label
from lsss_dask.conformal import rules
from lsss_dask.conformal.convolution import log_p_convolution
from lsss_dask.conformal.cut import Cut, share_out
from lsss_dask.conformal.rules import SourceCounts
from lsss_dask.data.origin import Origin
from lsss_dask.learning.scorer import allowing_for
from lsss_dask.selection.cutting import Cutting
from lsss_dask.selection.outcome import AutoOutcome
from lsss_dask.selection.scoring import RATIO_BINS, Scored, Scoring, Tally
from lsss_dask.selection.summary import SelectRecord, SourceSummary, SourceTest
from lsss_dask.settings import Settings


class CutChooser(Protocol):
    """What `auto` has learnt from the target and a sample of the sources."""

    def choose(self, tallies: Sequence[Tally]) -> Sequence[tuple[Cut, AutoOutcome]]:
        """For each source, a cut of its `by_ratio`, and what to say about it."""


@dataclass(frozen=True)
class Described:
    """What is known before any source row is read."""

    shared: dict[str, Any]  # the fields of `SourceTest` that are the same for every source
    grouped: bool
    names: tuple[str, ...]  # of the inputs, like the next two
    origins: tuple[Origin | None, ...]
    notes: tuple[tuple[str, ...], ...]

    def of(self, source: Label) -> dict[str, Any]:
        number = 0 if self.grouped else int(source)
        name, origin = self.names[number], self.origins[number]
        if self.grouped:
            name, origin = str(source), origin and replace(origin, group=source)
        return {**self.shared, "name": name, "source_origin": origin, "notes": self.notes[number]}


def run_tests(
    scoring: Scoring, settings: Settings, scored: Scored, described: Described
) -> list[SourceTest]:
    return [_test(scoring, settings, each, described.of(each.source)) for each in scored.tallies]


def _test(scoring: Scoring, settings: Settings, tally: Tally, known: dict[str, Any]) -> SourceTest:
    summary, steps, scorer = tally.summary, scoring.bins.steps, scoring.scorer
    target, source = _target_histogram(scoring), summary.matched
    if summary.ranks and scoring.ranked_target is not None:
        log_p = summary.ranks.log_p(scoring.ranked_target)
    else:
        log_p = log_p_convolution(target, source)
    log_p = allowing_for(scorer.design_effect, log_p)
    target_below = (np.cumsum(target) - target / 2) / target.sum()
    return SourceTest(
        **known,
        n_source=int(source.sum()),
        p_value=math.exp(log_p),
        log_p_value=log_p,
        method=settings.method,
        relevant=math.exp(log_p) >= settings.epsilon,
        effect_size=float(np.average(target_below, weights=source)),
        design_effect=scorer.design_effect,
        mean_score=float(np.average(np.arange(steps + 1), weights=source)) / steps,
        target_mean_score=float(scorer.target_scores.mean()),
        step=1 / steps,
        task=scoring.task.kind,
        classes=scoring.task.strata,
        unknown_classes=summary.unknown,
        target_scores=scorer.target_scores,
        target_codes=scorer.target_codes,
    )


@dataclass(frozen=True)
class Decision:
    cutting: Cutting
    summaries: list[SourceSummary]


def decide(
    scoring: Scoring,
    settings: Settings,
    scored: Scored,
    tests: Sequence[SourceTest],
    chooser: CutChooser | None,
) -> Decision:
    tallies, bins = scored.tallies, RATIO_BINS if chooser else scoring.bins
    target = scoring.target_counts
    evidence = [
        SourceCounts(
            bins, each.cut_counts, target, test.relevant, each.summary.next_row, scoring.bins
        )
        for each, test in zip(tallies, tests, strict=True)
    ]
    chosen: Sequence[tuple[Cut, AutoOutcome | None]] = (
        chooser.choose(tallies)
        if chooser
        else [(rules.RULES[settings.rule](each), None) for each in evidence]
    )
    cuts = _adjusted([cut for cut, _ in chosen], evidence, settings)
    outcomes = [outcome for _, outcome in chosen]
    parts = zip(tallies, tests, evidence, cuts, outcomes, strict=True)
    summaries = [_sum_up(scoring, settings, *each) for each in parts]
    by_source = {tally.source: cut for tally, cut in zip(tallies, cuts, strict=True)}
    return Decision(Cutting(by_source, bins), summaries)


def record_of(layout: SelectRecord, decided: Decision) -> SelectRecord:
    return replace(layout, sources=tuple(decided.summaries))


def _adjusted(cuts: list[Cut], sources: Sequence[SourceCounts], settings: Settings) -> list[Cut]:
    """Limit the cuts to the row budget, then balance their classes."""
    if settings.max_rows:
        cuts = rules.within_budget(cuts, sources, settings.max_rows, thin=settings.rule == "auto")
    if settings.balance:
        cuts = [rules.balanced(*each, settings.balance) for each in zip(cuts, sources, strict=True)]
    return cuts


def _sum_up(
    scoring: Scoring,
    settings: Settings,
    tally: Tally,
    test: SourceTest,
    evidence: SourceCounts,
    cut: Cut,
    outcome: AutoOutcome | None,
) -> SourceSummary:
    kept = cut.kept(evidence.counts, evidence.bins)
    if tally.with_ratio is not None:  # from ratios to scores; exact unless rows were thinned
        among = tally.summary.counts[:-1] if cut.weights[:, 0].any() else tally.with_ratio
        kept = np.array(list(map(share_out, among, kept.sum(axis=1).tolist())))
    kept = scoring.bins.on_grid(kept)
    log_p = log_p_convolution(_target_histogram(scoring), kept.sum(axis=0)) if kept.any() else None
    return SourceSummary(
        **vars(test),
        rule=settings.rule,
        epsilon=settings.epsilon,
        settings=settings,
        n_selected=int(kept.sum()),
        subset_p_value=None if log_p is None else math.exp(log_p),
        subset_log_p_value=log_p,
        class_rows=tuple(evidence.counts.sum(axis=1).tolist()),
        class_kept=tuple(kept.sum(axis=1).tolist()),
        class_weights=tuple(rules.class_weights(cut, evidence).tolist()),
        counts=scoring.bins.on_grid(tally.summary.counts),
        kept_counts=kept,
        auto=outcome,
    )


def _target_histogram(scoring: Scoring) -> Ints:
    counts = scoring.bins.histogram(
        scoring.scorer.target_scores, 0 * scoring.scorer.target_codes, 1
    )
    histogram: Ints = scoring.bins.on_grid(counts)[0]
    return histogram
