"""A table whose first rows have been seen, and the steps that every kind of table then takes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.labels import MOST_NAMES, in_order
from lsss_dask.names import Names, key
from lsss_dask.readers.encoding.encoder import Encoder
from lsss_dask.readers.encoding.natural import NATURAL_TYPES
from lsss_dask.readers.encoding.survey import Survey, Surveyor
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.cells import MISSING_TEXT
from lsss_dask.readers.tables.kinds import Kind, is_identifier_name
from lsss_dask.readers.tables.parts import batches_of, evenly
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table

_FIRST_ROWS = 1 << 16


@dataclass(frozen=True, kw_only=True, eq=False)
class BegunTable(ABC):
    table: Table
    columns: ColumnRoles
    origin: Origin | None = None

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def schema(self) -> Schema:
        """As far as it is known yet."""
        return self.columns.schema({})

    @abstractmethod
    def read(self, how: Reading) -> Dataset: ...

    def settled(self, how: Reading) -> Self:
        """With the kinds that only the job's workers may look for."""
        return self

    def only(self, features: Sequence[str]) -> Self:
        return replace(self, columns=self.columns.only(features))

    def first_rows(self, names: Sequence[str], how: Reading) -> Any:
        return first_rows(self.table, names)

    def with_subject(self, name: str) -> Self:
        """With that column, if it has one, as the subject and no feature."""
        options = replace(self.table.options, subject=name)
        table = replace(self.table, options=options)
        new, old = ColumnRoles.of(table), self.columns
        kinds = {column: kind for column, kind in old.kinds.items() if column in new.kinds}
        columns = replace(old, kinds=kinds, roles=new.roles, unwanted=new.unwanted).with_features()
        origin = self.origin and replace(
            self.origin, options=replace(self.origin.options, subject=name)
        )
        return replace(self, table=table, columns=columns, origin=origin)

    def with_categories(self, declared: Sequence[str]) -> Self:
        """A column that any input declares as categories is that in all."""
        own: dict[str, Kind] = {
            name: "text" for name in self.table.names if name in self.table.categorical
        }
        columns = self.columns.with_kinds(dict.fromkeys(declared, "text"))
        return replace(self, columns=columns.with_kinds(own, literal=True))

    def beside_text(self, keys: Collection[str]) -> Self:
        """Numbers that were stored as text are categories where another input has words."""
        kinds: dict[str, Kind] = {name: "text" for name in self.columns.digits if key(name) in keys}
        return replace(self, columns=self.columns.with_kinds(kinds))

    def following(self, first: Schema) -> Self:
        """Where the first input's categories include "NA" or "1.0", so may this one's."""
        names = first.feature_names or ()
        exact: dict[str, Kind] = {
            names[column]: "text"
            for column, words in first.categories.items()
            if names and names[column] in first.verbatim
            if any(word in MISSING_TEXT or word.endswith(".0") for word in words)
        }
        return replace(self, columns=self.columns.with_kinds(exact, literal=True))

    def surveyor(self, columns: ColumnRoles, how: Reading) -> Surveyor:
        frame = self._untyped(self._frame_columns(columns, how))
        spelt = {key(name) for name, kind in how.frame_types.items() if _is_text_type(kind)}
        untyped = (n for n in frame if columns.kinds.get(n) != "text" and key(n) not in spelt)
        return Surveyor(columns, tuple(untyped), columns.roles.get("time"))

    def encoder(self, columns: ColumnRoles, survey: Survey, how: Reading) -> Encoder:
        asked = map(Names(self.table.names, self.name).find, self.table.options.text)
        columns = survey.without_free_text(columns, list(filter(None, asked)))
        frame = self._frame_columns(columns, how)
        return Encoder(
            columns,
            words={
                name: tuple(sorted(survey.words.get(name, ()), key=lambda w: (w.casefold(), w)))
                for name in columns.of_kind("text", "empty")
            },
            frame=frame,
            identifiers=self.identifiers(columns) if how.identifiers else None,
            types={n: NATURAL_TYPES[survey.ranks.get(n, -1)] for n in self._untyped(frame)},
            categorical=tuple(sorted(self.table.categorical)),
            date_orders=tuple(sorted(survey.date_orders)),
        )

    def identifiers(self, columns: ColumnRoles) -> tuple[str, ...]:
        used = {*columns.features, *columns.keys}
        return tuple(
            name
            for name in self.table.names
            if columns.kinds.get(name) == "identifiers"
            or name == columns.roles.get("subject")
            or (is_identifier_name(name) and name not in used and not _is_index(name))
        )

    def _untyped(self, frame: Sequence[str]) -> list[str]:
        untyped = set(self.table.untyped)
        return [name for name in frame if name in untyped]

    def _frame_columns(self, columns: ColumnRoles, how: Reading) -> tuple[str, ...]:
        """In the user's order. pandas would make an index of the one that it stored as a column."""
        names = list(columns.kinds)
        if (subject := columns.roles.get("subject")) and not columns.chosen:  # a model may name it
            names = [name for name in self.table.names if name in columns.kinds or name == subject]
        own = (name for name in names if columns.in_memory or not _is_index(name))
        return tuple(own) if how.frames else ()


def surveyed_schema(encoder: Encoder, survey: Survey, frame: Any) -> Schema:
    """`frame` is any of the rows' frames."""
    labels, groups = (
        in_order(list(names)) if len(names) <= MOST_NAMES else ()
        for names in (survey.labels, survey.groups)
    )
    schema = replace(encoder.columns.schema(encoder.words), label_names=labels, group_names=groups)
    if not encoder.frame:
        return schema
    from lsss_dask.data.user_frames import type_names

    return replace(schema, frame=type_names(frame, encoder.frame))


def roles_like(table: Table, like: Schema | None) -> ColumnRoles:
    """With the kinds that the columns had in an earlier job."""
    columns = ColumnRoles.of(table)
    if like is None:
        return columns
    names = enumerate(like.feature_names or ())
    kinds: dict[str, Kind] = {n: "text" if j in like.categories else "numbers" for j, n in names}
    empty = {n for j, n in enumerate(like.feature_names or ()) if like.categories.get(j) == ()}
    kinds |= {name: "identifiers" for name, why in like.left_out.items() if why == "identifiers"}
    return columns.with_kinds({name: kind for name, kind in kinds.items() if name not in empty})


def settled_by(table: Table, columns: ColumnRoles) -> ColumnRoles:
    """With the kind of each column that has a value anywhere in `table`."""
    if empty := columns.of_kind("empty"):
        for cells in evenly(batches_of(table, empty), table.batch_rows):
            columns = columns.settled(cells)
            if not columns.of_kind("empty"):
                break
    return columns


def first_rows(table: Table, names: Sequence[str]) -> Any:
    return next(evenly(batches_of(table, names), _FIRST_ROWS), None)


def _is_index(name: str) -> bool:
    return name.startswith("__index_level_") or name == "__null_dask_index__"


def _is_text_type(name: str) -> bool:
    return name.removeprefix("category of ").startswith(("str", "object"))
