"""Users' files: which format they are in, their bytes, and whether they have changed."""

import hashlib
import io
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, Literal

from fsspec.compression import compr as codecs
from fsspec.utils import infer_compression

from lsss_dask.errors import InputError
from lsss_dask.names import listing
from lsss_dask.readers.folders import PARQUET_SUFFIXES, data_files
from lsss_dask.store import files

Format = Literal["csv", "parquet", "svmlight", "npz", "zarr"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
    **dict.fromkeys((".svmlight", ".svm", ".libsvm"), "svmlight"),
    ".npz": "npz",
    ".zarr": "zarr",
}
_UNREAD = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".pkl", ".h5", ".h5ad", ".nc")
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def suffix(location: str) -> str:
    """The extension in lower case, under that of any compression."""
    name = location.lower().rstrip("/")
    if infer_compression(name) or name.endswith(".zst"):
        name = posixpath.splitext(name)[0]
    return posixpath.splitext(name)[1]


def format_of(location: str, name: str) -> Format:
    """A file goes by its extension, and is delimited text if that is unknown."""
    fs, path = files.filesystem(location)
    if suffix(location) == ".zarr" or any(files.exists(f"{location}/{m}") for m in _ZARR_MARKERS):
        return "zarr"
    if not fs.exists(path):
        raise InputError(f"{name} does not exist")
    if suffix(location) in _UNREAD:
        raise InputError(f"{name} is not read; save it as CSV, Parquet, svmlight, .npz or Zarr")
    return _FORMATS.get(suffix(location), "csv") if fs.isfile(path) else "parquet"


def stamp(location: str, plain_listing: bool = False) -> str:
    """A value that changes when the file, or any Parquet file in the folder, is written."""
    versions = [files.stamp(file.location) for file in data_files(location, plain_listing)]
    return hashlib.sha256(repr(versions).encode()).hexdigest()[:16]


@contextmanager
def open_bytes(location: str) -> Iterator[IO[bytes]]:
    """The file's contents, decompressed as they are read."""
    fs, path = files.filesystem(location)
    with ExitStack() as stack:
        try:
            raw = stack.enter_context(fs.open(path, "rb"))
            yield stack.enter_context(_decompressed(raw, location))
        except _DAMAGE as error:
            raise InputError(f"{location} cannot be read: {error}") from None


@contextmanager
def create(location: str, named: str = "") -> Iterator[IO[bytes]]:
    """A new file, compressed as the name `named` says."""
    fs, path = files.filesystem(location)
    compression = infer_compression(named.lower())
    if compression not in (None, "gzip", "bz2", "xz") or named.lower().endswith(".zst"):
        raise InputError(f"{named} cannot be written; compress with .gz, .bz2 or .xz")
    with fs.open(path, "wb") as raw, codecs[compression](raw, mode="wb") as stream:
        yield stream


def _decompressed(raw: IO[bytes], location: str) -> Any:
    if location.lower().endswith(".zst"):
        import pyarrow as pa  # has the codec built in, unlike fsspec

        return io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
    compression = infer_compression(location.lower())
    if compression != "zip":
        return codecs[compression](raw, mode="rb")
    archive = zipfile.ZipFile(raw)
    members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    members = [name for name in members if not name.endswith("/")]
    if len(members) != 1:
        raise InputError(
            f"{location} holds {len(members)} files ({listing(members)}); unpack it, and name one"
        )
    return archive.open(members[0])
