"""Bring sources' rows into memory for training: all that are wanted, or a sample of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.schema import Schema
from lsss_dask.data.sources import distinct_in_order, places_in
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.engine.sampling import add_sample
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import SourceSample, screened
from lsss_dask.readers import inputs
from lsss_dask.tasks.likelihood import Likelihood
from lsss_dask.tasks.task import Task

MOST_BYTES = 1 << 28  # learners copy their input, some into several times the space


def sampler_for(
    sources: Sequence[Dataset], n_rows: int, seed: int, most_rows: float = math.inf, floor: int = 0
) -> Sampler:
    """Return a sampler of the sources' `n_rows` wanted rows: all, or as many as fit in memory."""
    row_bytes = max(data.row_bytes for data in sources)
    share = min(MOST_BYTES / max(row_bytes, 1), most_rows) / max(n_rows, 1)
    return Sampler(seed=seed, purpose="training", share=min(share, 1.0), floor=floor)


def add_drawing(
    graph: Graph, given: TransferInputs, sampler: Sampler, weights: Sequence[Any] | None = None
) -> TaskRef:
    """Add the task that gives a `SourceSample` of the usable rows, in order and with weights.

    `weights` has a NumPy or Dask array for each input, and replaces the user's own.
    """
    columns = [
        inputs.open_inputs([("the weights", each[:, None])], ReadOptions())[0]
        for each in weights or ()
    ]
    sampler = replace(sampler, unwanted=len(given.task.strata))
    stratify = partial(_stratify, given.task, given.skipped)
    drawn = add_sample(graph, sampler, stratify, given.sources, None, columns)
    target, schema = graph.constant(replace(given.target, frame=None)), given.target_data.schema
    return graph.add("merging", _usable, drawn, target, schema, given.task.likelihood)


def draw(
    given: TransferInputs, sampler: Sampler, weights: Sequence[Any] | None = None
) -> SourceSample:
    graph = Graph()
    last = add_drawing(graph, given, sampler, weights)
    plan: Plan[SourceSample] = Plan(graph, last, lambda sample: sample, inputs=locations(given))
    return run(plan, None, False)


def locations(given: TransferInputs) -> tuple[str, ...]:
    return tuple(data.location for data in given.sources if data.location)


def pooled(target: Rows, source: Rows) -> Rows:
    """Return the target's rows and then the source's, each with a weight."""
    return Rows.stack([_weighted(target), _weighted(source)] if len(source) else [target])


def _usable(drawn: Sample, target: Rows, schema: Schema, likelihood: Likelihood) -> SourceSample:
    sample = SourceSample(drawn.rows.assign(stands_for=drawn.stand_for, key=None), drawn.sources)
    sample = screened(sample, target, schema, likelihood)
    return replace(sample, rows=sample.rows[np.argsort(sample.rows.extra["row"])].assign(row=None))


def _weighted(rows: Rows) -> Rows:
    return rows.assign(weight=np.ones(len(rows))) if rows.weights is None else rows


def _stratify(task: Task, skipped: tuple[Label, ...], rows: Rows, name: str) -> tuple[Rows, range]:
    """Stratify the rows. Those not to be trained on join the unknown classes' stratum."""
    rows, strata = task.stratify(_weighted(rows), name)
    wanted = rows.weights > 0
    if skipped and rows.groups is not None:
        groups, places = distinct_in_order(rows.groups, f"the group column of {name}")
        wanted &= (places_in(skipped, groups) < 0)[places]
    return rows.assign(stratum=np.where(wanted, rows.extra["stratum"], strata[-1])), strata
