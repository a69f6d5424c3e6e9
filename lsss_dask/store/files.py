"""Bytes at a location, which is an absolute path or any URL that fsspec knows."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import fsspec

from lsss_dask.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def locate(path: PathLike) -> str:
    """The form of `path` that means the same on every worker."""
    text = os.fspath(path).removeprefix("file://")
    if not text:
        raise InputError("a path is empty")
    if is_local(text):
        return str(Path(text).expanduser().resolve())
    url = urlsplit(text.rpartition("::")[2])
    if url.password or url.query:
        raise InputError(
            f"a {url.scheme} URL holds a password or query string, which would reach logs and "
            "outputs; give credentials to each machine through its environment"
        )
    if set(url.path) & set("*[?"):
        raise InputError(f"{text} has a *, [ or ?, which a store would take for a pattern")
    return text.rstrip("/")


def is_local(location: str) -> bool:
    return "://" not in location


def for_zarr(location: str) -> str | Path:
    """Zarr takes a string with :: in it for a chain of URLs, and would write somewhere else."""
    return Path(location) if is_local(location) else location


def overlap(a: str, b: str) -> bool:
    return f"{a}/".startswith(f"{b.rstrip('/')}/") or f"{b}/".startswith(f"{a.rstrip('/')}/")


def filesystem(location: str) -> tuple[Any, str]:
    """The fsspec file system, and the path in it. Other processes write, so nothing is cached."""
    if is_local(location):
        return fsspec.filesystem("file"), location
    try:
        found: tuple[Any, str] = fsspec.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {location}: {error}") from None
    return found


def read(location: str) -> bytes | None:
    fs, path = filesystem(location)
    try:
        return bytes(fs.cat_file(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def write(location: str, content: bytes) -> None:
    """Readers see all of `content` or none of it."""
    fs, path = filesystem(location)
    if not is_local(location):
        fs.pipe_file(path, content)
        return
    draft = Path(f"{path}.{uuid.uuid4().hex}.partial")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(content)
    draft.replace(path)


def exists(location: str) -> bool:
    fs, path = filesystem(location)
    return bool(fs.exists(path))


def stamp(location: str) -> str | None:
    """A value that changes when the file does, or None if there is no such file."""
    fs, path = filesystem(location)
    try:
        info = fs.info(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return str([info.get(key) for key in ("size", "mtime", "ETag", "etag", "generation", "CRC")])


def names_in(location: str) -> list[str]:
    """The entries of a folder; a file lists itself, and what is not there lists nothing."""
    fs, path = filesystem(location)
    try:
        return [entry.rstrip("/").rpartition("/")[2] for entry in fs.ls(path, detail=False)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def remove(location: str) -> None:
    fs, path = filesystem(location)
    with suppress(FileNotFoundError):
        fs.rm(path, recursive=True)
