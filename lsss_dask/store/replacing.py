"""Writing a file or store so that no input, no stranger's folder and no earlier copy is lost."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes

_STORE_MEMBERS = {"zarr.json", "X", "y", "groups", "row", "score", "weight"}


@contextmanager
def replacing(
    location: str, inputs: Iterable[str], overwrite: bool, *, store: bool
) -> Iterator[str]:
    """A draft to write, which takes the place of `location` once it is complete."""
    for each in inputs:
        if files.overlap(location, each):
            raise InputError(f"the output {location} overlaps the input {each}")
    _require_free(location, overwrite, store)
    draft = f"{location}.{uuid.uuid4().hex[:8]}.partial"
    try:
        files.write(f"{draft}/zarr.json" if store else draft, b"")
    except OSError as error:
        raise InputError(f"the output {location} cannot be written: {error}") from None
    try:
        yield draft
        _require_free(location, overwrite, store)
        if store:
            files.remove(location)
        _move(draft, location)
    finally:
        files.remove(draft)


def _require_free(location: str, overwrite: bool, store: bool) -> None:
    fs, path = files.filesystem(location)
    names = set(files.names_in(location))
    if not (names if store else fs.exists(path)):
        return
    ours = "lsss_dask" in (read_attributes(location) or {}) and names <= _STORE_MEMBERS
    if not (ours if store else fs.isfile(path)):
        what = "just a store of rows that lsss-dask wrote" if store else "a file"
        raise InputError(f"{location} exists and is not {what}; choose another output")
    if not overwrite:
        raise InputError(f"{location} exists; replace it with --overwrite (overwrite=True)")


def _move(draft: str, location: str) -> None:
    if files.is_local(location):
        Path(draft).replace(location)
        return
    (fs, old), (_, new) = files.filesystem(draft), files.filesystem(location)
    # The attributes at the top, which make a store readable, go last.
    for path in sorted(fs.find(old), key=lambda path: path == f"{old}/zarr.json"):
        fs.cp_file(path, new + path[len(old) :])
