"""A job's table files, from their paths to data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.collecting import DiskBuffer, Stream, ingest, open_ingested
from lsss_dask.readers.matrix_files import SvmlightStream
from lsss_dask.readers.tables.any_format import open_table
from lsss_dask.readers.tables.encoder import TableStream
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes


@dataclass(frozen=True)
class TableFile:
    """A file of which only the first rows have been read."""

    name: str
    origin: Origin
    stream: Stream

    @property
    def schema(self) -> Schema:
        return self.stream.schema

    @property
    def key(self) -> str:
        return f"{self.name} {self.origin.location}"

    @property
    def is_large(self) -> bool:
        """Whether an earlier copy is worth looking for."""
        fs, path = files.filesystem(self.origin.location)
        return bool(fs.isdir(path) or fs.size(path) > 1 << 20)

    def ingested(self, buffer: DiskBuffer) -> Dataset:
        data = ingest(self.stream, self.name, buffer, self.origin)
        if formats.stamp(self.origin.location) != self.origin.stamp:
            raise InputError(f"{self.name} changed while it was read")
        return data

    def ingested_earlier(self, location: str) -> Dataset | None:
        """What an interrupted job left at `location`, if it is complete and still true."""
        found = (read_attributes(location) or {}).get("lsss_dask", {}).get("origin")
        if found is None or msgspec.convert(found, Origin) != self.origin:
            return None
        return open_ingested(location, self.name, self.schema.grouped, self.origin)


def open_files(named: Sequence[tuple[str, Origin]], like: Schema | None = None) -> list[TableFile]:
    """A table with no header takes that of another as wide."""
    opened = [open_table(origin, name) for name, origin in named]
    headers = {len(t.names): t.names for t in reversed(opened) if t and t.has_header}
    found = []
    for (name, origin), table in zip(named, opened, strict=True):
        if table and not table.has_header and len(table.names) in headers:
            table = replace(table, names=headers[len(table.names)])
            origin = replace(origin, names=table.names)
        stream = TableStream(table, like) if table else SvmlightStream(name, origin)
        found.append(TableFile(name, origin, stream))
    return found
