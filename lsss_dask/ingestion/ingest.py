"""Files of any size become one Zarr store, which later jobs read without parsing anything."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import NO_SUBJECT
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.engine.graph import spans
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, canonical, in_order
from lsss_dask.readers import inputs
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.scratch import Scratch
from lsss_dask.readers.zarr.groups import open_zarr
from lsss_dask.store import files
from lsss_dask.store.replacing import replacing
from lsss_dask.store.row_writer import RowWriter

_CHUNKS_A_READ = 8
_BLANK = {"subject": NO_SUBJECT, "time": np.nan, "weight": 1.0}


@dataclass(frozen=True)
class Ingested:
    out: str
    n_rows: int
    n_features: int
    feature_names: tuple[str, ...] | None
    classes: tuple[int | str, ...]
    groups: tuple[int | str, ...]
    notes: tuple[str, ...]  # what was done to the inputs


def ingest(data: Any, out: files.PathLike, *, overwrite: bool = False, **reading: Any) -> Ingested:
    """Store one input, or a list of them one after another, as a checksummed Zarr group.

    With several inputs and no `group` column, each input is a group. `reading` is as for `select`.
    """
    options, named, location = (
        ReadOptions.of(reading, ["overwrite"]),
        inputs.named_sources(data),
        files.locate(out),
    )
    if not named:
        raise InputError("give at least one input")
    with replacing(location, inputs.locations(named), overwrite, store=True) as draft:
        stored = _store(named, options, draft)
    schema = stored.schema
    return Ingested(
        location,
        stored.n_rows,
        schema.n_features,
        schema.feature_names,
        in_order(schema.label_names),
        in_order(schema.group_names),
        stored.notes,
    )


def _store(named: inputs.Named, options: ReadOptions, draft: str) -> Dataset:
    first, *others = unread = inputs.open_unread(named, [options] * len(named))
    if len({each.schema.labelled for each in unread}) > 1:
        raise InputError("some of the inputs have labels and some do not")
    copies = f"{draft}/copies"
    how = Reading(Scratch(lambda: copies), local=True, every_word=True, missing=options.missing)
    datasets = inputs.read_opened(unread, how)
    roles = {role: name for data in datasets for role, name in data.schema.roles.items()}
    schema = replace(datasets[0].schema, roles=roles)
    schema = replace(schema, grouped=schema.grouped or bool(others))
    notes = tuple(dict.fromkeys(note for data in datasets for note in data.notes))
    with RowWriter(draft) as writer:
        for data in datasets:
            for rows in _numbered_rows(data):
                writer.append(_like_the_others(rows, data.name, schema) if others else rows)
        files.remove(copies)
        writer.finish(schema, notes, None if others else datasets[0].origin)
    return open_zarr(draft, first.name, ReadOptions(group="groups" if schema.grouped else None))


def _numbered_rows(data: Dataset) -> Iterator[Rows]:
    """All rows in order, each with its number in its file as `extra["row"]`."""
    for start, stop in spans(data.n_rows, _CHUNKS_A_READ * data.chunk_rows):
        numbers = data.row_numbers(start, stop)
        for rows in Block(data, start, stop):
            yield rows.assign(row=numbers[rows.start - start : rows.stop - start])


def _like_the_others(rows: Rows, name: str, schema: Schema) -> Rows:
    """Give one input's rows a group, every role that another input has, and float64 features."""
    blank = {role: np.full(len(rows), _BLANK[role]) for role in schema.roles}
    own = {"group": Coded([canonical(name)], np.zeros(len(rows), np.intp)), **blank, **rows.extra}
    return replace(rows, X=rows.X.astype(np.float64, copy=False), extra=own)
