"""Each task encodes its own block into a part, and a last task joins the parts in order.

The parts wait in a folder beside the output, so memory holds only the blocks being worked on.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.writing.encoding import Encoding, WrittenPart
from lsss_dask.readers import formats
from lsss_dask.store import files
from lsss_dask.store.replacing import replacing

_SUFFIXES = (".parquet", ".csv", ".tsv", ".zarr")
_COMPRESSIONS = {"": None, ".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}


@dataclass(frozen=True)
class Destination:
    suffix: str
    compression: str | None
    draft: str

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

    def write(
        self,
        graph: Graph,
        encoding: Encoding,
        read: Callable[..., Iterable[Any]],
        blocks: Sequence[tuple[Any, ...]],
        client: Any = None,
        progress: bool | None = None,
        inputs: Iterable[str] = (),
    ) -> int:
        """Write the batches of `read(*block)` for each block, and count their rows.

        A block may refer to tasks of `graph`. `inputs` are the locations that workers must see.
        """
        folder = f"{self.draft}.parts"
        try:
            files.write(f"{folder}/started", b"")
            task = (_write_part, encoding, folder, read)
            parts = [graph.add("writing", *task, *block) for block in blocks]
            last = graph.add("joining", _join, encoding, parts, self.draft)
            return run(Plan(graph, last, int, inputs=(*inputs, folder)), client, progress)
        finally:
            files.remove(folder)


@contextmanager
def writing_to(to: files.PathLike, inputs: Iterable[str], overwrite: bool) -> Iterator[Destination]:
    """Checks the name at once. What is written takes its place only if the block ends well."""
    location = files.locate(to)
    suffix = formats.suffix(location)
    if suffix not in _SUFFIXES:
        raise InputError(f"the name {to} must end in one of {', '.join(_SUFFIXES)}")
    ending = location.lower().rpartition(suffix)[2]
    if ending and suffix in (".parquet", ".zarr"):
        raise InputError(f"the name {to} must end in {suffix}, which is compressed already")
    if ending not in _COMPRESSIONS:
        raise InputError(f"{to} cannot be written; compress with .gz, .bz2 or .xz")
    with replacing(location, inputs, overwrite, store=suffix == ".zarr") as draft:
        yield Destination(suffix, _COMPRESSIONS[ending], draft)


def _write_part(
    encoding: Encoding, folder: str, read: Callable[..., Iterable[Any]], *block: Any
) -> WrittenPart:
    """Under a name of its own, since the task may be running twice."""
    return encoding.write_part(filter(len, read(*block)), f"{folder}/{uuid.uuid4().hex}")


def _join(encoding: Encoding, parts: Sequence[WrittenPart], location: str) -> int:
    encoding.join([part for part in parts if part.n_rows], location)
    return sum(part.n_rows for part in parts)
