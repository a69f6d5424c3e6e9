"""What every table is to a reader: named columns, and a stream of Arrow batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.names import numbered
from lsss_dask.readers.tables.cells import Cells

MAX_COLUMNS = 20_000
_BATCH_CELLS = 1 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(ABC):
    name: str  # what messages call it
    names: tuple[str, ...]
    options: ReadOptions
    categorical: frozenset[str] = frozenset()  # the columns that their writer declared so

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

    def notes_on(self, columns: Sequence[str]) -> tuple[str, ...]:
        """What the user should know of where these columns came from."""
        return ()

    @abstractmethod
    def batches(self) -> Iterator[Any]:
        """The rows in order, as they are stored; in delimited text every cell is a string."""


def plain_batch(columns: Sequence[Any], names: Sequence[str]) -> Any:
    """A batch in which text has one type, however it was stored."""
    return pa.record_batch([_plain(column) for column in columns], names)


def _plain(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    kind = plain_type(column.type)
    return column if kind == column.type else column.cast(kind)


def plain_type(kind: Any) -> Any:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if kind == pa.binary_view():
        return pa.binary()
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind


def categorical_in(schema: Any) -> frozenset[str]:
    """Parquet stores categories of numbers as numbers, and only pandas' own note tells."""
    noted = (schema.pandas_metadata or {}).get("columns", ())
    declared = {c.get("field_name") for c in noted if c.get("pandas_type") == "categorical"}
    return frozenset(
        name
        for name, field in zip(named_columns(schema.names), schema, strict=True)
        if pa.types.is_dictionary(field.type) or field.name in declared
    )


def named_columns(header: Sequence[str]) -> tuple[str, ...]:
    spare = numbered(len(header))
    return tuple(name.strip() or number for name, number in zip(header, spare, strict=True))
