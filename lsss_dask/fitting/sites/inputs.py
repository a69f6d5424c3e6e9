"""Open the sites, and count them. With no target, all of their labels decide the task."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.sources import SourceInput
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.engine.graph import block_rows
from lsss_dask.errors import InputError
from lsss_dask.learning.inputs import TransferInputs, open_datasets, split_settings
from lsss_dask.learning.screening import wild_warning
from lsss_dask.learning.survey import map_blocks
from lsss_dask.readers import inputs
from lsss_dask.settings import Settings
from lsss_dask.store.journal import recording_failure
from lsss_dask.tasks.inference import task_of
from lsss_dask.tasks.regression import as_numbers

_LABELS_SAMPLED, _BLOCKS_OF_A_SITE = 200_000, 16


def open_sites(source: Any, options: Mapping[str, Any]) -> tuple[TransferInputs, Ints, Settings]:
    """Return the inputs of a job whose target has no rows, each site's size, and the settings."""
    settings, others = split_settings(options)
    client, _ = others.pop("client", None), others.pop("target_group", None)
    if not others.get("group") and len(inputs.named_sources(source)) < 2:
        raise InputError(
            "give a --target; or, for a model of every site, name the column of sites with --group"
        )
    others["supervision"] = Supervision(task=settings.task)
    encoder, datasets, reading, output = open_datasets(None, source, (), client, **others)
    first = datasets[0]
    with recording_failure(output.journal if output else None):
        labels = _sampled_labels(datasets, settings.seed, client)
        name = first.name if reading.group else "the sources"
        task = task_of(labels.rows.y, name, settings.task, settings.metric)
    wild = labels.rows.y[task.encoded(labels.rows, name).extra["stratum"] == len(task.strata)]
    warnings = (wild_warning("the rows", as_numbers(wild, name)),) if len(wild) else ()
    sizes = labels.sizes[:, 0] if reading.group else np.array([data.n_rows for data in datasets])
    nothing = Rows(np.empty((0, first.schema.n_features)), np.empty(0))
    described = replace(first, schema=replace(first.schema, grouped=False, group_names=()))
    given = TransferInputs(
        encoder, task, nothing, described, datasets, (), True, reading, (), output, warnings, client
    )
    return given, sizes, settings


def _sampled_labels(datasets: Sequence[Dataset], seed: int, client: Any) -> Sample:
    """Sample the labels and groups on the workers: the graph needs the sites and the classes."""
    share = _LABELS_SAMPLED / sum(data.n_rows / _step(data) for data in datasets)
    sampler = Sampler(seed=seed, purpose="labels", share=share, floor=1)
    parts: list[Sample] = []
    for data, source in zip(datasets, SourceInput.of_each(datasets), strict=True):
        numbers = range(0, math.ceil(data.n_rows / block_rows(data)), _step(data))
        parts += map_blocks(partial(_of_block, sampler, source), data, numbers, client)
    return sampler.merge(parts)


def _step(data: Dataset) -> int:
    """Return the stride between the blocks to read: 1 if grouped, as any may have another site."""
    return 1 if data.schema.grouped else data.n_rows // block_rows(data) // _BLOCKS_OF_A_SITE + 1


def _of_block(sampler: Sampler, source: SourceInput, block: Block) -> Sample:
    parts = [
        sampler.take(source, rows.assign(stratum=np.zeros(len(rows), np.intp)), (0,))
        for rows in block.labels_and_groups()
    ]
    return sampler.merge(parts)
