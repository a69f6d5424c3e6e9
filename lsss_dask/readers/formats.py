"""Users' files: which format they are in, their bytes, and whether they have changed."""

import io
import lzma
import posixpath
import re
import shlex
import zipfile
import zlib
from codecs import lookup
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, Literal

from fsspec.compression import compr as codecs
from fsspec.utils import infer_compression

from lsss_dask.data.origin import Origin
from lsss_dask.errors import InputError
from lsss_dask.names import listing
from lsss_dask.store import files
from lsss_dask.store.parts import PARQUET_SUFFIXES, parts_of
from lsss_dask.store.retrying import UnavailableError

Format = Literal["csv", "parquet", "feather", "jsonl", "excel", "svmlight", "npz", "zarr"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), "feather"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".svmlight", ".svm", ".libsvm"), "svmlight"),
    ".npz": "npz",
    ".zarr": "zarr",
}
_UNREAD = (".npy", ".pkl", ".h5", ".h5ad", ".nc", ".orc", ".avro", ".dta", ".sav", ".sas7bdat")
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
_SIGNATURES = {
    b"PAR1": ".parquet",
    b"ARROW1": ".feather",
    b"\x1f\x8b": ".gz",
    b"PK\x03\x04": ".xlsx or .zip",
    b"\xd0\xcf\x11\xe0": ".xls",
}
_WIDE = {b"\xff\xfe|\xfe\xff": "utf-16", b".\0.\0": "utf-16-le", b"\0.\0.": "utf-16-be"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def is_compressed(location: str) -> bool:
    return bool(infer_compression(location.lower())) or location.lower().endswith(".zst")


def suffix(location: str) -> str:
    """The extension in lower case, under that of any compression."""
    name = location.lower().rstrip("/")
    if is_compressed(name):
        name = posixpath.splitext(name)[0]
    return posixpath.splitext(name)[1]


def format_of(location: str, name: str) -> Format:
    """The input's format: a file's is by its extension, or delimited text if that is unknown."""
    fs, path = files.filesystem(location)
    if suffix(location) == ".zarr" or any(files.exists(f"{location}/{m}") for m in _ZARR_MARKERS):
        return "zarr"
    if not fs.exists(path):
        raise InputError(f"{name} does not exist")
    if suffix(location) in _UNREAD:
        raise InputError(f"{name} is not read; save it as CSV, Parquet, svmlight, .npz or Zarr")
    return _FORMATS.get(suffix(location), "csv") if fs.isfile(path) else "parquet"


def stamp(origin: Origin) -> str:
    """A value that changes when the file, or any Parquet file in the folder, is written."""
    return files.joint_stamp(file.location for file in parts_of(origin))


@contextmanager
def open_bytes(location: str) -> Iterator[IO[bytes]]:
    """The file's contents, decompressed as they are read."""
    fs, path = files.filesystem(location)
    with ExitStack() as stack:
        try:
            raw = stack.enter_context(fs.open(path, "rb"))
            yield stack.enter_context(_decompressed(raw, location))
        except UnavailableError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{location} cannot be read: {error}") from None


@contextmanager
def open_text(
    location: str, name: str, encoding: str, span: range | None = None
) -> Iterator[IO[str]]:
    """The text, or the lines that begin in `span`, with their own ends and no byte-order mark."""
    codec = "utf-8-sig" if lookup(encoding).name == "utf-8" else encoding
    with open_bytes(location) as stream:
        try:
            part = stream if span is None else io.BufferedReader(_Lines(stream, span))
            with io.TextIOWrapper(part, codec, newline="") as text:
                yield text
        except UnicodeError:
            raise not_text(location, name, encoding) from None


def spans_of_lines(location: str, encoding: str, skipped: int, n_bytes: int) -> list[range]:
    """Spans for `open_text` below the first `skipped` lines; or none if it must be read whole."""
    fs, path = files.filesystem(location)
    size = fs.size(path)
    if size <= n_bytes or is_compressed(path) or "\n".encode(encoding) != b"\n":
        return []
    with open_bytes(location) as stream:
        lines = stream.read(1 << 21).splitlines(keepends=True)
    if len(lines) <= skipped or not all(line.endswith(b"\n") for line in lines[: skipped + 1]):
        return []  # its lines end in a bare CR, or are very long
    starts = range(sum(map(len, lines[:skipped])), size, n_bytes)
    return [range(start, min(start + n_bytes, size)) for start in starts]


def not_text(location: str, name: str, encoding: str) -> InputError:
    """The error for a file that does not decode. Its first bytes choose the advice."""
    with open_bytes(location) as stream:
        first = stream.read(8)
    for signature, ending in _SIGNATURES.items():
        if first.startswith(signature):
            return InputError(f"{name} is not text; give it a name that ends in {ending}")
    likely = next((codec for start, codec in _WIDE.items() if re.match(start, first)), "cp1252")
    option = f"--encoding {shlex.quote(f'{name}={likely}')}"
    return InputError(f"{name} is not {encoding} text; name its encoding, such as {option}")


class _Lines(io.RawIOBase):
    def __init__(self, stream: Any, span: range) -> None:
        self.stream, ends = stream, []
        for offset in (span.stop, span.start):
            stream.seek(max(offset - 1, 0))
            if offset:
                stream.readline()
            ends.append(stream.tell())
        self.stop = ends[0]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self.stream.readinto(memoryview(buffer)[: self.stop - self.stream.tell()]))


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
