"""The set test on plain scores, in memory or in Dask arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from dask.base import is_dask_collection

from lsss_dask.arrays import Floats, Ints
from lsss_dask.conformal.convolution import log_p_convolution
from lsss_dask.conformal.grid import Grid, centre_of, coarsened, fit_grid
from lsss_dask.conformal.ranksum import RankSummary, add_up
from lsss_dask.engine.graph import Graph, spans
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError, require_choice
from lsss_dask.settings import METHODS

Summary = TypeVar("Summary")

LARGEST_SCORE = 1e300
_BLOCK_ROWS = 1 << 21


@dataclass(frozen=True)
class PValue:
    """The outcome of testing whether a source's scores are higher than the target's."""

    p_value: float
    log_p_value: float  # natural; still informative where `p_value` underflows to 0
    method: str
    step: float | None  # of the grid that the convolution ran on
    effect_size: float  # the chance that a source score exceeds a target score; ties count half


def p_value(target_scores: Any, source_scores: Any, method: str = "convolution") -> PValue:
    """Test a source's nonconformity scores against the target's. A small p means a poor fit.

    Parameters
    ----------
    target_scores, source_scores
        One-dimensional lists, NumPy arrays or Dask arrays of real numbers. An infinite score
        counts as a very large one. The source is summarised block by block, never gathered.
    method
        "convolution" evaluates Equation 1 of the LSSS paper: exactly when the scores lie on a
        grid, and otherwise after rounding them to the `step` that the result reports.
        "ranksum" is the one-sided Mann-Whitney test.
    """
    require_choice("method", method, METHODS)
    target = np.sort(_checked(target_scores, "target_scores"))
    if len(target) == 0:
        raise InputError("target_scores is empty")
    source = _as_array(source_scores, "source_scores")
    survey = _summarise(source, _Survey.of, _Survey.merge, target)
    if survey.ranks.n_source == 0:
        raise InputError("source_scores is empty")
    if method == "ranksum":
        log_p, step = survey.ranks.log_p(target), None
    else:
        grid, source_counts = _on_a_grid(target, source, survey)
        log_p, step = log_p_convolution(grid.histogram(target), source_counts), grid.step
    return PValue(math.exp(log_p), log_p, method, step, survey.ranks.effect_size(target))


@dataclass(frozen=True)
class _Survey:
    """The first look at the source: its ranks, and its shape in case those get hashed."""

    ranks: RankSummary
    distances: Floats  # from the target's centre, coarsened
    counts: Ints

    @staticmethod
    def of(target: Floats, scores: Floats) -> "_Survey":
        values, counts = np.unique(scores, return_counts=True)
        shape = add_up((coarsened(values, centre_of(target)), counts))
        return _Survey(RankSummary.of_counts(target, values, counts), *shape)

    def merge(self, other: "_Survey") -> "_Survey":
        shape = add_up((self.distances, self.counts), (other.distances, other.counts))
        return _Survey(self.ranks.merge(other.ranks), *shape)


def _on_a_grid(target: Floats, source: Any, survey: _Survey) -> tuple[Grid, Ints]:
    """The grid and the source's histogram. Only a source of many values is read again."""
    centre, ranks, ones = centre_of(target), survey.ranks, np.ones(len(target), np.int64)
    if ranks.is_hashed:
        distances = coarsened(target, centre)
        pooled = add_up((distances, ones), (survey.distances, survey.counts))
        grid = fit_grid(distances, *pooled, centre, exact=False)
        return grid, _summarise(source, Grid.histogram, np.add, grid)
    values, counts = add_up(
        (np.unique(target), ranks.tied_counts), (ranks.other_values, ranks.other_counts)
    )
    pooled = add_up((target - centre, ones), (values - centre, counts))
    grid = fit_grid(target - centre, *pooled, centre, exact=True)
    return grid, grid.histogram(values, counts)


def _summarise(
    source: Any,
    of_block: Callable[[Any, Floats], Summary],
    merge: Callable[[Summary, Summary], Summary],
    shared: object,
) -> Summary:
    """`of_block(shared, scores)` for each block of the source, merged."""
    if not is_dask_collection(source):
        ranges = spans(source.shape[0], _BLOCK_ROWS) or [(0, 0)]
        return reduce(merge, (_of_checked(of_block, shared, source[a:b]) for a, b in ranges))
    graph = Graph()
    constant = graph.constant(shared)
    parts = [
        graph.add("counting scores", _of_checked, of_block, constant, chunk)
        for chunk in graph.borrow(source)
    ]
    merged = graph.reduce("merging counts", partial(reduce, merge), parts)
    summary: Summary = run(Plan(graph, merged, lambda value: value))
    return summary


def _of_checked(of_block: Callable[[Any, Floats], Summary], shared: object, block: Any) -> Summary:
    return of_block(shared, _checked(block, "source_scores"))


def _as_array(scores: Any, name: str) -> Any:
    """A one-dimensional array of numbers, left lazy or stored if it is."""
    if np.ma.is_masked(scores):
        raise InputError(f"{name} has masked values; every row needs a score")
    if hasattr(scores, "to_dask_array"):
        scores = scores.to_dask_array()
    elif not is_dask_collection(scores) and not hasattr(scores, "nchunks"):
        try:
            scores = np.asarray(scores)
        except ValueError as error:
            raise InputError(f"{name} must be one score per row, not nested lists") from error
    if scores.ndim != 1:
        raise InputError(f"{name} must be one score per row; its shape is {scores.shape}")
    if scores.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers; its type is {scores.dtype}")
    return scores


def _checked(scores: Any, name: str) -> Floats:
    values = np.asarray(_as_array(scores, name), np.float64)
    if np.isnan(values).any():
        raise InputError(f"{name} contains NaN; every row needs a score")
    # np.nan_to_num's stand-in for infinity would overflow a sum.
    return np.where(np.abs(values) > LARGEST_SCORE, np.copysign(np.inf, values), values)
