"""Between the two passes over a source: test it, choose a cut, and sum up. Counts only."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.conformal import rules
from lsss_dask.conformal.convolution import log_p_convolution
from lsss_dask.conformal.cut import Cut
from lsss_dask.conformal.rules import Evidence
from lsss_dask.selection.blocks import Scored, Scoring
from lsss_dask.selection.outcome import AutoOutcome
from lsss_dask.selection.summary import SourceSummary, SourceTest
from lsss_dask.settings import Settings


def run_test(
    scoring: Scoring, settings: Settings, scored: Scored, known: dict[str, Any]
) -> SourceTest:
    """`known` has the fields that need no scores."""
    summary, steps = scored.summary, scoring.bins.steps
    target, source = _target_histogram(scoring), summary.matched
    if summary.ranks and scoring.ranked_target is not None:
        log_p = summary.ranks.log_p(scoring.ranked_target)
    else:
        log_p = log_p_convolution(target, source)
    target_below = (np.cumsum(target) - target / 2) / target.sum()
    return SourceTest(
        **known,
        p_value=math.exp(log_p),
        log_p_value=log_p,
        method=settings.method,
        relevant=math.exp(log_p) >= settings.epsilon,
        effect_size=float(np.average(target_below, weights=source)),
        mean_score=float(np.average(np.arange(steps + 1), weights=source)) / steps,
        target_mean_score=float(scoring.scorer.target_scores.mean()),
        step=1 / steps,
        classes=scoring.classes,
        unknown_classes=summary.unknown,
        target_scores=scoring.scorer.target_scores,
        target_codes=scoring.scorer.target_codes,
    )


def evidence_of(scoring: Scoring, scored: Scored, test: SourceTest) -> Evidence:
    counts, next_row = scored.summary.counts[:-1], scored.summary.next_row
    return Evidence(scoring.bins, counts, scoring.target_counts, test.relevant, next_row)


def apply_rule(rule: str, sources: Sequence[Evidence]) -> list[Cut]:
    return [rules.RULES[rule](evidence) for evidence in sources]


def adjust(cuts: list[Cut], sources: Sequence[Evidence], settings: Settings) -> list[Cut]:
    """Hold the cuts to the row budget, then balance their classes."""
    if settings.max_rows:
        cuts = rules.within_budget(cuts, sources, settings.max_rows, thin=settings.rule == "auto")
    if settings.balance:
        cuts = [rules.balanced(*each, settings.balance) for each in zip(cuts, sources, strict=True)]
    return cuts


def sum_up(
    scoring: Scoring,
    scored: Scored,
    test: SourceTest,
    cuts: Sequence[Cut],
    outcomes: Sequence[AutoOutcome] | None,
    source: int,
    settings: Settings,
) -> SourceSummary:
    bins, cut, evidence = scoring.bins, cuts[source], evidence_of(scoring, scored, test)
    kept = bins.on_grid(cut.kept(evidence.counts, bins))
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
        counts=bins.on_grid(scored.summary.counts),
        kept_counts=kept,
        auto=outcomes[source] if outcomes else None,
    )


def _target_histogram(scoring: Scoring) -> Ints:
    histogram: Ints = scoring.bins.on_grid(scoring.target_counts).sum(axis=0)
    return histogram
