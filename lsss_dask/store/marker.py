"""The attribute that says a Zarr group is an output of ours, and whether it is complete."""

from typing import Any

import msgspec

from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes, write_attributes
from lsss_dask.store.migration import FORMAT, upgraded_marker


class Marker(msgspec.Struct, frozen=True):
    format: int = FORMAT
    kind: str = ""  # a key of `results.JOBS`, once a job has begun to write its result
    complete: bool = False
    job: str = ""  # the job that wrote the members
    members: tuple[str, ...] = ()  # replacing the result removes these groups and arrays only
    layout: str = ""  # stands for the shapes and types of the row arrays
    checksum: int = 0  # of the summary and its arrays


def read_marker(location: str) -> Marker | None:
    attributes = read_attributes(location) or {}
    found = attributes.get("lsss_dask_output")
    if found is None:
        return None
    try:
        marker = msgspec.convert(upgraded_marker(found, attributes), Marker)
    except (msgspec.ValidationError, AttributeError, TypeError) as error:
        raise InputError(f"{location} has damaged metadata: {error}") from None
    if marker.format > FORMAT:
        raise InputError(
            f"{location} has format {marker.format}, and this lsss-dask reads up to {FORMAT}; "
            "upgrade it"
        )
    return marker


def require_marker(location: str) -> Marker:
    marker = read_marker(location)
    if marker is None:
        problem = "is not an output of lsss-dask" if files.exists(location) else "does not exist"
        raise InputError(f"{location} {problem}")
    return marker


def write_marker(location: str, marker: Marker, **attributes: Any) -> None:
    write_attributes(location, {"lsss_dask_output": msgspec.to_builtins(marker), **attributes})
