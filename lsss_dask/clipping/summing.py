"""The end of a clipping job's computation: its summary, from the model and the removals."""

from collections.abc import Iterator, Sequence

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.clipping.blocks import Removals
from lsss_dask.clipping.scoring import SpuriousnessModel
from lsss_dask.clipping.summary import ClipSummary, Described
from lsss_dask.divergence.gating import Gate
from lsss_dask.divergence.overview import Overview
from lsss_dask.divergence.pairs import Pairs
from lsss_dask.names import listing


def pairs_of(model: SpuriousnessModel) -> Pairs:
    return Pairs.of(model.references, model.removal.order)


def sum_up(
    described: Described,
    model: SpuriousnessModel,
    removals: Removals,
    pairs: Pairs,
    shares: Sequence[Floats],
) -> ClipSummary:
    matrices, references, kept = pairs.matrices(shares), model.references, model.removal.kept
    removed, quotas = removals.removed.sum(axis=1), model.limits.quotas
    notes = (*described.notes, *_notes(model, described.by_class))
    return ClipSummary(
        **{**vars(described), "notes": notes},
        names=model.names,
        classes=model.classes if described.by_class else (),
        class_rows=references.sizes,
        class_removed=removals.removed,
        protected=tuple(model.names[source] for source in sorted(set(model.protected))),
        capped=tuple(model.names[i] for i in np.flatnonzero((removed == quotas) & (quotas > 0))),
        thresholds=model.removal.thresholds,
        pairs_before=matrices[0],
        pairs_after=matrices[-1],
        curve_removed=np.round(pairs.share_removed() * removed.sum()).astype(np.int64),
        curve_divergence=np.nansum(matrices, axis=(1, 2)),
        overview=Overview.of(references, ~kept),
        gate=Gate.of(model.space, references.points[model.uniform], kept[model.uniform]),
    )


def _notes(model: SpuriousnessModel, by_class: bool) -> Iterator[str]:
    if model.space.axes is not None:
        n_features, n_axes = model.space.axes.shape
        yield f"{n_features:,} features were projected onto {n_axes} principal axes."
    if not by_class:
        yield "Labels were not used, so rows were compared whatever their class."
    sizes = model.references.sizes
    lone = [s for s in np.flatnonzero(sizes).tolist() if s not in model.comparisons]
    if lone:
        places = [
            f"class {model.classes[label]} of " * by_class + model.names[source]
            for source, label in (divmod(stratum, sizes.shape[1]) for stratum in lone)
        ]
        yield (
            f"{sizes.ravel()[lone].sum():,} rows were kept unjudged, having too few of their kind "
            f"to compare with: {listing(places)}."
        )
