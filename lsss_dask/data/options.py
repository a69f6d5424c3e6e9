"""How to read the inputs of a job. One set of options serves them all."""

import codecs
from dataclasses import dataclass, replace

from lsss_dask.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A column is a name, or a position counted from 1. In a Zarr group it is an array."""

    label: str | None = None
    group: str | None = None  # says which source a row is from
    columns: tuple[str, ...] = ()  # the only features, kept even if they look like identifiers
    drop: tuple[str, ...] = ()
    text: tuple[str, ...] = ()  # categories, even where a cell looks like a number or like NA
    missing: tuple[str, ...] = ()  # more spellings of a missing value, such as -999
    separator: str | None = None  # this and the next two are worked out when they are None
    decimal: str | None = None
    header_line: int | None = None  # counted from 1; 0 when there is no header
    encoding: str = "utf-8"
    allow_empty_chunks: bool = False  # a row range with no stored X holds the fill value

    def __post_init__(self) -> None:
        for name in ("label", "group"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        for name in ("columns", "drop", "text", "missing"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, values)))
        object.__setattr__(self, "allow_empty_chunks", bool(self.allow_empty_chunks))
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise InputError(f"the separator must be one ASCII character; got {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ','; got {self.decimal!r}")
        if self.header_line is not None and self.header_line < 0:
            raise InputError("the header line is counted from 1, or is 0 for no header")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not a known text encoding") from None

    def without_group(self) -> "ReadOptions":
        """For an input that is one group. If it has the column, that is still no feature."""
        return replace(self, group=None, drop=(*self.drop, self.group)) if self.group else self
