"""A cell as a word, and the looser spellings under which a category is also known."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from lsss_dask.data.spelling import folded, spellings

MISSING_TEXT = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
TRUTH = {"true": "1", "false": "0"}
MOST_CATEGORIES = 10_000

_WHOLE = re.compile(r"(-?\d+)(\.0+|,00?)")
_PADDED = re.compile(r"(-?)0*(\d+)")


def word_of(value: object, literal: bool, missing: Collection[str]) -> str | None:
    """The cell's text, or None if it is missing. `literal` text keeps "NA" and "4.0"."""
    if isinstance(value, bytes):  # Hive and Impala store text so
        value = value.decode(errors="backslashreplace")
    if value is None:
        return None
    written = unicodedata.normalize("NFC", str(value)).strip().strip("\0")
    word = _whole(written)
    if not word or written in missing or word in missing:
        return None
    if isinstance(value, str) and literal:
        return written
    return None if word in MISSING_TEXT or (word == "NaT" and not isinstance(value, str)) else word


def missing_numbers(missing: Iterable[str], decimal: str = ".") -> list[float]:
    """The numbers among these spellings, also as float32 rounds them. "inf" has either sign."""
    found: set[float] = set()
    for spelling in missing:
        with suppress(ValueError), np.errstate(over="ignore"):
            number = float(spelling.replace(decimal, "."))
            rounded = float(np.float32(number))
            found |= {number, -number if np.isinf(number) else number}
            found |= {rounded} if np.isfinite(rounded) and rounded else set()
    return sorted(found)


def keys_of(word: str) -> tuple[str, str, str]:
    """The word as written, then without letter case, and then as the number or day that it is."""
    return word, folded(word), _as_value(word)


def shared_spellings(inputs: Sequence[Iterable[str]], verbatim: bool) -> dict[str, str]:
    """The one spelling of each word. "01400" is also 1400, unless one input has both."""
    inputs = [set(words) for words in inputs]
    first = spellings(inputs, verbatim)
    second = spellings([{first[word] for word in words} for words in inputs], True, _as_value)
    return {word: second[spelt] for word, spelt in first.items()}


def digest(text: str) -> int:
    """A 63-bit hash, which stands for a value that must not be stored in readable form."""
    return int.from_bytes(hashlib.blake2b(ascii(text).encode(), digest_size=8).digest()) >> 1


def _whole(word: str) -> str:
    found = _WHOLE.fullmatch(word)
    return found[1] if found else word


def _as_value(word: object) -> str:
    plain = _whole(folded(word))
    found = _PADDED.fullmatch(plain)
    return found[1] + found[2] if found else TRUTH.get(plain, str(word).removesuffix(" 00:00:00"))
