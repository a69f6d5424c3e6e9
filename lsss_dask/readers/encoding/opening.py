"""A job's table files, from their paths to their first rows; and what tables settle together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.matching import LACKING, has_header, match_columns
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.names import key
from lsss_dask.readers.collecting import BegunStream
from lsss_dask.readers.encoding.begun import BegunTable, roles_like
from lsss_dask.readers.encoding.files import begin_file
from lsss_dask.readers.encoding.subjects import find_subject
from lsss_dask.readers.matrix_files import SvmlightStream
from lsss_dask.readers.reading import Begun, Reading
from lsss_dask.readers.tables.any_format import open_table


def open_files(named: Sequence[tuple[str, Origin]], like: Schema | None = None) -> list[Begun]:
    """A table with no header takes that of another as wide."""
    opened = [open_table(origin, name) for name, origin in named]
    headers = {len(t.names): t.names for t in reversed(opened) if t and t.has_header}
    found: list[Begun] = []
    for (name, origin), table in zip(named, opened, strict=True):
        if table is None:
            found.append(BegunStream(name, origin, SvmlightStream(name, origin)))
            continue
        if not table.has_header and len(table.names) in headers:
            table = replace(table, names=headers[len(table.names)])
            origin = replace(origin, names=table.names)
        found.append(begin_file(table, origin, roles_like(table, like)))
    return found


def read_together(
    begun: Sequence[Any], how: Reading, like: Schema | None
) -> tuple[list[Dataset], tuple[str, ...]]:
    """The data sets, and notes on them. Columns that do not match are found before reading."""
    begun = _with_categories(begun, like)
    begun = [each.settled(how) if isinstance(each, BegunTable) else each for each in begun]
    text = {key(n) for e in begun if isinstance(e, BegunTable) for n in e.columns.of_kind("text")}
    begun = [each.beside_text(text) if isinstance(each, BegunTable) else each for each in begun]
    begun, notes = _only_what_is_used(begun, how, like)
    first, datasets = like, []
    for each in begun:
        if first:
            how = replace(how, frames=how.frames and bool(first.frame), frame_types=first.frame)
            each = each.following(first) if isinstance(each, BegunTable) else each
        datasets.append(each if isinstance(each, Dataset) else each.read(how))
        first = first or datasets[0].schema
    return datasets, notes


def _only_what_is_used(
    begun: list[Any], how: Reading, like: Schema | None
) -> tuple[list[Any], tuple[str, ...]]:
    matching = match_columns([(each.name, each.schema) for each in begun], like, how.complete)
    if not all(has_header(each) for each in [like, *(e.schema for e in begun)] if each):
        return begun, ()
    for i, take in enumerate(matching.places):
        if take and isinstance(begun[i], BegunTable):
            names = begun[i].schema.feature_names
            begun[i] = begun[i].only([names[j] for j in take if j != LACKING])
    return begun, matching.unused


def _with_categories(begun: Sequence[Any], like: Schema | None) -> list[Any]:
    """Declared categories count, unless a matrix or an earlier job has plain numbers there."""
    tables = [each for each in begun if isinstance(each, BegunTable)]
    declared = {n for each in tables for n in each.table.categorical if n in each.columns.kinds}
    for schema in filter(None, [like, *(each.schema for each in begun if each not in tables)]):
        names = schema.feature_names or ()
        declared &= {names[column] for column in schema.categories if names}
    return [e.with_categories(sorted(declared)) if e in tables else e for e in begun]


def with_default_subject(begun: Sequence[Any], how: Reading) -> tuple[list[Any], tuple[str, ...]]:
    """With the first input's repeated identifier, if it has one, as the subject; and a note."""
    first = begun[0]
    if not isinstance(first, BegunTable) or first.table.options.subject:
        return list(begun), ()
    name = find_subject(first.table, first.columns, lambda names: first.first_rows(names, how))
    if name is None:
        return list(begun), ()
    note = (
        f"Rows with the same {name!r} are taken to be of one subject, as its values repeat; "
        "name another column with --subject."
    )
    return [e.with_subject(name) if isinstance(e, BegunTable) else e for e in begun], (note,)
