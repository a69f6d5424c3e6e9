"""Tables as streams of Arrow batches: delimited text, Parquet and data frames."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lsss_dask.errors import InputError
from lsss_dask.storage import files, formats
from lsss_dask.storage.cells import Cells
from lsss_dask.storage.layout import Layout, find_layout, wrong_encoding
from lsss_dask.storage.names import numbered
from lsss_dask.storage.options import ReadOptions

MAX_COLUMNS = 20_000
_BATCH_CELLS = 1 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(ABC):
    name: str  # what messages call it
    names: tuple[str, ...]
    options: ReadOptions

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(self.names):,} columns, and a table may have "
                f"{MAX_COLUMNS:,}; give wider data as svmlight, .npz or Zarr"
            )
        for name, count in Counter(self.names).items():
            if count > 1:
                raise InputError(f"{self.name} has {count} columns named {name!r}; rename one")

    @property
    def has_header(self) -> bool:
        return self.names != numbered(len(self.names))

    @property
    def cells(self) -> Cells:
        return Cells(self.options.decimal or ".", self.options.missing)

    @property
    def batch_rows(self) -> int:
        return max(_BATCH_CELLS // max(len(self.names), 1), 1000)

    @abstractmethod
    def batches(self) -> Iterator[Any]:
        """The rows in order, as they are stored; in delimited text every cell is a string."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TextTable(Table):
    location: str
    layout: Layout

    @property
    def cells(self) -> Cells:
        return Cells(self.layout.decimal, self.options.missing)

    def batches(self) -> Iterator[Any]:
        block_size = min(max(2 << 20, 8192 * len(self.names)), 8 << 20)
        read = csv.ReadOptions(
            column_names=self.names,
            skip_rows=self.layout.skip_lines,
            block_size=block_size,
            encoding=self.options.encoding,
        )
        parse = csv.ParseOptions(
            delimiter=self.layout.separator,
            escape_char=self.layout.escape or False,
            newlines_in_values=True,
            invalid_row_handler=self._skip_if_blank,
        )
        convert = csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))
        last = ""
        with formats.open_bytes(self.location) as stream:
            try:
                with csv.open_csv(stream, read, parse, convert) as reader:
                    for batch in filter(len, map(_without_empty_rows, reader)):
                        last = batch.columns[-1][-1].as_py()
                        yield batch
            except (pa.ArrowInvalid, UnicodeError) as error:
                raise self._explained(error) from None
        if last.endswith("\n"):  # Arrow takes all that follows an open quote for one cell
            raise InputError(f"{self.name} has a quote that is never closed, at {last[:40]!r}")

    def _skip_if_blank(self, row: Any) -> str:
        return "error" if row.text.replace(self.layout.separator, "").strip() else "skip"

    def _explained(self, error: Exception) -> InputError:
        message = str(error)
        if isinstance(error, UnicodeError) or "invalid UTF8" in message:
            return wrong_encoding(self.name, self.options)
        if "Empty CSV" in message or "Could not skip" in message:
            return InputError(f"{self.name} has no rows")
        if ragged := re.search(r"Expected (\d+) columns, got (\d+): (.{0,60})", message):
            return InputError(
                f"{self.name} has {ragged[1]} columns, but a row with {ragged[2]}: {ragged[3]!r}; "
                "mend or remove that row"
            )
        if "straddl" in message:
            return InputError(
                f"{self.name} has a quote that is never closed, or a row of over 1 MB"
            )
        return InputError(f"{self.name} cannot be read: {message.splitlines()[0]}")


def _without_empty_rows(batch: Any) -> Any:
    empty = None
    for column in batch.columns:
        blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return batch
    return batch.filter(pc.invert(empty))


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
                        yield _plain(batch.columns, self.names)
        except (pa.ArrowException, OSError) as error:
            raise _bad_parquet(self.name, error) from None


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameTable(Table):
    frame: Any  # of pandas

    def batches(self) -> Iterator[Any]:
        for start in range(0, len(self.frame), self.batch_rows):
            rows = self.frame.iloc[start : start + self.batch_rows]
            yield _plain([_from_pandas(column) for _, column in rows.items()], self.names)


def _from_pandas(column: Any) -> Any:
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if str(getattr(column.dtype, "categories", column).dtype).startswith(("interval", "period")):
        column = column.astype("string")
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of mixed type
        array = pa.array(column.astype("string"), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _plain(columns: Sequence[Any], names: Sequence[str]) -> Any:
    """A batch in which text has one type, however it was stored."""
    columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
    other_text = (pa.large_string(), pa.string_view())
    return pa.record_batch(
        [c.cast(pa.string()) if c.type in other_text else c for c in columns], names
    )


def open_text(location: str, name: str, options: ReadOptions) -> Table:
    layout = find_layout(location, options)
    if layout.width == 1 and options.label:
        raise InputError(f"{name} seems to have one column; name its separator with --separator")
    names = _named(layout.header or [""] * layout.width)
    return TextTable(name=name, names=names, options=options, location=location, layout=layout)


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
    return ParquetTable(name=name, names=_named(schema.names), options=options, dataset=dataset)


def open_frame(frame: Any, name: str, options: ReadOptions) -> Table:
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    names = _named(["" if unnamed else str(column) for column in frame.columns])
    return FrameTable(name=name, names=names, options=options, frame=frame)


def _named(header: Sequence[str]) -> tuple[str, ...]:
    spare = numbered(len(header))
    return tuple(name.strip() or number for name, number in zip(header, spare, strict=True))


def _bad_parquet(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be read as Parquet: {str(error).splitlines()[0]}")
