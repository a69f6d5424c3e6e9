"""Bytes at a location, which is an absolute path or any URL that fsspec knows."""

import hashlib
import os
import posixpath
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import fsspec

from lsss_dask.errors import InputError
from lsss_dask.store import retrying

PathLike: TypeAlias = str | os.PathLike[str]


def locate(path: PathLike) -> str:
    """The form of `path` that means the same on every worker."""
    text = re.sub(r"^(file|local):(//(localhost(?=/))?|(?=/))", "", os.fspath(path))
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


def overlap(a: str, b: str) -> bool:
    """Whether one is the other or lies in it, however they are spelt or linked."""
    (own_a, *above_a), (own_b, *above_b) = _identities(a), _identities(b)
    return own_a == own_b or own_a in above_b or own_b in above_a or _links_to(b, a)


def _identities(location: str) -> list[object]:
    """Return keys for a location and each folder above it, the same however it is spelt."""
    location = locate(location.rpartition("::")[2] if not is_local(location) else location)
    if is_local(location):
        return [_inode(path) or path for path in (Path(location), *Path(location).parents)]
    fs, path = filesystem(location)
    inside = PurePosixPath(posixpath.normpath(f"/{path.lstrip('/')}"))
    return [(type(fs), each) for each in (inside, *inside.parents)]


def _inode(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = path.stat()
        return (found.st_dev, found.st_ino) if found.st_ino else None
    return None


def _links_to(folder: str, location: str) -> bool:
    """Whether `folder` holds a symbolic link to `location`, or to something inside it."""
    if not (is_local(folder) and os.path.exists(location)):
        return False
    if any(os.path.exists(f"{folder}/{name}") for name in ("zarr.json", ".zgroup")):
        return False  # a store may have millions of files, and none is a table
    links = (path for path in Path(folder).rglob("*") if path.is_symlink())
    return any(link.resolve().is_relative_to(location) for link in links)


def storage_options(location: str) -> dict[str, Any]:
    """Return fsspec's options. We add retries for HTTP; object stores have their own."""
    web = location.startswith(("http://", "https://"))
    return {"use_listings_cache": False} | ({"get_client": retrying.web_client} if web else {})


def filesystem(location: str) -> tuple[Any, str]:
    """The fsspec file system, and the path in it. Other processes write, so nothing is cached."""
    if is_local(location):
        return fsspec.filesystem("file"), location
    try:
        found: tuple[Any, str] = fsspec.url_to_fs(location, **storage_options(location))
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
    """Write a file atomically: readers see all of `content` or none of it."""
    fs, path = filesystem(location)
    if not is_local(location):
        fs.pipe_file(path, content)
        return
    draft = Path(f"{path}.{uuid.uuid4().hex}.partial")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def exists(location: str) -> bool:
    fs, path = filesystem(location)
    return bool(fs.exists(path))


def stamp(location: str, plain: bool = False) -> str | None:
    """A value that changes when the file does, or None if there is no such file.

    A `plain` one is format 1's, which left out what only web servers give.
    """
    fs, path = filesystem(location)
    try:
        info = fs.info(path)
    except (FileNotFoundError, NotADirectoryError) as error:
        if isinstance(error.__cause__, retrying.UnavailableError):
            raise error.__cause__ from None
        return None
    usual = [info.get(key) for key in ("size", "mtime", "ETag", "etag", "generation", "CRC")]
    more = [info[key] for key in ("Last-Modified", "Content-MD5", "Digest") if key in info]
    return str(usual if plain else usual + more)


def joint_stamp(locations: Iterable[str], plain: bool = False) -> str:
    """Return one short stamp for several files."""
    return hashlib.sha256(repr([stamp(each, plain) for each in locations]).encode()).hexdigest()[
        :16
    ]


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
