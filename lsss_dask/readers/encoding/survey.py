"""What must be known of a whole table before any row is encoded. The parts' surveys add up."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Label
from lsss_dask.data.roles import date_orders
from lsss_dask.errors import InputError
from lsss_dask.labels import MOST_NAMES, Coded, Column
from lsss_dask.readers.encoding.natural import NATURAL_TYPES, natural_rank
from lsss_dask.readers.tables.cells import is_text
from lsss_dask.readers.tables.kinds import Kind
from lsss_dask.readers.tables.label_cells import words_of
from lsss_dask.readers.tables.parts import batches_of
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table

MOST_CATEGORIES = 10_000


@dataclass
class Survey:
    counts: list[int] = field(default_factory=list)  # of the rows that count, in each part
    n_unlabelled: int = 0
    words: dict[str, set[str]] = field(default_factory=dict)  # given up just past the limit
    labels: set[Label] = field(default_factory=set)
    groups: set[Label] = field(default_factory=set)
    ranks: dict[str, int] = field(default_factory=dict)  # places in NATURAL_TYPES
    date_orders: set[str] = field(default_factory=set)

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        total = cls()
        for part in parts:
            total.counts += part.counts
            total.n_unlabelled += part.n_unlabelled
            for name, words in part.words.items():
                _extend(total.words.setdefault(name, set()), words, MOST_CATEGORIES)
            _extend(total.labels, part.labels, MOST_NAMES)
            _extend(total.groups, part.groups, MOST_NAMES)
            total.ranks |= {n: max(rank, total.ranks.get(n, 0)) for n, rank in part.ranks.items()}
            total.date_orders |= part.date_orders
        return total

    def without_free_text(self, columns: ColumnRoles, required: Iterable[str]) -> ColumnRoles:
        """Without the columns that have too many values, unless the user asked for one."""
        many = [name for name, words in self.words.items() if len(words) > MOST_CATEGORIES]
        for name in many:
            if columns.chosen or name in required:
                raise InputError(
                    f"column {name!r} of {columns.owner} has more than the limit of "
                    f"{MOST_CATEGORIES:,} categories"
                )
        kinds: dict[str, Kind] = dict.fromkeys(many, "free text")
        return replace(columns, kinds={**columns.kinds, **kinds}).with_features()


@dataclass(frozen=True)
class Surveyor:
    columns: ColumnRoles
    untyped: tuple[str, ...] = ()  # columns of text whose natural type is wanted
    dates: str | None = None  # the time column, if it is text

    @property
    def needs(self) -> list[str]:
        keys = () if self.columns.in_memory else self.columns.keys
        wanted = [*keys, *self.columns.of_kind("text", "empty"), *self.untyped, self.dates]
        return list(dict.fromkeys(filter(None, wanted)))

    def __call__(self, table: Table) -> Survey:
        coded = {*self.columns.of_kind("text"), *self.columns.keys} - {*self.untyped, self.dates}
        survey = Survey([0])
        for cells in batches_of(table, self.needs, list(filter(None, coded))):
            self._add(survey, cells)
        return survey

    def _add(self, survey: Survey, cells: Any) -> None:
        columns = self.columns
        if not columns.in_memory:
            row, y, groups = columns.counted(cells)
            survey.n_unlabelled += len(cells) - len(row)
            cells = cells.take(row) if len(row) < len(cells) else cells
            _extend(survey.labels, _names(y), MOST_NAMES)
            _extend(survey.groups, _names(groups), MOST_NAMES)
        survey.counts[0] += len(cells)
        for name in columns.of_kind("text", "empty"):
            known = survey.words.setdefault(name, set())
            if len(known) <= MOST_CATEGORIES and not pa.types.is_nested(cells[name].type):
                words = Coded(*words_of(columns.cells, cells[name], name in columns.literal))
                _extend(known, _names(words), MOST_CATEGORIES)
        for name in self.untyped:
            rank = survey.ranks.get(name, 0)
            if rank < len(NATURAL_TYPES) - 1:
                survey.ranks[name] = max(rank, natural_rank(columns.cells, cells[name]))
        if self.dates and is_text(cells[self.dates].type):
            survey.date_orders |= date_orders(cells[self.dates].unique().to_pandas())


def _names(column: Column | None) -> list[Any]:
    """The values that occur, where they could be classes."""
    if isinstance(column, Coded):
        return [value for value in column.compact().values if value is not None]
    if column is None or column.dtype.kind == "f":
        return []
    return list(np.unique(column)[: MOST_NAMES + 1].tolist())


def _extend(known: set[Any], more: Iterable[Any], most: int) -> None:
    if len(known) <= most:
        known.update(more)
