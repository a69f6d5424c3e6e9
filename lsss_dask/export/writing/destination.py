"""Each task encodes its own block into a part, and a last task puts the parts in their place.

The parts wait in a folder beside the output, so memory holds only the blocks being worked on. The
job's state is beside it too. That keeps a second job out, so whatever else lies there is a dead
job's, and may be used or cleared.
"""

import os
import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan, after
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.writing import folders
from lsss_dask.export.writing.file_format import FileFormat, Written, WrittenPart
from lsss_dask.readers import formats
from lsss_dask.store import files
from lsss_dask.store.output import Output
from lsss_dask.store.replacing import keep_private, replacing, require_apart, require_free

FOLDER = "/"  # in place of a suffix

_SUFFIXES = (".parquet", ".csv", ".tsv", ".zarr")
_COMPRESSIONS = {"": None, ".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}


@dataclass(frozen=True)
class Destination:
    """The file, store or folder that an export or prediction is written to.

    Call `prepare`, `write_part`, `join` and `clean_up` in turn, or have `write` do it.
    Each may be a task, and may run twice.
    """

    location: str
    suffix: str
    compression: str | None
    overwrite: bool
    state: Output

    @classmethod
    def at(
        cls,
        to: files.PathLike,
        inputs: Sequence[str],
        overwrite: bool,
        state: files.PathLike | None = None,
    ) -> Self:
        """Check that a job may write there. Nothing is written yet."""
        location, (suffix, compression) = files.locate(to), _format_of(to)
        require_apart(location, inputs)
        if suffix == FOLDER:
            folders.require_free(location, overwrite)
        else:
            require_free(location, overwrite, store=suffix == ".zarr")
        output = Output.at(state or f"{location}.job", inputs, overwrite=True)
        return cls(location, suffix, compression, overwrite, output)

    @property
    def parts(self) -> str:
        return f"{self.location}.unfinished.parts"

    def format_for(self, schema: Any) -> FileFormat:
        """Return the output's format for Arrow batches with this schema."""
        if self.suffix in (".parquet", FOLDER):
            from lsss_dask.export.writing.parquet import ParquetFile, ParquetFolder

            return (ParquetFolder if self.suffix == FOLDER else ParquetFile)(schema)
        if self.suffix == ".zarr":
            from lsss_dask.export.writing.zarr_columns import ZarrColumns

            return ZarrColumns(schema)
        from lsss_dask.export.writing.text import TextFormat

        return TextFormat(schema, "\t" if self.suffix == ".tsv" else ",", self.compression)

    def prepare(self) -> None:
        """Make the folder of parts, and remove the drafts that killed jobs left."""
        self.state.journal.require_ownership()
        try:
            files.write(f"{self.parts}/started", b"")
        except OSError as error:
            raise InputError(f"the output {self.location} cannot be written: {error}") from None
        keep_private(self.location, self.parts)
        above, _, name = self.location.rpartition("/")
        with suppress(PermissionError):  # a folder may take files and yet not be listed
            for other in files.names_in(above or "/"):
                if re.fullmatch(rf"{re.escape(name)}\.[0-9a-f]{{8}}\.(partial|parts)", other):
                    files.remove(f"{above}/{other}")

    def write_part(self, file_format: FileFormat, batches: Iterable[Any]) -> WrittenPart:
        self.state.journal.require_permission()
        return file_format.write_part(filter(len, batches), f"{self.parts}/{uuid.uuid4().hex}")

    def join(self, file_format: FileFormat, parts: Sequence[WrittenPart]) -> Written:
        """Join the parts, and put the result at `location`."""
        self.state.journal.require_permission()
        started = f"{self.parts}/{self.state.journal.job}"  # lets a rerun replace its own output
        overwrite = self.overwrite or files.exists(started)
        filled = [part for part in parts if part.n_rows]
        if self.suffix == FOLDER:
            folders.require_free(self.location, overwrite)
            files.write(started, b"")
            # An empty part still has the columns.
            file_format.join(filled or parts[:1], self.location)
        else:
            with replacing(self.location, (), overwrite, store=self.suffix == ".zarr") as draft:
                file_format.join(filled, draft)
                files.write(started, b"")
        return Written.of(parts)

    def clean_up(self, keep_state: bool = False) -> None:
        """Remove the parts and the job's state, unless they are now another job's."""
        if self.state.journal.is_claimed():
            files.remove(self.parts)
            if not keep_state:
                files.remove(self.state.location)

    def write(
        self,
        graph: Graph,
        file_format: FileFormat,
        read: Callable[..., Iterable[Any]],
        blocks: Sequence[tuple[Any, ...]],
        client: Any = None,
        progress: bool | None = None,
        inputs: Iterable[str] = (),
        last_check: Callable[[], None] = lambda: None,
    ) -> Written:
        """Write the batches of `read(*block)` for each block.

        A block may refer to tasks of `graph`. `inputs` are the locations that workers must see.
        """
        parts = [graph.add("writing", self._write_block, file_format, read, *b) for b in blocks]
        checked = graph.add("joining", after, parts, last_check)
        last = graph.add("joining", after, checked, self.join, file_format, parts)
        try:
            self.state.claim()
            files.remove(self.parts)
            self.prepare()
            plan = Plan[Written](graph, last, lambda written: written, self.state, tuple(inputs))
            return run(plan, client, progress)
        finally:
            self.clean_up()

    def _write_block(
        self, file_format: FileFormat, read: Callable[..., Iterable[Any]], *block: Any
    ) -> WrittenPart:
        return self.write_part(file_format, read(*block))


def _format_of(to: files.PathLike) -> tuple[str, str | None]:
    """Return the suffix and the compression that a name asks for."""
    location = files.locate(to)
    suffix = formats.suffix(location)
    slashed = os.fspath(to).endswith(("/", os.sep))
    if "." not in os.path.basename(location) or (slashed and suffix != ".zarr"):
        return FOLDER, None
    if suffix not in _SUFFIXES:
        raise InputError(
            f"the name {to} must end in one of {', '.join(_SUFFIXES)}, or in / for a folder of "
            "Parquet parts"
        )
    ending = location.lower().rpartition(suffix)[2]
    if ending and suffix in (".parquet", ".zarr"):
        raise InputError(f"the name {to} must end in {suffix}, which is compressed already")
    if ending not in _COMPRESSIONS:
        raise InputError(f"{to} cannot be written; compress with .gz, .bz2 or .xz")
    return suffix, _COMPRESSIONS[ending]
