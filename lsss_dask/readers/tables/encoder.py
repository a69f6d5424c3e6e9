"""A table as a stream of numeric rows. Text gets its codes as it is first seen."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Vocabulary
from lsss_dask.names import is_numbered
from lsss_dask.readers.tables.roles import Batch, ColumnRoles, Features
from lsss_dask.readers.tables.table import Table
from lsss_dask.store.row_writer import Piece, StartAgain

MOST_CATEGORIES = 10_000
_THREADS = min(os.cpu_count() or 1, 4)  # one thread splits cells, and cannot feed more


class TableStream:
    def __init__(self, table: Table, like: Schema | None = None) -> None:
        self.table = table
        self.columns = ColumnRoles.of(table, like)
        self.vocabularies: dict[str, Vocabulary] = {}
        self.n_unlabelled = 0
        with closing(self._batches()) as batches:
            first = next(batches, None)
        if first is None:
            wanted = self.columns.label or self.columns.group
            lack = f" with a value for {wanted!r}" if self.n_unlabelled else ""
            padded = lack and wanted == table.names[-1] and is_numbered(table.names[-1])
            hint = "; a separator at the end of each line makes one more column" if padded else ""
            raise InputError(f"{table.name} has no rows{lack}{hint}")
        self._revise(self.columns.settled(first.cells).without_padding())

    @property
    def schema(self) -> Schema:
        """Complete once the rows have been read."""
        return schema_of(self.columns, self.vocabularies)

    @property
    def notes(self) -> tuple[str, ...]:
        lack = " or ".join(repr(name) for name in (self.columns.label, self.columns.group) if name)
        note = f"Rows of {self.table.name} with no {lack} were left out: {self.n_unlabelled:,}."
        return (note,) if self.n_unlabelled else ()

    def __iter__(self) -> Iterator[Piece]:
        self.vocabularies, self.n_unlabelled = {}, 0
        pending: deque[tuple[Batch, Future[Features]]] = deque()
        with ThreadPoolExecutor(_THREADS) as pool, closing(self._batches()) as batches:
            for batch in batches:
                self._revise(self.columns.settled(batch.cells), started=True)
                pending.append((batch, pool.submit(self.columns.convert, batch.cells, batch.row)))
                if len(pending) > _THREADS:
                    yield self._finish(*pending.popleft())
            while pending:
                yield self._finish(*pending.popleft())

    def _batches(self) -> Generator[Batch, None, None]:
        start = 0
        for cells in self.table.batches():
            batch = self.columns.labelled(cells, start)
            start += len(cells)
            self.n_unlabelled += len(cells) - len(batch.row)
            if len(batch.row):
                yield batch

    def _finish(self, batch: Batch, features: Future[Features]) -> Piece:
        X = fill_codes(features.result(), self.columns, self.vocabularies)
        if any(
            words and self.columns.kinds[n] == "numbers" for n, words in self.vocabularies.items()
        ):
            raise StartAgain  # what came before the first number, such as "-", was not a word
        self._revise(without_free_text(self.columns, self.vocabularies), started=True)
        return Piece(X, batch.y, batch.groups, {"row": batch.row})

    def _revise(self, columns: ColumnRoles, started: bool = False) -> None:
        before, self.columns = self.columns, columns.with_features()
        if started and columns.features != before.features:
            raise StartAgain


def fill_codes(
    features: Features, columns: ColumnRoles, vocabularies: dict[str, Vocabulary]
) -> Floats:
    for name, (words, places) in features.words.items():
        codes = vocabularies.setdefault(name, Vocabulary()).codes(words)
        features.X[:, columns.features.index(name)] = np.where(codes < 0, np.nan, codes)[places]
    return features.X


def without_free_text(columns: ColumnRoles, vocabularies: Mapping[str, Vocabulary]) -> ColumnRoles:
    for name, vocabulary in vocabularies.items():
        if len(vocabulary) > MOST_CATEGORIES and columns.kinds[name] == "text":
            if columns.chosen or name in columns.literal:
                raise InputError(
                    f"column {name!r} of {columns.owner} has more than the limit of "
                    f"{MOST_CATEGORIES:,} categories"
                )
            columns = replace(columns, kinds={**columns.kinds, name: "free text"})
    return columns


def schema_of(columns: ColumnRoles, vocabularies: Mapping[str, Vocabulary]) -> Schema:
    return Schema(
        n_features=len(columns.features),
        labelled=columns.label is not None,
        grouped=columns.group is not None,
        feature_names=columns.features,
        categories={
            position: tuple(map(str, vocabularies.get(name, ())))
            for position, name in enumerate(columns.features)
            if columns.kinds[name] != "numbers"
        },
        left_out=columns.left_out,
    )
