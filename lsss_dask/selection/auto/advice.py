"""From the chosen candidate to each source's cut, and what to say about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.conformal.cut import Cut, Quota
from lsss_dask.learning.sample import SourceSample
from lsss_dask.models.parts import grows_trees
from lsss_dask.selection.auto import choice
from lsss_dask.selection.auto.scales import ALONE, FULL, POOLED, worth
from lsss_dask.selection.auto.trials import Trials, Weighted
from lsss_dask.selection.auto.weighing import CAP, Weigher
from lsss_dask.selection.outcome import AutoOutcome
from lsss_dask.selection.scoring import RATIO_BINS, Tally
from lsss_dask.validation.estimates import Estimates, unseen_error


@dataclass(frozen=True)
class Advice:
    estimator: str
    plain: bool  # whether it takes no weights, so that rows are kept by chance instead
    factors: dict[Label, Floats]  # by stratum
    alike: frozenset[Label]
    candidate: int = ALONE
    scale: float = 0.0
    estimates: Estimates | None = None
    n_validated: int = 0
    n_sampled: int = 0

    @classmethod
    def of(
        cls,
        trials: Trials,
        weigher: Weigher,
        sample: SourceSample,
        baselines: Sequence[Floats],
        weighted: Sequence[Weighted | None],
    ) -> Self:
        """Choose a candidate from the folds' predictions.

        The entries of `weighted` are None where pooling suffices.
        """
        learner, validation = trials.learner, trials.validation
        factors = trials.factors(sample, weigher, weigher.ratios(sample.rows, sample.source_of))
        by_source = dict(zip(sample.sources, factors, strict=True))
        alone = cls(learner.name, not learner.takes_weights, by_source, weigher.alike)
        if not validation.folds:
            return alone
        by_fold = [
            np.vstack([first, others.candidates]) if others else first
            for first, others in zip(baselines, weighted, strict=True)
        ]
        measured = validation.measure(by_fold)
        if np.isnan(measured.values).any():
            return alone
        candidate = POOLED if factors.any() else ALONE
        if candidate and all(weighted):
            scores = measured.values
            if found := [
                each.soft_labels for each in weighted if each and each.soft_labels is not None
            ]:
                soft_labels = np.vstack(found)
                scores = choice.smoothed_scores(
                    learner.task, np.hstack(by_fold), validation.tested, soft_labels
                )
            alike = _mostly_alike(weigher, sample, factors)
            unseen = unseen_error(learner.task, validation.tested)
            candidate = choice.choose(measured, scores, unseen, alike, grows_trees(learner.model))
        return replace(
            alone,
            candidate=candidate,
            scale=trials.scales(sample, factors).in_full(candidate) if candidate else 0.0,
            estimates=validation.estimates(measured, candidate, picked=True),
            n_validated=len(validation.tested),
            n_sampled=len(sample) * (sample.share < 1),
        )

    def choose(self, tallies: Sequence[Tally]) -> Sequence[tuple[Cut, AutoOutcome]]:
        """Return for each source a cut of its rows by ratio, and what to say about it."""
        cuts = [self._cut(self.factors[each.source], each.cut_counts) for each in tallies]
        kept = [cut.kept(t.cut_counts, RATIO_BINS) for cut, t in zip(cuts, tallies, strict=True)]
        totals = np.array([(cut.weights * n).sum() for cut, n in zip(cuts, kept, strict=True)])
        shares = (totals / (totals.sum() or 1)).tolist() if len(tallies) > 1 else [None]
        return [
            (cut, self._outcome(tally, int(rows.sum()), total, share))
            for cut, tally, rows, total, share in zip(
                cuts, tallies, kept, totals, shares, strict=True
            )
        ]

    def _cut(self, factors: Floats, counts: Ints) -> Cut:
        if self.candidate == POOLED:
            return Cut(np.full(counts.shape, float(factors.any())))
        by_ratio = worth(CAP * RATIO_BINS.levels / RATIO_BINS.steps, self.plain)
        table = np.outer(self.scale * factors, by_ratio)
        if not self.plain:
            return Cut(table)
        span = (counts * (table > 0)).sum(axis=1)
        count = np.round(span * np.minimum(self.scale * factors, 1)).astype(np.int64)
        return Cut(np.sign(table), Quota(table > 0, count, span))

    def _outcome(
        self, tally: Tally, n_kept: int, weight: float, share: float | None
    ) -> AutoOutcome:
        rows = "none" if not n_kept else "all" if n_kept == tally.cut_counts.sum() else "some"
        words = self._words(weight / n_kept) if n_kept else "no row"
        outcome = AutoOutcome(
            words, rows, self.estimator, tally.source in self.alike, self.estimates, None
        )
        outcome = replace(outcome, n_validated=self.n_validated, n_sampled=self.n_sampled)
        if share is None or self.estimates is None:
            return outcome
        own = replace(self.estimates, chosen=self.estimates.part_of_chosen(share))
        return replace(outcome, estimates=own, together=self.estimates, share=share)

    def _words(self, mean_weight: float) -> str:
        if self.candidate == POOLED:
            return "every row, at the weight of a target row"
        if self.plain:
            some = "the" if self.candidate == FULL else "an even sample of the"
            return f"{some} rows whose labels agree with the target, without weights"
        return (
            f"rows weighted by how well their labels agree with the target, {mean_weight:.2g} on "
            "average where a target row has 1"
        )


def _mostly_alike(weigher: Weigher, sample: SourceSample, factors: Floats) -> bool:
    alike = np.array([source in weigher.alike for source in sample.sources])[sample.source_of]
    trusted = sample.weights * factors.max(axis=1)[sample.source_of]
    return bool(2 * trusted[alike].sum() > trusted.sum())
