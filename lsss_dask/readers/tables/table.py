"""What every table is to a reader: named columns, and a stream of Arrow batches."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.names import numbered
from lsss_dask.readers.tables.cells import Cells, grouped_digits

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

    def split(self, n_bytes: int) -> Sequence["Table"]:
        """Tables of about `n_bytes` each. If one of them cannot be read, read this one instead."""
        return [self]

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


def column_of(values: Sequence[Any], kind: Any = None, decimal: str = ".") -> Any:
    """Python's values as a column, which is of text if they are of several types."""
    types = set(map(type, values)) - {type(None)}
    if kind != pa.string() and (len(types) < 2 or types == {int, float}):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            column = pa.array(values, kind if types & {list, dict} else None, from_pandas=True)
            return column if kind is None else column.cast(kind, safe=False)
    return pa.array([_as_text(value, decimal) for value in values], pa.string())


def _as_text(value: Any, decimal: str) -> str | None:
    if not isinstance(value, float):
        # JSON can hold half of an emoji, which UTF-8 cannot.
        return None if value is None else str(value).encode(errors="replace").decode()
    text = str(value)  # with a fourth decimal, 1.675 cannot be taken for thousands
    return (text + "0" * bool(re.fullmatch(grouped_digits("."), text))).replace(".", decimal)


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
