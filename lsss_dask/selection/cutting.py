"""The second pass of a selection: turn a block's scores into weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label
from lsss_dask.conformal.cut import Cut
from lsss_dask.conformal.summary import Bins
from lsss_dask.data.sources import places_in
from lsss_dask.engine.passes import BlockWork
from lsss_dask.engine.plan import saved
from lsss_dask.selection.scoring import MERIT_BINS, Scored, score
from lsss_dask.store.output import Output

_ARRAYS = {"scores": "float64", "mask": "bool", "weights": "float32", "codes": "int16"}

#: For each source in a block, its rows of each stratum that fall under a quota.
UnderQuota = dict[Label, Ints]


@dataclass(frozen=True)
class Cutting:
    """What every block needs in order to be cut."""

    cuts: Mapping[Label, Cut]  # in the order of the result's sources
    bins: Bins
    earlier: Sequence[UnderQuota] = ()  # for each block, the total in the blocks before it

    def under_quota(self, blocks: Iterable[Scored]) -> list[UnderQuota]:
        return [
            {each.source: self.cuts[each.source].under_quota(each.cut_counts) for each in tallies}
            for tallies in (block.tallies for block in blocks)
        ]

    def saved_under_quota(self, output: Output, names: Sequence[str]) -> list[UnderQuota]:
        if not any(cut.quota for cut in self.cuts.values()):
            return []
        return self.under_quota(saved(output, name, Scored) for name in names)

    def after_counting(self, batches: Sequence[list[UnderQuota]]) -> "Cutting":
        earlier: list[UnderQuota] = []
        totals: UnderQuota = {}
        for block in (block for batch in batches for block in batch):
            earlier.append({source: totals.get(source, 0 * n) for source, n in block.items()})
            totals |= {source: earlier[-1][source] + n for source, n in block.items()}
        return replace(self, earlier=earlier)


def cut(
    cutting: Cutting, number: int, scored: Scored, weighted: bool, skipped: tuple[Label, ...]
) -> dict[str, NDArray[Any]]:
    rows = scored.rows
    assert rows is not None
    values = rows.scores if rows.merits is None else rows.merits / MERIT_BINS.steps
    scores, weights = rows.scores, np.zeros(len(values), np.float32)
    for source, own in rows.by_source():
        if source in skipped:
            scores = scores.copy()
            scores[own] = np.nan
            continue
        chosen = cutting.cuts[source]
        earlier = cutting.earlier[number][source] if cutting.earlier else None
        weights[own] = chosen.weigh(values[own], rows.codes[own], cutting.bins, earlier)
        if chosen.extra and 0 <= chosen.extra.row - rows.start < len(weights):
            weights[chosen.extra.row - rows.start] = chosen.extra_weight
    arrays = {"scores": scores, "mask": weights > 0, "weights": weights, "codes": rows.codes}
    if weighted:
        own_weights = np.ones(len(weights), np.float32) if rows.weights is None else rows.weights
        arrays["own_weights"] = own_weights
        arrays["weights"] = np.where(weights > 0, np.maximum(weights * own_weights, 1e-30), weights)
    if rows.source_of is not None:
        # Groups that are no sources count down from -1.
        numbers = places_in([*reversed(skipped), *cutting.cuts], rows.sources) - len(skipped)
        arrays["source"] = numbers.astype(np.int16)[rows.source_of]
    return arrays


def block_work(grouped: bool, weighted: bool, skipped: tuple[Label, ...]) -> BlockWork:
    dtypes = _ARRAYS | ({"source": "int16"} if grouped else {})
    dtypes |= {"own_weights": "float32"} if weighted else {}
    return BlockWork(
        "select", score, Scored, partial(cut, weighted=weighted, skipped=skipped), dtypes
    )
