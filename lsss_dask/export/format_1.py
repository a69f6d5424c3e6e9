"""The inputs of a result of format 1, opened as version 0.1.0 read them.

This is the part of the migration that needs the inputs themselves, which opening a result does not.
That version stamped inputs differently, did not store a selection's columns, and kept each group's
arrays apart.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.data.spelling import folded
from lsss_dask.encoding.kinds import evidence_of, numbers_or_text, reason_to_leave_out
from lsss_dask.errors import InputError
from lsss_dask.export.finding import changed, found_again, stamp_of
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.originals import Original, as_datasets, reopened_table
from lsss_dask.export.tables import OriginalTable
from lsss_dask.labels import Coded
from lsss_dask.readers import formats
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.any_format import open_table
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table
from lsss_dask.store import files
from lsss_dask.store.parts import parts_of

_CHUNKS_STAMPED = 16


def opened(
    wanted: Sequence[ExportedInput],
    target: Sequence[ExportedInput],
    out: str | None,
    tables: bool,
    how: Reading,
) -> list[Original]:
    """Find the inputs and open them like `originals.opened`. `target` settles the columns again."""
    by_input: dict[object, list[ExportedInput]] = {}
    for number, each in enumerate(_found(wanted, out)):
        is_group = _group_of(each) is not None and each.mask is not None
        by_input.setdefault("groups" if is_group else number, []).append(each)
    firsts = [each[0] for each in by_input.values()]
    found = [_as_table(each, how) if tables else None for each in firsts]
    others = [each for each, table in zip(firsts, found, strict=True) if not table]
    context: list[ExportedInput] = []
    if others and target and target[0].origin and firsts[0].mask is not None:
        try:
            context = _found(target, out)
        except InputError:
            if not tables:
                raise
    datasets = iter(as_datasets([*context, *others], how)[len(context) :])
    return [
        _with_one_set_of_arrays(Original(own[0], table or next(datasets)), own)
        for own, table in zip(by_input.values(), found, strict=True)
    ]


def _found(inputs: Sequence[ExportedInput], out: str | None) -> list[ExportedInput]:
    """The inputs where they are now, described so that today's readers read them alike."""
    return [
        replace(each, origin=each.origin and for_today(each.origin))
        for each in found_again(inputs, out, None, None, _stamp)
    ]


def for_today(origin: Origin) -> Origin:
    """Return the origin with today's stamp, and any doubtful decimal mark as format 1's point."""
    origin, location = replace(origin, stamp=stamp_of(origin)), origin.location
    table = open_table(origin, location) if formats.format_of(location, location) == "csv" else None
    if table and table.cells.mark == "in doubt":
        return replace(origin, options=replace(origin.options, decimal="."))
    return origin


def _stamp(origin: Origin) -> str:
    """Return format 1's stamp: from the sizes and times of files, or of evenly spaced chunks."""
    if formats.format_of(origin.location, origin.location) != "zarr":
        return files.joint_stamp((file.location for file in parts_of(origin)), plain=True)
    from lsss_dask.readers.zarr.groups import open_zarr

    data = open_zarr(origin.location, origin.location, origin.options)
    starts = np.unique(np.linspace(0, data.n_rows - 1, _CHUNKS_STAMPED, dtype=int)).tolist()
    stamps = [data.stamp(start, start + 1, plain=True) for start in starts]
    return hashlib.sha256(str(stamps).encode()).hexdigest()


def _as_table(given: ExportedInput, how: Reading) -> OriginalTable | None:
    if not (table := reopened_table(given)):
        return None
    return OriginalTable.of(table, given.schema or _by_first_rows(table.table), how, alone=False)


def _by_first_rows(table: Table) -> Schema:
    """Infer the features as format 1 did, from the first rows of this table alone."""
    roles = ColumnRoles.of(table)
    cells = next(table.read(roles.candidates))
    evidence = evidence_of(table.name, roles.cells, {n: cells[n] for n in roles.candidates})
    kinds = {
        name: numbers_or_text(name, [seen])
        for name, seen in evidence.items()
        if not reason_to_leave_out(name, [seen], roles.chosen)
    }
    text = {place: () for place, kind in enumerate(kinds.values()) if kind != "numbers"}
    return Schema(len(kinds), feature_names=tuple(kinds), categories=text)


def _group_of(given: ExportedInput) -> Label | None:
    return given.origin.group if given.origin else None


def _with_one_set_of_arrays(original: Original, groups: Sequence[ExportedInput]) -> Original:
    """The input with its groups' arrays merged in the order of its rows, which takes a pass."""
    first = groups[0]
    if _group_of(first) is None:
        return original
    places = {spell(_group_of(g)): i for spell in (folded, str) for i, g in enumerate(groups)}
    batches = (batch for block, _ in original.blocks(None) for batch in block.batches())
    sources = np.concatenate([_places(batch.groups, places) for batch in batches])
    arrays = {"sources": sources}
    for name, dtype in (("mask", bool), ("scores", np.float64), ("weights", np.float32)):
        if getattr(first, name) is None:
            continue
        arrays[name] = np.zeros(len(sources), dtype)
        for place, group in enumerate(groups):
            own, values = np.flatnonzero(sources == place), np.asarray(getattr(group, name))
            if len(own) != len(values):
                raise changed(first.origin.location if first.origin else first.name)
            arrays[name][own] = values
    names = tuple(group.name for group in groups)
    merged: dict[str, Any] = {"names": names, "grouped": len(groups) > 1, **arrays}
    return replace(original, given=replace(first, **merged))


def _places(groups: Coded | None, places: dict[str, int]) -> Ints:
    """Each row's place among the groups that are exported, or -1."""
    assert groups is not None
    found = [places.get(str(group), places.get(folded(group), -1)) for group in groups.values]
    return np.array(found, np.int16)[groups.places]
