"""One spelling of each label, group and category in all inputs."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"

_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def folded(value: object) -> str:
    text = unicodedata.normalize("NFKC", str(value)).translate(_PLAIN_PUNCTUATION)
    return text.casefold().removesuffix(".")


def spellings(
    inputs: Sequence[Iterable[Any]], verbatim: bool = False, loosely: Callable[[Any], str] = folded
) -> dict[Any, Any]:
    """For each value, the one spelling of all that differ only in case or a final period.

    Short codes such as `a` and `A`, and `verbatim` values, stay apart if one input has both.
    """
    ordered = [sorted(values, key=str) for values in inputs]
    short = all(len(str(value)) <= 2 for values in ordered for value in values)
    if (short or verbatim) and any(
        len(set(map(loosely, values))) < len(values) for values in ordered
    ):
        return {value: value for values in ordered for value in values}
    first: dict[str, Any] = {}
    return {v: first.setdefault(loosely(v), v) for values in ordered for v in values}


def merged_note(what: str, spelling: Mapping[Any, Any]) -> list[str]:
    changed = [value for value, shared in spelling.items() if value != shared]
    note = f"In {what}, values that differ only in case or a final period were taken as one"
    return [f"{note} ({len(changed):,} respelt)."] if changed else []  # a note quotes no cell
