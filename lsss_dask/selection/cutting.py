"""The second pass of a selection: turn a block's scores into weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label
from lsss_dask.conformal.cut import Cut, weigh
from lsss_dask.conformal.summary import Bins
from lsss_dask.data.sources import places_in
from lsss_dask.engine.passes import BlockWork
from lsss_dask.engine.plan import saved
from lsss_dask.selection.scoring import RATIO_BINS, Scored, ScoredRows, score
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
    """Return the result's per-row arrays for one block, by name."""
    rows = scored.rows
    assert rows is not None
    scores, weights = rows.scores, _weights(cutting, number, rows)
    if rows.source_of is not None and skipped:
        is_skipped = np.array([source in skipped for source in rows.sources])
        scores = np.where(is_skipped[rows.source_of], np.nan, scores)
    arrays = {"scores": scores, "mask": weights > 0, "weights": weights, "codes": rows.codes}
    if weighted:
        own_weights = np.ones(len(weights), np.float32) if rows.weights is None else rows.weights
        arrays["own_weights"] = own_weights
        arrays["weights"] = np.where(weights > 0, np.maximum(weights * own_weights, 1e-30), weights)
    if rows.source_of is not None:
        # Groups that are no sources count down from -1.
        numbers = places_in([*reversed(skipped), *cutting.cuts], rows.sources) - len(skipped)
        arrays["source"] = numbers.astype(np.int16).take(rows.source_of)
    return arrays


def _weights(cutting: Cutting, number: int, rows: ScoredRows) -> NDArray[np.float32]:
    """Return the rows' weights, before the user's own. A group that is no source gets 0."""
    nothing = Cut(np.zeros_like(next(iter(cutting.cuts.values())).weights))
    cuts, n_strata = (
        [cutting.cuts.get(each, nothing) for each in rows.sources],
        len(nothing.weights),
    )
    before = cutting.earlier[number] if cutting.earlier else {}
    earlier = np.array([before.get(each, np.zeros(n_strata, np.int64)) for each in rows.sources])
    values = rows.scores if rows.ratios is None else rows.ratios / RATIO_BINS.steps
    weights = weigh(cuts, values, rows.cells(n_strata), cutting.bins, earlier)
    for each in cuts:
        if each.extra and 0 <= each.extra.row - rows.start < len(weights):
            weights[each.extra.row - rows.start] = each.extra_weight
    return weights


def block_work(grouped: bool, weighted: bool, skipped: tuple[Label, ...]) -> BlockWork:
    dtypes = _ARRAYS | ({"source": "int16"} if grouped else {})
    dtypes |= {"own_weights": "float32"} if weighted else {}
    return BlockWork(
        "select", score, Scored, partial(cut, weighted=weighted, skipped=skipped), dtypes
    )
