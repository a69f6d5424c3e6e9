"""What must be known of a table before any row is encoded. The parts' surveys add up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Label
from lsss_dask.data.times import time_forms
from lsss_dask.encoding.cells import is_number, is_text
from lsss_dask.encoding.lossless import ReadAs, common_type, is_large, lossless_type
from lsss_dask.encoding.words import MOST_CATEGORIES
from lsss_dask.labels import MOST_NAMES, Coded, Column, canonical
from lsss_dask.readers.tables.parts import batches_of
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table


@dataclass
class Survey:
    counts: list[int] = field(default_factory=list)  # of the rows that count, in each part
    n_unlabelled: int = 0
    words: dict[str, set[str]] = field(default_factory=dict)  # not added to once over the limit
    labels: set[Label] = field(default_factory=set)
    groups: set[Label] = field(default_factory=set)
    group_words: set[str] = field(default_factory=set)  # as they are written
    written: dict[Label, Any] = field(default_factory=dict)  # as `Dataset.written_labels`
    time_forms: set[str] = field(default_factory=set)
    partial: bool = False  # some parts were not searched for words
    types: dict[str, Any] = field(default_factory=dict)  # that would lose none of a column's values
    large: set[str] = field(default_factory=set)  # columns with numbers that float64 cannot hold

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
            _extend(total.group_words, part.group_words, MOST_NAMES)
            if len(total.labels) <= MOST_NAMES:
                total.written = part.written | total.written
            total.time_forms |= part.time_forms
            total.partial |= part.partial
            total.add_types(part.types, part.large)
        return total

    @property
    def has_padded_twins(self) -> bool:
        """Whether two groups differ only in their leading zeros, and so were taken as one."""
        digits = [word for word in self.group_words if word.isdecimal()]
        return len({word.lstrip("0") for word in digits}) < len(digits)

    def add_types(self, types: Mapping[str, Any], large: Iterable[str]) -> None:
        self.large.update(large)
        for name, kind in types.items():
            self.types[name] = common_type([self.types.get(name, kind), kind], name in self.large)


@dataclass(frozen=True)
class Surveyor:
    roles: ColumnRoles
    words: tuple[str, ...]  # the columns whose distinct values are wanted
    literal: frozenset[str]  # and those of them in which "NA" is one
    time: str | None  # the time column, unless its type says all
    #: The columns whose `types` are wanted, and what the job took each for.
    exact: Mapping[str, ReadAs] = field(default_factory=dict)

    def __call__(self, table: Table) -> Survey:
        keys = self.roles.keys
        needs = dict.fromkeys(filter(None, [*keys, *self.words, self.time, *self.exact]))
        survey = Survey([0])
        for cells in batches_of(
            table, list(needs), {*keys, *self.words} - {self.time, *self.exact}
        ):
            self._add(survey, cells)
        return survey

    def _add(self, survey: Survey, cells: Any) -> None:
        roles = self.roles
        row, y, groups = roles.counted(cells)
        survey.n_unlabelled += len(cells) - len(row)
        survey.counts[0] += len(row)
        cells = cells.take(row) if len(row) < len(cells) else cells
        labels = _names(y)
        if roles.label and {*labels} - survey.labels and len(survey.labels) <= MOST_NAMES:
            survey.written = _as_written(cells[roles.label], y, roles.typed) | survey.written
        _extend(survey.labels, labels, MOST_NAMES)
        _extend(survey.groups, _names(groups), MOST_NAMES)
        group = roles.group
        if group and group not in roles.literal and not is_number(cells[group].type):
            words = roles.cells.distinct_words(cells[group], True, MOST_NAMES)
            _extend(survey.group_words, words, MOST_NAMES)
        for name in self.words:
            known = survey.words.setdefault(name, set())
            if len(known) <= MOST_CATEGORIES and not pa.types.is_nested(cells[name].type):
                known |= roles.cells.distinct_words(
                    cells[name], name in self.literal, MOST_CATEGORIES
                )
        if self.time:
            survey.time_forms |= time_forms(roles.series("time", cells))
        unsettled = (name for name in self.exact if survey.types.get(name) != pa.string())
        types = {n: lossless_type(cells[n], roles.cells, self.exact[n]) for n in unsettled}
        survey.add_types(types, (name for name in types if is_large(cells[name])))


def _as_written(column: Any, y: Any, typed: bool) -> dict[Label, Any]:
    """For each class, the first cell that has it. Untyped text is as pandas would read it."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_decimal(kind) or not (is_text(kind) or is_number(kind)):
        return {}
    _, first = np.unique(y.places if isinstance(y, Coded) else y, return_index=True)
    found = {}
    for row in first[: MOST_NAMES + 1].tolist():
        if y[row] is not None:
            label, cell = y[row] if isinstance(y, Coded) else canonical(y[row]), column[row].as_py()
            if not typed and isinstance(label, int):
                word = cell.strip()
                padded = word.isdecimal() and word != str(label)
                cell = word if padded else bool(label) if word.isalpha() else label
            found[label] = cell if typed or isinstance(label, int) else label
    return found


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
