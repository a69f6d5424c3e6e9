"""Open the sites, and count them. With no target, all of their labels decide the task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.engine.sampling import add_sample
from lsss_dask.errors import InputError
from lsss_dask.learning.inputs import TransferInputs, open_datasets, split_settings
from lsss_dask.readers import inputs
from lsss_dask.settings import Settings
from lsss_dask.store.journal import recording_failure
from lsss_dask.tasks.inference import task_of

_LABELS_SAMPLED, _STRIPES = 200_000, 16


def open_sites(source: Any, options: Mapping[str, Any]) -> tuple[TransferInputs, Ints, Settings]:
    """Return the inputs of a job whose target has no rows, each site's size, and the settings."""
    settings, others = split_settings(options)
    client, _ = others.pop("client", None), others.pop("target_group", None)
    if not others.get("group") and len(inputs.named_sources(source)) < 2:
        raise InputError(
            "give a --target; or, for a model of every site, name the column of sites with --group"
        )
    encoder, datasets, reading, output = open_datasets(None, source, (), client, **others)
    first = datasets[0]
    with recording_failure(output.journal if output else None):
        labels = _sampled_labels(datasets, settings.seed, client)
        if len(labels.sources) < 2:
            raise InputError(f"all rows of {first.name} are of one site; a model needs two or more")
        name = first.name if reading.group else "the sources"
        task = task_of(labels.rows.y, name, settings.task, settings.metric)
    sizes = labels.sizes[:, 0] if reading.group else np.array([data.n_rows for data in datasets])
    nothing = Rows(np.empty((0, first.schema.n_features)), np.empty(0))
    described = replace(first, schema=replace(first.schema, grouped=False, group_names=()))
    given = TransferInputs(
        encoder, task, nothing, described, datasets, (), True, reading, (), output
    )
    return given, sizes, settings


def _sampled_labels(datasets: Sequence[Dataset], seed: int, client: Any) -> Sample:
    """The graph needs the sites and the classes, so the workers find them before it is built."""
    sampler = Sampler(seed=seed, purpose="labels", floor=1, stripes=_STRIPES)
    sampler = replace(sampler, share=_LABELS_SAMPLED / sum(map(sampler.rows_seen, datasets)))
    graph, locations = Graph(), tuple(filter(None, (data.location for data in datasets)))
    last = add_sample(graph, sampler, _labels_alone, datasets, None)
    sample: Sample = run(Plan(graph, last, lambda sample: sample, inputs=locations), client)
    return sample


def _labels_alone(rows: Rows, name: str) -> tuple[Rows, Sequence[Label]]:
    extra = {"stratum": np.zeros(len(rows), np.intp)}
    labels = Rows(np.empty((len(rows), 0)), rows.y, extra, start=rows.start)
    return labels.assign(group=rows.groups), (0,)
