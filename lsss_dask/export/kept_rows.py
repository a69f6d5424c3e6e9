"""Finds a result's inputs again, and walks through them beside its per-row arrays."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from dask.base import compute
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.alignment import folded
from lsss_dask.data.dataset import Dataset, MemoryDataset
from lsss_dask.data.origin import Origin
from lsss_dask.errors import InputError
from lsss_dask.export import writers
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.originals import MatrixRows, Original, TableRows
from lsss_dask.labels import Coded
from lsss_dask.readers import formats, inputs
from lsss_dask.readers.tables.any_format import open_table
from lsss_dask.store import files
from lsss_dask.store.replacing import replacing

_SUFFIXES = (".parquet", ".csv", ".tsv", ".zarr")
_CHUNKS_AT_ONCE = 4


class _Cursor:
    """Gives a part's mask, scores and weights in order, holding a few chunks at a time."""

    def __init__(self, part: ExportedInput) -> None:
        self.part, self.stop = part, 0
        self.held = [np.empty(0, bool), np.empty(0), np.empty(0)]

    def take(self, n_rows: int) -> list[NDArray[Any]]:
        if self.part.mask is None:
            return [np.ones(n_rows, bool), np.full(n_rows, np.nan), np.ones(n_rows)]
        while len(self.held[0]) < n_rows:
            self._fetch()
        taken, self.held = [v[:n_rows] for v in self.held], [v[n_rows:] for v in self.held]
        return taken

    def _fetch(self) -> None:
        arrays = (self.part.mask, self.part.scores, self.part.weights)
        if self.stop >= len(arrays[0]):
            raise InputError(f"{self.part.name} has more rows than the job saw; run the job again")
        step = _CHUNKS_AT_ONCE * getattr(arrays[0], "chunksize", arrays[0].shape)[0]
        fetched = compute(*(array[self.stop : self.stop + step] for array in arrays))
        self.held = [np.concatenate(pair) for pair in zip(self.held, fetched, strict=True)]
        self.stop += step


class _Chooser:
    """An `writers.Choose` for one input, which is one part, or a part for each of its groups."""

    def __init__(self, parts: Sequence[ExportedInput]) -> None:
        self.cursors = [_Cursor(part) for part in parts]
        self.names = ["target" if part.mask is None else part.name for part in parts]
        groups = [part.origin and part.origin.group for part in parts]
        self.places = {folded(g): i for i, g in enumerate(groups) if g is not None}
        self.places |= {str(g): i for i, g in enumerate(groups) if g is not None}

    def __call__(self, n_rows: int, groups: Coded | None) -> tuple[Ints, dict[str, Any], Coded]:
        owners = np.zeros(n_rows, np.intp)
        if self.places and groups:
            owners = np.array([self._place(group) for group in groups.values])[groups.places]
        mask, scores, weights = np.zeros(n_rows, bool), np.empty(n_rows), np.empty(n_rows)
        for owner in np.unique(owners[owners >= 0]):
            rows = np.flatnonzero(owners == owner)
            mask[rows], scores[rows], weights[rows] = self.cursors[owner].take(len(rows))
        kept = np.flatnonzero(mask)
        values = {"score": scores[kept], "weight": weights[kept]}
        if groups and self.cursors[0].part.grouped:
            return kept, values, groups.take(kept)
        return kept, values, Coded(self.names, owners[kept])

    def _place(self, group: Label | None) -> int:
        return self.places.get(str(group), self.places.get(folded(group), -1))


def kept_rows(parts: Sequence[ExportedInput], with_target: bool) -> Any:
    wanted, context = _wanted(parts, with_target)
    originals: list[Original | None] = [_as_table(each[0]) for each in wanted]
    if None in originals:
        datasets = _datasets(wanted, context)
        label = next((p.origin.options.label for p in parts if p.origin), None) or "y"
        originals = [o or MatrixRows(d, label) for o, d in zip(originals, datasets, strict=True)]
    readers = [(o, _Chooser(each)) for o, each in zip(originals, wanted, strict=True) if o]
    return writers.kept_table(readers, sum(map(len, wanted)) > 1 or parts[0].grouped)


def write_rows(
    parts: Sequence[ExportedInput],
    to: files.PathLike,
    with_target: bool,
    overwrite: bool,
    out: str | None,
) -> int:
    location = files.locate(to)
    suffix = formats.suffix(location)
    if suffix not in _SUFFIXES or not (
        suffix in (".csv", ".tsv") or location.lower().endswith(suffix)
    ):
        raise InputError(f"the name {to} must end in one of {', '.join(_SUFFIXES)}")
    places = [out, *(p.origin.location for p in parts if p.origin)]
    places += [part.data.location for part in parts if part.data and not part.origin]
    with replacing(location, filter(None, places), overwrite, store=suffix == ".zarr") as draft:
        if suffix == ".parquet":
            return writers.write_parquet(kept_rows(parts, with_target), draft)
        if suffix != ".zarr":
            return writers.write_text(kept_rows(parts, with_target), draft, location)
        wanted, context = _wanted(parts, with_target)
        choosers = map(_Chooser, wanted)
        return writers.write_store(
            list(zip(_datasets(wanted, context), choosers, strict=True)), draft
        )


def _wanted(
    parts: Sequence[ExportedInput], with_target: bool
) -> tuple[list[list[ExportedInput]], list[ExportedInput]]:
    """The parts to export, with the groups of one input together; and a target that is not."""
    target = [part for part in parts if part.mask is None]
    if with_target and not target:
        raise InputError("this result has no target to export")
    by_input: dict[object, list[ExportedInput]] = {}
    for number, part in enumerate(parts):
        if with_target or part.mask is not None:
            grouped = part.origin and part.origin.group is not None and part.mask is not None
            key = part.origin.location if part.origin and grouped else number
            by_input.setdefault(key, []).append(part)
    for each in by_input.values():
        _require_intact(each[0])
    return list(by_input.values()), [] if with_target else target


def _require_intact(part: ExportedInput) -> None:
    origin = part.origin
    if origin is None and part.data is None:
        raise InputError(
            f"{part.name} was not a file or a store, so its rows are gone; export from the result "
            "that the job returned, or apply the mask yourself"
        )
    if origin and _stamp_now(origin) != origin.stamp:
        raise InputError(
            f"{origin.location} has changed since the job, so its rows may no longer match the "
            "result; run the job again"
        )


def _stamp_now(origin: Origin) -> str | None:
    if formats.format_of(origin.location, origin.location) != "zarr":
        return formats.stamp(origin.location)
    from lsss_dask.readers.zarr.groups import open_zarr

    now = open_zarr(origin.location, origin.location, origin.options).origin
    return now.stamp if now else None


def _as_table(part: ExportedInput) -> Original | None:
    if part.origin:
        table = open_table(part.origin, part.origin.location)
        return TableRows(table) if table else None
    if isinstance(part.data, MemoryDataset) and part.data.frame:
        return TableRows(part.data.frame, part.data.rows.y, part.data.rows.groups)
    return None


def _datasets(wanted: list[list[ExportedInput]], context: list[ExportedInput]) -> list[Dataset]:
    """The inputs as the job saw them. A target that is still there settles their columns again."""
    parts = [each[0] for each in wanted]
    for target in context:
        with suppress(InputError):
            _require_intact(target)
            parts.insert(0, target)
    begun = [
        part.data if part.origin is None else inputs.begin_again(part.origin) for part in parts
    ]
    return inputs.finish([each for each in begun if each], None)[-len(wanted) :]
