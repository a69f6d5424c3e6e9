"""Open the model that stands for the sources, and the target through that model's encoder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ROLES, ReadOptions
from lsss_dask.data.roles import take_arrays, with_arrays
from lsss_dask.data.rows import Rows
from lsss_dask.encoding.columns import Category
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.errors import InputError
from lsss_dask.fitting.result import Model, open_stored
from lsss_dask.labels import Coded
from lsss_dask.learning.inputs import (
    KEYWORDS,
    TransferInputs,
    encoded_target,
    load_target,
    split_settings,
)
from lsss_dask.names import Names, listing
from lsss_dask.readers import formats, inputs
from lsss_dask.settings import METRICS_OF, Settings
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure
from lsss_dask.store.marker import read_marker
from lsss_dask.store.output import Output, finished_kind
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.regression import Regression, as_numbers
from lsss_dask.tasks.task import Task

_FROM_THE_ROWS = "fit from the sources' rows"
_OF_THE_ENCODER = ("columns", "drop")


def model_among(source: Any) -> Model | None:
    """Return the open or stored model that `source` is, or None if it is data."""
    named = inputs.named_sources(source)
    models = [model for name, item in named if (model := _as_model(name, item))]
    if models and len(named) > 1:
        raise InputError(f"a model must be the only source; to add others, {_FROM_THE_ROWS}")
    if models and models[0].source_model is None:
        raise InputError(
            f"{models[0].out or 'the model'} holds no model of its sources, as none from before "
            f"version 0.3.0 does, so it cannot stand for them; {_FROM_THE_ROWS} again"
        )
    return models[0] if models else None


def _as_model(name: str, item: Any) -> Model | None:
    if not inputs.is_path(item):
        return item if isinstance(item, Model) else None
    location = files.locate(item)
    is_output = formats.format_of(location, name) == "zarr" and read_marker(location)
    return open_stored(location) if is_output and finished_kind(location) == "fit" else None


def open_target(
    target: Any, earlier: Model, estimator: Any, keywords: Mapping[str, Any]
) -> tuple[TransferInputs, Settings]:
    """Return the inputs of a job that has no sources. The model says what the task is."""
    settings, reading = split_settings(keywords)
    out, overwrite, client, target_group = (
        reading.pop(name, None) for name in ("out", "overwrite", "client", "target_group")
    )
    if target is None or target_group is not None:
        raise InputError("a model as the source needs a --target, with labelled rows of one site")
    if settled := [name for name in _OF_THE_ENCODER if reading.get(name)]:
        raise InputError(f"the model has settled the columns; for --{settled[0]}, {_FROM_THE_ROWS}")
    settings, encoder = _with_metric(settings, earlier), earlier.predictor.encoder
    arrays, label = take_arrays(reading), reading.get("label")
    is_pair = isinstance(target, tuple | list)
    label = earlier.label if label is None and not is_pair else label
    options = ReadOptions.of(reading | {"label": label, "group": None}, KEYWORDS)
    named = [(inputs.name_of(target, "the target"), target)]
    read = [*inputs.locations(named), *filter(None, [earlier.out])]
    output = None if out is None else Output.at(out, read, bool(overwrite))
    with recording_failure(output.journal if output else None):
        options = _with_earlier_roles(options, named, encoder.roles, arrays)
        scratch = output.scratch if output else None
        opening = partial(inputs.fit_inputs, named, scratch=scratch, labelled=True, client=client)
        how: dict[str, Any] = {
            "find_subject": "subject" not in arrays,
            "frames": not isinstance(estimator, str | None),
        }
        data = with_arrays(opening(options, like=encoder, **how)[1], arrays)[0]
        rows = load_target(data)
        if names := _with_unknown_words(encoder, rows):
            as_text = replace(options, columns=names, text=names)
            encoder = _extended(encoder, *opening(as_text))
            data = with_arrays(opening(options, like=encoder, **how)[1], arrays)[0]
            rows = data.load()
        task, rows = _labelled(rows, data, earlier, str(settings.metric))
        rows, notes, warnings = encoded_target(rows, data, task)
    given = TransferInputs(
        encoder, task, rows, data, [], (), False, options, notes, output, warnings
    )
    return given, settings


def _with_earlier_roles(
    options: ReadOptions, named: inputs.Named, earlier: Mapping[str, str], given: Collection[str]
) -> ReadOptions:
    """Return the options with the model's subject, time and weight, if the table has them."""
    wanted = [r for r in ROLES if r in earlier and r not in options.roles and r not in given]
    if not wanted or isinstance(table := inputs.open_unread(named, [options])[0], Dataset):
        return options
    names = Names([*(table.schema.feature_names or ()), *table.schema.left_out], table.name)
    found: dict[str, Any] = {role: names.match(earlier[role]) for role in wanted}
    return replace(options, **found)


def _with_unknown_words(encoder: Encoder, rows: Rows) -> tuple[str, ...]:
    """The columns in which the target has categories of its own, such as its wards."""
    schema = encoder.schema
    unknown = (
        schema.column_of(place)
        for place, words in schema.categories.items()
        if place not in schema.derived and (rows.X[:, place] == len(words)).sum() > 1
    )
    return tuple(unknown)


def _extended(encoder: Encoder, own: Encoder, datasets: Sequence[Dataset]) -> Encoder:
    """The encoder with codes for the words that the target's `own` encoder found."""
    X, columns = datasets[0].load().X, list(encoder.columns)
    names = Names(own.schema.feature_names or (), datasets[0].name)
    for number, column in enumerate(columns):
        if isinstance(column, Category) and (name := names.match(column.name)):
            place = (own.schema.feature_names or ()).index(name)
            words, codes = own.schema.categories.get(place, ()), X[:, place]
            counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(words))
            columns[number] = column.extended(dict(zip(words, counts.tolist(), strict=False)))
    return replace(encoder, columns=tuple(columns))


def _with_metric(settings: Settings, earlier: Model) -> Settings:
    """Return the settings with a metric that suits the earlier model, or raise InputError.

    MAE and balanced accuracy change how a model learns or decides, so they cannot be switched.
    """
    metric = settings.metric or earlier.metric
    if settings.task not in (None, earlier.task) or metric not in METRICS_OF[earlier.task]:
        raise InputError(f"the model is for {earlier.task}; for another task, {_FROM_THE_ROWS}")
    if metric != earlier.metric and {metric, earlier.metric} & {"mae", "balanced_accuracy"}:
        raise InputError(
            f"the model was fitted for {earlier.metric}; for {metric}, {_FROM_THE_ROWS}"
        )
    return replace(settings, metric=metric)


def _labelled(rows: Rows, data: Dataset, earlier: Model, metric: str) -> tuple[Task, Rows]:
    """Return the model's task, and the rows with their classes spelt as it has them."""
    if not (classes := earlier.predictor.classes):
        return replace(Regression.of(as_numbers(rows.y, data.name)), metric_name=metric), rows
    y, names = Coded.of(rows.y, data.name).compact(), tuple(map(str, classes))
    places = list(map(earlier.predictor.class_code, y.values))
    if unknown := [label for label, place in zip(y.values, places, strict=True) if place is None]:
        raise InputError(
            f"{data.name} has classes that the model lacks ({listing(unknown, 5)}; it has "
            f"{listing(classes, 5)}); mend them, or {_FROM_THE_ROWS}"
        )
    coded = Coded(names, np.array(places)[y.places])
    return Classification(classes=names, metric_name=metric), replace(rows, y=coded)
