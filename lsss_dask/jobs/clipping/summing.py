"""The end of a clipping job's computation: its summary, from the judge and the allotment."""

from collections.abc import Iterator, Sequence

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.divergence.gating import Gate
from lsss_dask.divergence.overview import Overview
from lsss_dask.divergence.pairs import Pairs
from lsss_dask.jobs.clipping.blocks import Allotted
from lsss_dask.jobs.clipping.judge import Judge
from lsss_dask.jobs.clipping.summary import ClipSummary, Described
from lsss_dask.storage.names import listing


def pairs_of(judge: Judge) -> Pairs:
    return Pairs.of(judge.references, judge.removal.order)


def sum_up(
    described: Described, judge: Judge, allotted: Allotted, pairs: Pairs, shares: Sequence[Floats]
) -> ClipSummary:
    matrices, references, kept = pairs.matrices(shares), judge.references, judge.removal.kept
    removed, quotas = allotted.removed.sum(axis=1), judge.limits.quotas
    notes = (*described.notes, *_notes(judge, described.by_class))
    return ClipSummary(
        **{**vars(described), "notes": notes},
        names=judge.names,
        classes=judge.classes if described.by_class else (),
        class_rows=references.sizes,
        class_removed=allotted.removed,
        protected=tuple(judge.names[source] for source in sorted(set(judge.protected))),
        capped=tuple(judge.names[i] for i in np.flatnonzero((removed == quotas) & (quotas > 0))),
        thresholds=judge.removal.thresholds,
        pairs_before=matrices[0],
        pairs_after=matrices[-1],
        curve_removed=np.round(pairs.share_removed() * removed.sum()).astype(np.int64),
        curve_divergence=np.nansum(matrices, axis=(1, 2)),
        overview=Overview.of(references, ~kept),
        gate=Gate.of(judge.space, references.points[judge.uniform], kept[judge.uniform]),
    )


def _notes(judge: Judge, by_class: bool) -> Iterator[str]:
    if judge.space.axes is not None:
        n_features, n_axes = judge.space.axes.shape
        yield f"{n_features:,} features were projected onto {n_axes} principal axes."
    if not by_class:
        yield "Labels were not used, so rows were compared whatever their class."
    sizes = judge.references.sizes
    lone = [s for s in np.flatnonzero(sizes).tolist() if s not in judge.comparisons]
    if lone:
        places = [
            f"class {judge.classes[label]} of " * by_class + judge.names[source]
            for source, label in (divmod(stratum, sizes.shape[1]) for stratum in lone)
        ]
        yield (
            f"{sizes.ravel()[lone].sum():,} rows were kept unjudged, having too few of their kind "
            f"to compare with: {listing(places)}."
        )
