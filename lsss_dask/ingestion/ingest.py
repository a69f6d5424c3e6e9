"""Files of any size become one Zarr store, which later jobs read without parsing anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lsss_dask.data.alignment import align
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, canonical, in_order
from lsss_dask.readers import inputs
from lsss_dask.readers.collecting import DiskBuffer
from lsss_dask.readers.collecting import ingest as ingest_stream
from lsss_dask.readers.subsets import pieces
from lsss_dask.store import files
from lsss_dask.store.replacing import replacing
from lsss_dask.store.row_writer import Piece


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
    options, named, location = ReadOptions(**reading), inputs.named_sources(data), files.locate(out)
    if not named:
        raise InputError("give at least one input")
    with replacing(location, inputs.locations(named), overwrite, store=True) as draft:
        stored = _store(named, options, draft)
    [aligned] = align([stored])
    schema = aligned.schema
    return Ingested(
        location,
        stored.n_rows,
        schema.n_features,
        schema.feature_names,
        in_order(schema.label_names),
        in_order(schema.group_names),
        aligned.notes,
    )


def _store(named: inputs.Named, options: ReadOptions, draft: str) -> Dataset:
    first, *others = begun = inputs.begin(named, [options] * len(named))
    buffer = DiskBuffer(lambda: draft)
    if not others and not isinstance(first, Dataset):
        return first.ingested(buffer)
    if len({each.schema.labelled for each in begun}) > 1:
        raise InputError("some of the inputs have labels and some do not")
    return ingest_stream(_Stacked(inputs.finish(begun, None)), first.name, buffer)


@dataclass(frozen=True)
class _Stacked:
    datasets: Sequence[Dataset]

    @property
    def schema(self) -> Schema:
        first = self.datasets[0].schema
        return replace(first, grouped=first.grouped or len(self.datasets) > 1)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for data in self.datasets for note in data.notes))

    def __iter__(self) -> Iterator[Piece]:
        for data in self.datasets:
            for piece in pieces(data):
                if len(self.datasets) > 1:
                    own = Coded([canonical(data.name)], np.zeros(piece.X.shape[0], np.intp))
                    X = piece.X.astype(np.float64, copy=False)  # the inputs' types may differ
                    piece = piece._replace(X=X, groups=piece.groups or own)
                yield piece
