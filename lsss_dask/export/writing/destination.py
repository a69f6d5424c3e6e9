"""Each task encodes its own block into a part, and a last task joins the parts in order.

The parts wait in a folder beside the output, so memory holds only the blocks being worked on.
"""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan, after
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.writing.encoding import Encoding, WrittenPart
from lsss_dask.readers import formats
from lsss_dask.store import files
from lsss_dask.store.replacing import keep_private, replacing, require_apart, require_free

_SUFFIXES = (".parquet", ".csv", ".tsv", ".zarr")
_COMPRESSIONS = {"": None, ".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}


@dataclass(frozen=True)
class Destination:
    """Call `prepare`, `write_part`, `join` and `clean_up` in turn, or have `write` do it.

    Each may be a task, and may run twice.
    """

    location: str
    suffix: str
    compression: str | None
    overwrite: bool
    folder: str  # of the parts

    @classmethod
    def at(cls, to: files.PathLike, inputs: Iterable[str], overwrite: bool) -> Self:
        """Check that a job may write there. Nothing is written yet."""
        location = files.locate(to)
        suffix = formats.suffix(location)
        if suffix not in _SUFFIXES:
            raise InputError(f"the name {to} must end in one of {', '.join(_SUFFIXES)}")
        ending = location.lower().rpartition(suffix)[2]
        if ending and suffix in (".parquet", ".zarr"):
            raise InputError(f"the name {to} must end in {suffix}, which is compressed already")
        if ending not in _COMPRESSIONS:
            raise InputError(f"{to} cannot be written; compress with .gz, .bz2 or .xz")
        require_apart(location, inputs)
        require_free(location, overwrite, store=suffix == ".zarr")
        folder = f"{location}.{uuid.uuid4().hex[:8]}.parts"
        return cls(location, suffix, _COMPRESSIONS[ending], overwrite, folder)

    def encoding_for(self, schema: Any) -> Encoding:
        """For Arrow batches with this schema."""
        if self.suffix == ".parquet":
            from lsss_dask.export.writing.parquet import ParquetEncoding

            return ParquetEncoding(schema)
        if self.suffix == ".zarr":
            from lsss_dask.export.writing.zarr_columns import ZarrColumns

            return ZarrColumns(schema)
        from lsss_dask.export.writing.text import TextEncoding

        return TextEncoding(schema, "\t" if self.suffix == ".tsv" else ",", self.compression)

    def prepare(self) -> None:
        try:
            files.write(f"{self.folder}/started", b"")
        except OSError as error:
            raise InputError(f"the output {self.location} cannot be written: {error}") from None
        keep_private(self.location, self.folder)

    def write_part(self, encoding: Encoding, batches: Iterable[Any]) -> WrittenPart:
        return encoding.write_part(filter(len, batches), f"{self.folder}/{uuid.uuid4().hex}")

    def join(self, encoding: Encoding, parts: Sequence[WrittenPart]) -> int:
        """Put the whole in its place, and count its rows."""
        joined = f"{self.folder}/joined"  # so that a second run may replace what the first wrote
        overwrite = self.overwrite or files.exists(joined)
        with replacing(self.location, (), overwrite, store=self.suffix == ".zarr") as draft:
            encoding.join([part for part in parts if part.n_rows], draft)
            files.write(joined, b"")
        return sum(part.n_rows for part in parts)

    def clean_up(self) -> None:
        files.remove(self.folder)

    def write(
        self,
        graph: Graph,
        encoding: Encoding,
        read: Callable[..., Iterable[Any]],
        blocks: Sequence[tuple[Any, ...]],
        client: Any = None,
        progress: bool | None = None,
        inputs: Iterable[str] = (),
        last_check: Callable[[], None] = lambda: None,
    ) -> int:
        """Write the batches of `read(*block)` for each block, and count their rows.

        A block may refer to tasks of `graph`. `inputs` are the locations that workers must see.
        """
        parts = [graph.add("writing", self._write_block, encoding, read, *b) for b in blocks]
        checked = graph.add("joining", after, parts, last_check)
        last = graph.add("joining", after, checked, self.join, encoding, parts)
        try:
            self.prepare()
            return run(Plan(graph, last, int, inputs=(*inputs, self.folder)), client, progress)
        finally:
            self.clean_up()

    def _write_block(
        self, encoding: Encoding, read: Callable[..., Iterable[Any]], *block: Any
    ) -> WrittenPart:
        return self.write_part(encoding, read(*block))
