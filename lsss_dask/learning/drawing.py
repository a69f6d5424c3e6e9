"""Which rows of the sources a job looks at for its sample, and how many each one stands for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.dask_arrays import DaskDataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.sources import SourceInput
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.sampling import add_sample
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.survey import Survey
from lsss_dask.tasks.task import Task

FLOOR = 200  # rows of each class of each source, so that rare ones are learnt too

_FEWEST_STRIPES, _ROWS_FROM_A_STRIPE = 16, 16_000
_MOST_ROWS_SURVEYED = 10**9  # of an input without groups

#: All the rows of each source that was not read whole: by stratum if it was surveyed, or in all.
Totals = Mapping[Label, Ints | int]


def add_drawing(
    graph: Graph, given: TransferInputs, seed: int, n_rows: int, budget: int, thorough: bool
) -> tuple[TaskRef, Totals]:
    """Add the tasks that give a `Sample` of about `n_rows`, and floors of `budget` rows in all.

    Of a large input, only stripes spread over it are read. If it is sorted, those could miss a
    small group or a rare class, so its groups are surveyed first; if `thorough`, its labels too.
    """
    stripes = max(n_rows // _ROWS_FROM_A_STRIPE, _FEWEST_STRIPES) // len(given.sources)
    sampler = Sampler(
        seed=seed, purpose="source model", floor=FLOOR, budget=budget, least_floor=1,
        known_cells=len(given.sources), stripes=max(stripes, _FEWEST_STRIPES // 4),
    )  # fmt: skip
    totals: dict[Label, Ints | int] = {}
    for data, source in zip(given.sources, SourceInput.of_each(given.sources), strict=True):
        striped = replace(sampler, extra_stripes={data.name: ()})
        wanted = given.grouped or (thorough and data.n_rows <= _MOST_ROWS_SURVEYED)
        if wanted and striped.rows_seen(data) < data.n_rows and not isinstance(data, DaskDataset):
            survey = Survey.of(data, source, given.task, striped, given.client)
            extra = {**sampler.extra_stripes, data.name: survey.stripes_needed(FLOOR)}
            sampler, totals = replace(sampler, extra_stripes=extra), totals | survey.totals
        elif not given.grouped:
            totals[source.number] = data.n_rows
    seen = float(sum(map(sampler.rows_seen, given.sources)))
    seen *= 1 - given.target_data.n_rows / given.sources[0].n_rows if given.skipped else 1
    sampler = replace(sampler, share=n_rows / max(seen, 1))
    stratify = partial(_stratify, given.task, given.weighted)
    return add_sample(graph, sampler, stratify, given.sources, given.output), totals


def scaled_up(drawn: Sample, totals: Totals) -> tuple[Floats, Ints]:
    """Return how many rows each sampled one stands for, and how many each source has."""
    sizes, whole = drawn.sizes.sum(axis=1), drawn.sizes.astype(float)
    for place, source in enumerate(drawn.sources):
        if (total := totals.get(source)) is not None:
            # A survey does not see weights, by which some rows change their stratum.
            is_exact = np.ndim(total) and drawn.rows.weights is None
            whole[place] = total if is_exact else whole[place] * np.sum(total) / sizes[place]
            sizes[place] = np.sum(total)
    return whole.ravel()[drawn.cells] / np.bincount(drawn.cells)[drawn.cells], sizes


def _stratify(task: Task, weighted: bool, rows: Rows, name: str) -> tuple[Rows, range]:
    """Stratify the rows. Those of weight 0 join the unknown classes, in the last stratum."""
    rows, strata = task.stratify(rows, name)
    if weighted:
        weights = rows.weights_or_ones()
        stratum = np.where(weights.astype(np.float32) > 0, rows.extra["stratum"], strata[-1])
        rows = rows.assign(weight=weights, stratum=stratum)
    return rows, strata
