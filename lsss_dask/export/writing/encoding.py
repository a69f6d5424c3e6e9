"""What a format must do for its blocks to be encoded apart."""

from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple, Protocol

from lsss_dask.errors import JobError
from lsss_dask.store import files

_COPY_BYTES = 1 << 22


class WrittenPart(NamedTuple):
    location: str
    n_rows: int
    note: Any = None  # what the format needs to know of it when joining


class Encoding(Protocol):
    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart: ...

    def join(self, parts: Sequence[WrittenPart], location: str) -> None: ...


def opened(location: str, mode: str) -> Any:
    fs, path = files.filesystem(location)
    return fs.open(path, mode)


def draft_mode(location: str) -> str:
    """A draft is empty. Truncating it all the same would make ext4 flush it when it is closed."""
    return "ab" if files.is_local(location) else "wb"


def copy(source: IO[bytes], n_bytes: int, to: IO[bytes]) -> None:
    while n_bytes:
        content = source.read(min(n_bytes, _COPY_BYTES))
        if not content:
            raise JobError("a part of the output was cut short; run the job again")
        to.write(content)
        n_bytes -= len(content)
