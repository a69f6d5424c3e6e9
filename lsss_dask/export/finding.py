"""Finds a result's inputs again, and refuses those whose rows may have changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.origin import Origin
from lsss_dask.engine import checksums
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.readers import formats
from lsss_dask.readers.inputs import reopen
from lsss_dask.store import files

Stamper: TypeAlias = Callable[[Origin], str]


def stamp_of(origin: Origin) -> str:
    """The stamp that the input has now."""
    if formats.format_of(origin.location, origin.location) != "zarr":
        return formats.stamp(origin)
    from lsss_dask.readers.zarr.groups import open_zarr

    now = open_zarr(origin.location, origin.location, origin.options).origin
    assert now
    return now.stamp


def found_again(
    inputs: Sequence[ExportedInput],
    out: str | None,
    client: Any,
    progress: bool | None,
    stamp: Stamper = stamp_of,
) -> list[ExportedInput]:
    """Return the inputs with their present places and stamps; raise if one is gone or changed."""
    found: dict[Origin, Origin] = {}
    for each in inputs:
        if each.origin is None and each.data is None:
            raise InputError(
                f"{each.name} was not a file or a store, so its rows are gone; export from the "
                "result that the job returned, or apply the mask yourself"
            )
        if each.origin and (whole := replace(each.origin, group=None)) not in found:
            found[whole] = _intact(whole, out, client, progress, stamp)

    def moved(origin: Origin | None) -> Origin | None:
        return origin and replace(found[replace(origin, group=None)], group=origin.group)

    return [replace(each, origin=moved(each.origin)) for each in inputs]


def require_unchanged(origins: Iterable[Origin | None]) -> None:
    """Raise InputError if an input changed after it was found again."""
    for origin in filter(None, origins):
        if not origin.piece_rows and stamp_of(origin) != origin.stamp:
            raise InputError(f"{origin.location} changed while it was read")


def places_of(origin: Origin, out: str | None) -> Iterator[str]:
    """Yield the existing locations where an input may be.

    First where it was; then, in case it moved with the result, its path's tails near `out`.
    """
    if _is_there(origin.location):
        yield origin.location
    steps, folders = origin.location.split("/"), (out or "").split("/")
    nearest_first = range(len(folders) - 1, 0 if files.is_local(out or "") else 2, -1)
    for first in range(1, len(steps)):
        for depth in nearest_first:
            place = "/".join([*folders[:depth], *steps[first:]])
            if steps[first] and place != origin.location and _is_there(place):
                yield place


def changed(location: str) -> InputError:
    """Return the error for an input that has changed since the job."""
    return InputError(
        f"{location} has changed since the job, so its rows may no longer match the result; "
        "run the job again"
    )


def _is_there(place: str) -> bool:
    with suppress(PermissionError):  # a folder that is closed to us is not where it went
        return files.exists(place) or files.exists(f"{place}/zarr.json")
    return False


def _intact(
    origin: Origin, out: str | None, client: Any, progress: bool | None, stamp: Stamper
) -> Origin:
    problems = []
    for place in places_of(origin, out):
        try:
            now = replace(origin, location=place, stamp=stamp(replace(origin, location=place)))
            if _is_intact(origin, now, client, progress):
                return now
            problems.append(changed(place))
        except InputError as error:
            problems.append(error)
    advice = "; put it back, or beside the result" if out else ""
    raise problems[0] if problems else InputError(f"{origin.location} does not exist{advice}")


def _is_intact(then: Origin, now: Origin, client: Any, progress: bool | None) -> bool:
    if then.checksum is None or (then.piece_rows and now.stamp != then.stamp):
        return now.stamp == then.stamp
    graph = Graph()
    if then.piece_rows:  # the checksum is of pieces of the size that the job read
        data = reopen(now)
        assert isinstance(data, Dataset)
        last = checksums.add_for_rows(graph, replace(data, chunk_rows=then.piece_rows, origin=now))
    else:
        last = checksums.add_for_bytes(graph, checksums.byte_ranges(now.location))
    return run(Plan(graph, last, int, inputs=(now.location,)), client, progress) == then.checksum
