"""One small class for each kind of column. It holds what was learnt, and only applies it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lsss_dask.arrays import Floats, Ints
from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.words import MISSING_TEXT, digest, keys_of, word_of

FEWEST_READABLE = 20  # rows that must share a value before a stored model may spell it out
OTHER = "(other)"


class Column(Struct, frozen=True, eq=False, dict=True, tag=True, tag_field="kind"):
    """Makes features from the user's column `name`. Several may read the same one."""

    name: str

    @property
    def absent(self) -> float | Floats:
        """Its features in a table that lacks the column."""
        return np.nan

    @property
    def parts(self) -> tuple[str, ...]:
        """What each feature is of the column; or nothing, if the one feature is the column."""
        return ()

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(f"{self.name} ({part})" for part in self.parts) or (self.name,)

    @property
    def categories(self) -> Mapping[int, tuple[str, ...]]:
        """For each of its features that holds codes, by position, what they stand for."""
        return {}

    def transform(self, batch: Batch) -> Floats:
        """Return rows x features, in float32. No row's features may depend on another row."""
        raise NotImplementedError

    def transform_values(self, values: Sequence[Any], missing: Collection[str]) -> Floats:
        """Transform Python's values. Override it where Arrow's fixed cost counts."""
        from lsss_dask.encoding.arrow import batch_of

        return self.transform(batch_of({self.name: values}, tuple(missing)))

    def concealed(self, features: Floats) -> Self:
        """The same transform, holding no readable value that few of these rows share."""
        return self


class Number(Column, frozen=True):
    """A column of numbers. The encoder converts all of these together."""


class Blank(Column, frozen=True):
    """A column that had no value in training, and so means nothing whatever it holds later."""

    def transform(self, batch: Batch) -> Floats:
        return np.full((len(batch), 1), np.nan, np.float32)


class Category(Column, frozen=True):
    """A column of categories. A word's code is its place in `words`; any other has the next."""

    words: tuple[str, ...]
    verbatim: bool = False  # the user said that its text is meant as written
    partial: bool = False  # only a sample of the training rows was searched for words
    #: Once words are concealed, rows of (the digest of a spelling, its code).
    hashed: Ints | None = None

    @classmethod
    def of(cls, name: str, spelling: Mapping[str, str], verbatim: bool, partial: bool) -> Self:
        """Build the column from `shared_spellings`. Codes follow the alphabet."""
        words = sorted(set(spelling.values()), key=lambda word: (word.casefold(), word))
        return cls(name, tuple(words), verbatim, partial)

    @property
    def categories(self) -> Mapping[int, tuple[str, ...]]:
        return {0: (*self.words, OTHER) if self.partial else self.words}

    @property
    def has_numbers(self) -> bool:
        """Whether a number could be one of its words. Any concealed one could."""
        return any(re.match(r"-?\d|\(rare", keys_of(word)[2]) for word in self.words)

    def transform(self, batch: Batch) -> Floats:
        words, places = batch.cells.words(batch.columns[self.name], literal=True)
        return self.codes(words)[places, None]

    def transform_values(self, values: Sequence[Any], missing: Collection[str]) -> Floats:
        return self.codes(word_of(value, True, missing) for value in values)[:, None]

    def codes(self, words: Iterable[str | None]) -> Floats:
        return np.array([np.nan if w is None else self._code(w) for w in words], np.float32)

    def concealed(self, features: Floats) -> Self:
        codes = features[~np.isnan(features)].astype(np.intp)
        common = (np.bincount(codes, minlength=len(self.words)) >= FEWEST_READABLE).tolist()
        words = tuple(w if common[c] else f"(rare {c})" for c, w in enumerate(self.words))
        if words == self.words:
            return self
        if self.hashed is not None:
            return replace(self, words=words)
        pairs = sorted((digest(spelling), code) for spelling, code in self._codes.items())
        return replace(self, words=words, hashed=np.array(pairs, np.int64))

    def extended(self, counts: Mapping[str, int]) -> Self:
        """Add codes for the unknown words that several rows have. Rare ones are concealed."""
        first = len(self.words)
        new = tuple(word for word, n in counts.items() if n > 1 and self._code(word) == first)
        if self.partial or not new:  # a model has learnt what the next code of a partial one means
            return self
        codes = {digest(key): first + c for key, c in Category(self.name, new)._codes.items()}
        codes |= {digest(k) if self.hashed is None else k: c for k, c in self._codes.items()}
        shown = (
            w if counts[w] >= FEWEST_READABLE else f"(rare {c})" for c, w in enumerate(new, first)
        )
        hashed = np.array(sorted(codes.items()), np.int64)
        return replace(self, words=(*self.words, *shown), hashed=hashed)

    def _code(self, word: str) -> float:
        code = self._find(word)
        if code is None and word in MISSING_TEXT:
            return np.nan
        if code is None:
            found = (self._find(key) for key in keys_of(word)[1:])
            code = next((each for each in found if each is not None), len(self.words))
        return code

    def _find(self, spelling: str) -> int | None:
        return self._codes.get(spelling if self.hashed is None else digest(spelling))

    @cached_property
    def _codes(self) -> dict[Any, int]:
        """The code of every spelling that belongs to one word alone. Closer spellings prevail."""
        if self.hashed is not None:
            return dict(self.hashed.tolist())
        codes: dict[Any, int] = {}
        for keys in reversed(list(zip(*map(keys_of, self.words), strict=True))):
            counts = Counter(keys)
            codes |= {key: code for code, key in enumerate(keys) if counts[key] == 1}
        return codes
