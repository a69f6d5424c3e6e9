"""The end of a clipping job's computation: its summary, from the judge and the removals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.clipping.audit import Audit
from lsss_dask.clipping.blocks import Removals
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.scoring import RowJudge
from lsss_dask.clipping.summary import ClipDescription, ClipSummary, shown_names
from lsss_dask.divergence.gating import Gate
from lsss_dask.divergence.overview import Overview
from lsss_dask.divergence.pairs import Pairs
from lsss_dask.explain.findings import Difference, Leak, Rule
from lsss_dask.names import listing
from lsss_dask.report.verdict import shareable


def pairs_of(judge: RowJudge) -> Pairs:
    return Pairs.of(judge.sample.references, judge.removal.order)


def removed_references(judge: RowJudge) -> Bools:
    return ~judge.removal.kept


def summarise(
    described: ClipDescription,
    judge: RowJudge,
    removals: Removals,
    pairs: Pairs,
    shares: Sequence[Floats],
) -> ClipSummary:
    sample, matrices, kept = judge.sample, pairs.matrices(shares), judge.removal.kept
    references, names = sample.references, sample.names
    removed, quotas = removals.removed.sum(axis=1), sample.limits.quotas
    limited = (quotas > 0) & (quotas < references.sizes.sum(axis=1))
    uniform = references.uniform(np.arange(len(kept)))
    return ClipSummary(
        **{**vars(described), "notes": (*described.notes, *_notes(sample, removals))},
        names=names,
        classes=sample.task.strata if sample.task else (),
        class_rows=references.sizes,
        class_removed=removals.removed,
        protected=tuple(names[source] for source in sorted(set(sample.protected))),
        capped=tuple(names[i] for i in np.flatnonzero((removed == quotas) & limited)),
        thresholds=judge.removal.thresholds,
        pairs_before=matrices[0],
        pairs_after=matrices[-1],
        curve_removed=np.round(pairs.share_removed() * removed.sum()).astype(np.int64),
        curve_divergence=np.nansum(matrices, axis=(1, 2)),
        overview=Overview.of(references, ~kept),
        gate=Gate.of(sample.space, references.points[uniform], kept[uniform]),
        task=sample.task.kind if sample.task else ClipSummary.task,
    )


def with_reasons(
    summary: ClipSummary,
    sample: ScoredSample,
    audit: Audit | None,
    differences: Sequence[tuple[Difference, ...]],
    dropped: Sequence[tuple[Rule, ...]],
    leaks: tuple[Leak, ...],
) -> ClipSummary:
    summary = replace(summary, differences=tuple(differences), dropped=tuple(dropped), leaks=leaks)
    if summary.settings.rule != "auto":
        return summary
    audit = audit or Audit((), (), 0, ())
    return replace(
        summary,
        metric=sample.task.metric_name if sample.task else None,
        gains=audit.gains,
        faults=audit.faults,
        n_standing_out=sample.rows_behind(sample.standing_out),
        n_contradicting=audit.n_contradicting,
        warnings=audit.warnings,
    )


def _notes(sample: ScoredSample, removals: Removals) -> Iterator[str]:
    if sample.space.axes is not None:
        n_features, n_axes = sample.space.axes.shape
        yield f"{n_features:,} features were projected onto {n_axes} principal axes."
    if not sample.task:
        yield "Labels were not used, so rows were compared whatever their class."
    sizes = sample.references.sizes
    whole = np.flatnonzero((sizes > 0) & (removals.removed == 0)).tolist()
    if lone := [stratum for stratum in whole if stratum not in sample.scorers]:
        names = shown_names(sample.names, sizes.sum(axis=1), sample.request.grouped)
        places = (divmod(stratum, sizes.shape[1]) for stratum in lone)
        kinds = _kinds_of_row(sample)
        yield (
            f"{sizes.ravel()[lone].sum():,} rows were kept unjudged, with too few of their kind "
            f"to compare: {listing([kinds[kind] + names[source] for source, kind in places])}."
        )


def _kinds_of_row(sample: ScoredSample) -> list[str]:
    if not sample.task:
        return [""]
    if not sample.task.n_classes:
        return [f"labels {span} of " for span in sample.task.strata]
    named = [f"class {label}" for label in sample.strata]
    return [f"{each} of " for each in shareable(named, sample.references.sizes.sum(0), "class")]
