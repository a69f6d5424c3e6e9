"""Column names as people type them: letter case, spaces and underscores do not count."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from lsss_dask.errors import InputError

_LISTED = 12


@lru_cache(1 << 16)  # a wide table's names are looked up many times
def key(name: str) -> str:
    """Return the form in which names are compared: case-folded, without spaces or underscores."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def numbered(width: int) -> tuple[str, ...]:
    """The names of columns that have none."""
    return tuple(f"column_{position}" for position in range(1, width + 1))


def is_numbered(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def frame_names(labels: Sequence[object]) -> tuple[str, ...]:
    """The names of a frame's columns. pandas numbers nameless ones from 0, in any later order."""
    names = tuple(map(str, labels))
    if names and names[0].isdecimal() and set(names) == set(map(str, range(len(names)))):
        return tuple(f"column_{int(name) + 1}" for name in names)
    return tuple(name if name.strip() else f"column_{j}" for j, name in enumerate(names, 1))


def places_in_list(name: str, width: int) -> list[str]:
    """The names of the numbers in a column of lists."""
    return [f"{name}[{place}]" for place in range(width)]


def list_of(name: str) -> str:
    """The column of lists that `name` is a place in, or else `name`."""
    return (name.endswith("]") and name.rpartition("[")[0]) or name


def listing(names: Sequence[object], most: int = _LISTED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in names[:most]) + more


class Names:
    """The columns of one input, to look up by name."""

    def __init__(self, names: Sequence[str], owner: str) -> None:
        self.names, self.owner = names, owner
        self._alike: dict[str, list[str]] = {}
        for name in names:
            self._alike.setdefault(key(name), []).append(name)

    def match(self, wanted: str) -> str | None:
        """Return the column called `wanted`, exactly or else by `key`; None if there is none."""
        alike = self._alike.get(key(wanted), [])
        if wanted in alike:
            return wanted
        if len(alike) > 1:
            raise InputError(f"in {self.owner}, {wanted!r} could mean any of {listing(alike)}")
        return alike[0] if alike else None

    def find(self, wanted: str) -> str | None:
        """Return the column as `match` does, or else by position: 1 is the first, -1 the last."""
        found = self.match(wanted)
        if found is None and re.fullmatch(r"-?[1-9]\d*", wanted):
            position = int(wanted)
            if abs(position) <= len(self.names):
                return self.names[position - (position > 0)]
        return found

    def require(self, wanted: str) -> str:
        found = self.find(wanted)
        if found is not None:
            return found
        if all(map(is_numbered, self.names)):
            raise InputError(
                f"{self.owner} has no header, so no column {wanted!r}; give a position from 1 to "
                f"{len(self.names)}, or the header's line with --header-line"
            )
        raise InputError(f"{self.owner} has no column {wanted!r}; it has {listing(self.names)}")
