"""How to read the inputs of a job. One set of options serves them all."""

import codecs
import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Self

from lsss_dask.errors import InputError

ROLES = ("subject", "time", "weight")
OTHER_FILES = "*"  # in a mapping of encodings


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options for reading a job's inputs.

    A column is a name, or a position counted from 1. In a Zarr group it is an array.
    """

    label: str | None = None
    group: str | None = None  # says which source a row is from
    subject: str | None = None  # says which rows are of one patient, customer or the like
    time: str | None = None
    weight: str | None = None
    columns: tuple[str, ...] = ()  # the only features, kept even if they look like identifiers
    drop: tuple[str, ...] = ()
    text: tuple[str, ...] = ()  # categories, even where a cell looks like a number or like NA
    missing: tuple[str, ...] = ()  # more spellings of a missing value, such as -999
    separator: str | None = None  # this and the next two are worked out when they are None
    decimal: str | None = None
    header_line: int | None = None  # counted from 1; 0 when there is no header
    encoding: str = "utf-8"  # may be given as a mapping, which then goes to `encodings`
    encodings: tuple[tuple[str, str], ...] = ()  # (path or file name, encoding)
    sheet: str | None = None  # of a workbook
    allow_empty_chunks: bool = False  # a row range with no stored X holds the fill value

    def __post_init__(self) -> None:
        given: Any = self.encoding
        if isinstance(given, Mapping):
            by_file = {os.fspath(path): encoding for path, encoding in given.items()}
            object.__setattr__(self, "encoding", by_file.pop(OTHER_FILES, "utf-8"))
            object.__setattr__(self, "encodings", tuple(by_file.items()))
        for name in ("label", "group", *ROLES):
            if name in ROLES and not isinstance(getattr(self, name), str | int | None):
                raise InputError(f"{name} must be the name of a column here")
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        for name in ("columns", "drop", "text", "missing"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, values)))
        object.__setattr__(self, "allow_empty_chunks", bool(self.allow_empty_chunks))
        if self.separator is not None and not (
            isinstance(self.separator, str) and len(self.separator.encode()) == 1
        ):
            raise InputError(f"the separator must be one ASCII character; got {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ','; got {self.decimal!r}")
        if self.header_line is not None and not (
            isinstance(self.header_line, Integral) and int(self.header_line) >= 0
        ):
            raise InputError("the header line is counted from 1, or is 0 for no header")
        for encoding in (self.encoding, *dict(self.encodings).values()):
            try:
                codecs.lookup(encoding)
            except (LookupError, TypeError):
                raise InputError(f"{encoding!r} is not a known text encoding") from None

    @classmethod
    def of(cls, keywords: Mapping[str, Any], others: Iterable[str] = ()) -> Self:
        """Build options from a job's leftover keywords. `others` are those that it took itself."""
        require_keywords(keywords, [*(field.name for field in fields(cls)), *others])
        return cls(**keywords)

    @property
    def roles(self) -> dict[str, str]:
        """The column named for each of `ROLES` that has one."""
        return {role: name for role in ROLES if (name := getattr(self, role))}

    def for_file(self, path: str) -> Self:
        """Return the options with the one encoding that is meant for this file."""
        found = [(len(name), to) for name, to in self.encodings if _names_file(name, path)]
        return replace(self, encoding=max(found)[1] if found else self.encoding, encodings=())

    def require_files(self, paths: Collection[str]) -> None:
        for name, _ in self.encodings:
            if not any(_names_file(name, path) for path in paths):
                raise InputError(f"an encoding is given for {name!r}, which is none of the inputs")

    def without_group(self) -> "ReadOptions":
        """Return the options for an input that is one group. Any group column is dropped."""
        return replace(self, group=None, drop=(*self.drop, self.group)) if self.group else self


def _names_file(name: str, path: str) -> bool:
    """Whether `name` is another spelling of `path`, or the end of it."""
    return path.endswith(f"/{name}") or os.path.abspath(name) == os.path.abspath(path)


def require_keywords(given: Iterable[str], valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            nearest = difflib.get_close_matches(name, valid, 1, 0.5)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"use {', '.join(sorted(valid))}"
            raise InputError(f"there is no option {name!r}; {hint}")
