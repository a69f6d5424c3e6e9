"""Writing a file or store so that no input, no stranger's folder and no earlier copy is lost."""

import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes

_STORE_NODES = {"", "X", "X/data", "X/indices", "X/indptr", "y", "groups", "row", "score"}
_STORE_NODES |= {"subject", "time", "weight"}
#: A group's or array's metadata, an array's chunk, or a draft of either.
_NODE_FILE = re.compile(r"(?P<node>.*?)/?(?<![^/])(zarr\.json|c(/\d+)+)(\.\w{32}\.partial)?")


@contextmanager
def replacing(
    location: str, inputs: Iterable[str], overwrite: bool, *, store: bool
) -> Iterator[str]:
    """Yield the location of a draft, which takes the place of `location` once it is complete."""
    require_apart(location, inputs)
    require_free(location, overwrite, store=store)
    draft = f"{location}.{uuid.uuid4().hex[:8]}.partial"
    try:
        files.write(f"{draft}/zarr.json" if store else draft, b"")
    except OSError as error:
        raise InputError(f"the output {location} cannot be written: {error}") from None
    try:
        keep_private(location, draft)
        yield draft
        require_free(location, overwrite, store=store)
        _copy_permissions(location, draft)
        if store:
            files.remove(location)
        _move(draft, location)
    finally:
        files.remove(draft)


def require_apart(location: str, inputs: Iterable[str]) -> None:
    for each in inputs:
        if files.overlap(location, each):
            raise InputError(f"the output {location} overlaps the input {each}")


def remove_nodes(location: str, nodes: Collection[str]) -> None:
    """Remove these groups and arrays, and spare whatever else has been put among them."""
    fs, root = files.filesystem(location)
    for top in {node.partition("/")[0] for node in nodes}:
        if ours := [path for path in fs.find(f"{root}/{top}") if _node_of(path, root) in nodes]:
            fs.rm(ours)
        for folder, _, _ in os.walk(f"{location}/{top}", topdown=False):
            with suppress(OSError):  # it is not empty
                os.rmdir(folder)


def keep_private(location: str, draft: str) -> None:
    """Make the draft private if only its owner can read the file that it will replace."""
    if (
        files.is_local(location)
        and os.path.exists(location)
        and not os.stat(location).st_mode & 0o77
    ):
        os.chmod(draft, 0o700)


def _copy_permissions(location: str, draft: str) -> None:
    """Give the draft the owner, group and mode of the file that it replaces, where allowed."""
    if not (files.is_local(location) and os.path.exists(location)):
        return
    old = os.stat(location)
    for owner in (old.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(OSError):  # only root may give a file away
            os.chown(draft, owner, old.st_gid)
    shutil.copymode(location, draft)


def _move(draft: str, location: str) -> None:
    if files.is_local(location):
        Path(draft).replace(location)
        return
    (fs, old), (_, new) = files.filesystem(draft), files.filesystem(location)
    # The attributes at the top, which make a store readable, go last.
    for path in sorted(fs.find(old), key=lambda path: path == f"{old}/zarr.json"):
        fs.cp_file(path, new + path[len(old) :])


def _node_of(path: str, root: str) -> str | None:
    found = _NODE_FILE.fullmatch(path[len(root) + 1 :])
    return found["node"] if found else None


def require_free(location: str, overwrite: bool, *, store: bool) -> None:
    fs, path = files.filesystem(location)
    if not (files.names_in(location) if store else fs.exists(path)):
        return
    if not (_is_only_ours(location) if store else fs.isfile(path)):
        what = "just a store of rows that lsss-dask wrote" if store else "a file"
        raise InputError(f"{location} exists and is not {what}; choose another output")
    if not overwrite:
        raise InputError(f"{location} exists; replace it with --overwrite (overwrite=True)")


def _is_only_ours(location: str) -> bool:
    attributes = read_attributes(location) or {}
    if not attributes.keys() & {"lsss_dask", "lsss_dask_columns"}:
        return False
    fs, root = files.filesystem(location)
    nodes = {*_STORE_NODES, *attributes.get("lsss_dask_columns", ())}
    return all(_node_of(path, root) in nodes for path in fs.find(root))
