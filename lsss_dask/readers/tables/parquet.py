"""A Parquet file, or a folder of them, as a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.tables.table import Table, named_columns, plain_batch
from lsss_dask.store import files


@dataclass(frozen=True, kw_only=True, eq=False)
class ParquetTable(Table):
    dataset: Any

    def batches(self) -> Iterator[Any]:
        try:
            for fragment in self.dataset.get_fragments():  # a scan of them all reads far ahead
                for batch in fragment.to_batches(
                    self.dataset.schema, batch_size=self.batch_rows, batch_readahead=1
                ):
                    if len(batch):
                        yield plain_batch(batch.columns, self.names)
        except (pa.ArrowException, OSError) as error:
            raise _bad_parquet(self.name, error) from None


def open_parquet(location: str, name: str, options: ReadOptions) -> Table:
    import pyarrow.dataset as ds

    fs, root = files.filesystem(location)
    try:
        dataset = ds.dataset(
            formats.parquet_files(location),
            format=ds.ParquetFileFormat(pre_buffer=False, page_checksum_verification=True),
            filesystem=None if files.is_local(location) else fs,
            partitioning="hive" if fs.isdir(root) else None,
            partition_base_dir=root,
        )
        # Arrow would go by the first file, and ignore columns that only later ones have.
        schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
        schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
        dataset = ds.FileSystemDataset(
            list(dataset.get_fragments()), schema, dataset.format, dataset.filesystem
        )
    except (pa.ArrowException, OSError) as error:
        raise _bad_parquet(name, error) from None
    return ParquetTable(
        name=name, names=named_columns(schema.names), options=options, dataset=dataset
    )


def _bad_parquet(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be read as Parquet: {str(error).splitlines()[0]}")
