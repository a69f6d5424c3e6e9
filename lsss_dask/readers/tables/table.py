"""What every table is to a reader: named columns, and a stream of Arrow batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.arrow import plain
from lsss_dask.encoding.cells import Cells
from lsss_dask.errors import InputError
from lsss_dask.names import frame_names, numbered

MAX_COLUMNS = 20_000
_BATCH_CELLS = 1 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(ABC):
    typed: ClassVar[bool] = True  # False if every cell is stored as text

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
    def untyped(self) -> Sequence[str]:
        """The columns that are text only for want of a type."""
        return () if self.typed else self.names

    @property
    def cells(self) -> Cells:
        decimal, missing = self.options.decimal, self.options.missing
        return Cells(decimal, missing, "given") if decimal else Cells(".", missing)

    @property
    def batch_rows(self) -> int:
        return max(_BATCH_CELLS // max(len(self.names), 1), 1000)

    def notes_on(self, columns: Sequence[str]) -> tuple[str, ...]:
        """What the user should know of where these columns came from."""
        return ()

    def require_values(self, columns: Sequence[str]) -> None:  # noqa: B027
        """Raise an `InputError` if any of these columns does not hold what its cells show."""

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Iterator[Any]:
        """Batches of these columns. Text in `coded` may arrive as a dictionary."""
        return (cells.select(columns) for cells in self.batches())

    def split(self, n_bytes: int) -> Sequence["Table"]:
        """Tables of about `n_bytes` each. If one of them cannot be read, read this one instead."""
        return [self]

    @abstractmethod
    def batches(self) -> Iterator[Any]:
        """The rows in order, as they are stored; in delimited text every cell is a string."""


def plain_batch(columns: Sequence[Any], names: Sequence[str]) -> Any:
    """A batch in which text has one type, however it was stored."""
    return pa.record_batch([plain(column) for column in columns], names)


def categorical_in(schema: Any) -> frozenset[str]:
    """The columns declared categorical. For numbers in Parquet, only pandas' metadata tells."""
    noted = (schema.pandas_metadata or {}).get("columns", ())
    declared = {c.get("field_name") for c in noted if c.get("pandas_type") == "categorical"}
    return frozenset(
        name
        for name, field in zip(named_columns(schema.names), schema, strict=True)
        if pa.types.is_dictionary(field.type) or field.name in declared
    )


def named_columns(header: Sequence[str]) -> tuple[str, ...]:
    return frame_names([name.strip() for name in header])
