"""Feather, which is Arrow's own format for files and streams, as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.arrow import register_pandas_types
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.tables.table import Table, categorical_in, named_columns, plain_batch


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatherTable(Table):
    location: str

    def batches(self) -> Iterator[Any]:
        with _opened(self.location, self.name) as (_, stored):
            for batch in stored:
                batch.validate(full=True)  # Arrow follows a damaged file's offsets unchecked
                for start in range(0, len(batch), self.batch_rows):
                    yield plain_batch(batch.slice(start, self.batch_rows).columns, self.names)


@contextmanager
def _opened(location: str, name: str) -> Iterator[tuple[Any, Iterator[Any]]]:
    how = pa.ipc.IpcReadOptions(use_threads=False)
    with formats.open_bytes(location) as stream:
        is_file = stream.read(6) == b"ARROW1"

        def begin() -> Any:
            stream.seek(0)
            return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream, options=how)

        try:
            reader = begin()
            reader = begin() if register_pandas_types(reader.schema) else reader
            stored = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            yield reader.schema, stored
        except pa.ArrowException as error:
            raise InputError(f"{name} cannot be read as Feather: {error}") from None


def open_feather(location: str, name: str, options: ReadOptions) -> Table:
    with _opened(location, name) as (schema, _):
        return FeatherTable(
            name=name,
            names=named_columns(schema.names),
            options=options,
            categorical=categorical_in(schema),
            location=location,
        )
