"""One spelling of each label, group and category in all inputs, and one code for each category."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lsss_dask.data.matching import LACKING, Matching
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.names import key, listing

_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def spellings(inputs: Sequence[Iterable[Any]], verbatim: bool = False) -> dict[Any, Any]:
    """For each value, the one spelling of all that differ only in case or a final period.

    Short codes such as `a` and `A`, and `verbatim` values, stay apart if one input has both.
    """
    ordered = [sorted(values, key=str) for values in inputs]
    short = all(len(str(value)) <= 2 for values in ordered for value in values)
    if (short or verbatim) and any(
        len(set(map(folded, values))) < len(values) for values in ordered
    ):
        return {value: value for values in ordered for value in values}
    first: dict[str, Any] = {}
    return {v: first.setdefault(folded(v), v) for values in ordered for v in values}


def folded(value: object) -> str:
    text = unicodedata.normalize("NFKC", str(value)).translate(_PLAIN_PUNCTUATION)
    return text.casefold().removesuffix(".")


def merged_note(what: str, spelling: Mapping[Any, Any]) -> list[str]:
    changed = [value for value, shared in spelling.items() if value != shared]
    note = f"In {what}, values that differ only in case or a final period were taken as one"
    return [f"{note} ({len(changed):,} respelt)."] if changed else []  # no cell is quoted


def shared_codes(
    named: Sequence[tuple[str, Schema]], matching: Matching, fixed: bool
) -> tuple[dict[int, dict[str, int]], list[str]]:
    """For each text column the code of every spelling, which follows the alphabet.

    If the first input's codes are `fixed`, new values come after them.
    """
    codes, notes = {}, []
    verbatim = {key(name) for _, schema in named for name in schema.verbatim}
    for column, inputs in _text_columns(named, matching).items():
        spelling = spellings(inputs, key(matching.name(column)) in verbatim)
        kept = list(inputs[0]) if fixed else []
        new = sorted({*spelling.values()} - {*kept}, key=lambda word: (word.casefold(), word))
        code = {word: place for place, word in enumerate([*kept, *new])}
        codes[column] = code | {word: code[shared] for word, shared in spelling.items()}
        notes += merged_note(f"column {matching.name(column)!r}", spelling)
    if codes:
        names = [matching.name(column) for column in codes]
        notes.insert(0, f"Read as categories: {listing(names)}.")
    return codes, notes


def _text_columns(
    named: Sequence[tuple[str, Schema]], matching: Matching
) -> dict[int, list[tuple[str, ...]]]:
    """For each column that has text, every input's categories."""
    by_input = [
        {
            column: schema.categories.get(j, ())
            for column, j in enumerate(take)
            if j in schema.categories or j == LACKING
        }
        if take
        else schema.categories
        for (_, schema), take in zip(named, matching.places, strict=True)
    ]
    found = {}
    for column in sorted({c for each in by_input for c, words in each.items() if words}):
        inputs = {name: each.get(column) for (name, _), each in zip(named, by_input, strict=True)}
        if numeric := [name for name, words in inputs.items() if words is None]:
            name, words = next((name, words) for name, words in inputs.items() if words)
            example = max(words, key=lambda word: sum(map(str.isalpha, word)))
            raise InputError(
                f"column {matching.name(column)!r} has numbers in {numeric[0]}, but text such as "
                f"{example[:40]!r} in {name}; use --missing, or give the column to --text or --drop"
            )
        found[column] = [each[column] for each in by_input]
    return found


def first_spellings(code: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(code)[: max(code.values()) + 1]
