"""What a format must do for its blocks to be encoded apart."""

from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple, Protocol

from lsss_dask.errors import JobError
from lsss_dask.names import listing
from lsss_dask.store import files

_COPY_BYTES = 1 << 22


class WrittenPart(NamedTuple):
    location: str
    n_rows: int
    size: int = 0  # in bytes or in pieces, if its format needs that for joining
    gappy: tuple[str, ...] = ()  # columns with missing values
    large: tuple[str, ...] = ()  # with numbers that float64 cannot hold
    guarded: tuple[str, ...] = ()  # in which text was kept from running as a formula


class Written(NamedTuple):
    n_rows: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, parts: Sequence[WrittenPart]) -> "Written":
        guarded = sorted({name for part in parts for name in part.guarded})
        note = (
            f"In {listing(guarded)}, text that a spreadsheet would run as a formula now starts "
            "with an apostrophe. Write Parquet to keep it as it was."
        )
        return cls(sum(part.n_rows for part in parts), (note,) if guarded else ())


class FileFormat(Protocol):
    def write_part(self, batches: Iterable[Any], location: str) -> WrittenPart: ...

    def join(self, parts: Sequence[WrittenPart], location: str) -> None: ...


def opened(location: str, mode: str) -> Any:
    fs, path = files.filesystem(location)
    return fs.open(path, mode)


def draft_mode(location: str) -> str:
    """Return the mode to open an empty draft in. Truncating it would make ext4 flush on closing."""
    return "ab" if files.is_local(location) else "wb"


def copy(source: IO[bytes], n_bytes: int, to: IO[bytes]) -> None:
    while n_bytes:
        content = source.read(min(n_bytes, _COPY_BYTES))
        if not content:
            raise JobError("a part of the output was cut short; run the job again")
        to.write(content)
        n_bytes -= len(content)
