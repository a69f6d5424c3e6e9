"""Features that are linear in a cell's hashed terms: its topics, and what it says of the label."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from msgspec.structs import replace

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.schema import SCORE, TOPIC
from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.columns import Column
from lsss_dask.encoding.text.folds import N_FOLDS, Folds

_BYTES_AT_ONCE = 1 << 19  # of text, whose terms take about 20 times as much


class _Linear(Column, frozen=True):
    hashes: Ints  # of its terms, sorted
    weights: Floats  # terms x features, in float16: the topics, and then the scores
    n_topics: int
    folds: Folds | None  # these two are for training rows, and are not stored
    fold_weights: Floats | None  # folds x terms x scores

    @property
    def parts(self) -> tuple[str, ...]:
        n_scores = self.weights.shape[1] - self.n_topics
        topics = (f"{TOPIC} {number + 1}" for number in range(self.n_topics))
        return (*topics, *(f"{SCORE} {number + 1}" for number in range(n_scores)))

    def design(self, text: Any) -> Any:
        """Rows x terms, as CSR, from folded strings."""
        raise NotImplementedError

    def cells(self, batch: Batch) -> Any:
        """Its column as folded strings."""
        from lsss_dask.encoding.strings import strings
        from lsss_dask.encoding.text.hashing import folded

        return folded(strings(batch.columns[self.name], batch.cells))

    def transform(self, batch: Batch) -> Floats:
        text = self.cells(batch)
        folds = self.folds.of(batch.identity, text) if self.folds and batch.identity else None
        # Names and codes repeat, so each value is worked out once in each fold.
        values = text.dictionary_encode("encode").indices.to_numpy().astype(np.int64)
        keys = values if folds is None else values * N_FOLDS + folds
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        return self._in_pieces(text.take(first), None if folds is None else folds[first])[places]

    def _in_pieces(self, text: Any, folds: Ints | None) -> Floats:
        from lsss_dask.encoding.text.hashing import lengths

        features = np.empty((len(text), self.weights.shape[1]), np.float32)
        pieces = np.cumsum(lengths(text)) // _BYTES_AT_ONCE
        starts = np.unique(pieces, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(text)], strict=False):
            own = None if folds is None else folds[start:stop]
            features[start:stop] = self._features(self.design(text[start:stop]), own)
        features[text.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return features

    def concealed(self, features: Floats) -> Self:
        return replace(self, folds=None, fold_weights=None)

    def _features(self, design: Any, folds: Ints | None) -> Floats:
        features: Floats = design @ self._weights
        if folds is not None:
            own_terms = design.indices + design.shape[1] * np.repeat(folds, np.diff(design.indptr))
            shape = len(folds), len(self._fold_weights)
            by_fold = sp.csr_matrix((design.data, own_terms, design.indptr), shape)
            features[:, self.n_topics :] = by_fold @ self._fold_weights
        return features

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float32)

    @cached_property
    def _fold_weights(self) -> Floats:
        assert self.fold_weights is not None
        return np.vstack(list(self.fold_weights), dtype=np.float32)


class Text(_Linear, frozen=True):
    """Free text, as words, pairs and runs of letters, weighted by inverse document frequency."""

    idf: Floats

    def design(self, text: Any) -> Any:
        from lsss_dask.encoding.text.hashing import term_matrix

        return term_matrix(text, self._terms, self.idf)

    @cached_property
    def _terms(self) -> Ints:
        from lsss_dask.encoding.text.hashing import N_BUCKETS

        terms = np.full(N_BUCKETS, -1, np.int32)
        terms[self.hashes] = np.arange(len(self.hashes))
        return terms


class Code(_Linear, frozen=True):
    """A code, whose one term is the whole value. An unknown one scores 0, like an average one."""

    numeric: bool  # training read it as numbers, which may have rounded long ones

    def cells(self, batch: Batch) -> Any:
        from lsss_dask.encoding.numbers import numbers_of
        from lsss_dask.encoding.strings import spelt_numbers

        if not self.numeric:
            return super().cells(batch)
        [(_, numbers)] = numbers_of(batch, [self.name])
        return spelt_numbers(numbers)

    def design(self, text: Any) -> Any:
        from lsss_dask.encoding.text.hashing import value_hashes

        hashes = value_hashes(text)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        known = (self.hashes[places] == hashes).astype(np.float32)
        rows = np.arange(len(text) + 1)
        return sp.csr_matrix((known, places, rows), (len(text), len(self.hashes)))
