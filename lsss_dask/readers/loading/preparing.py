"""One table's share in a job: the columns that are read from it, and the reader of its rows."""

from collections.abc import Collection, Mapping, Set
from dataclasses import replace

from lsss_dask.data.schema import IDENTIFYING, Schema
from lsss_dask.encoding.columns import Category
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.kinds import Sample, is_identifier_name
from lsss_dask.names import key, list_of
from lsss_dask.readers.loading.frame_maker import FrameMaker
from lsss_dask.readers.loading.reader import RowReader
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.in_memory import PandasTable


def surveyed(
    table: OpenTable, own: Mapping[str, str], kinds: Mapping[str, str], how: Reading
) -> OpenTable:
    """Put the table where workers can read it, and find the words of its possible categories.

    `own` has its name for each of the job's columns, and `kinds` their kinds.
    """
    roles = table.roles
    as_written = [*roles.keys, *roles.roles.values(), *frame_columns(table, how)]
    as_written += _identifiers(table, own.values()) if how.identifiers else ()
    features = [list_of(name) if list_of(name) in table.lists else name for name in own.values()]
    wanted = dict.fromkeys([*features, *as_written, *(table.left_out if how.supervision else ())])
    numbers = {mine for name, mine in own.items() if kinds[name] == "numbers"} - {*as_written}
    words = [
        mine
        for name, mine in own.items()
        if kinds[name] in ("text", "empty")
        and (seen := table.evidence.get(mine))
        and (seen.kind != "empty" or seen.column is not None)  # skip if footers show only nulls
    ]
    return table.staged_for_workers(list(wanted), numbers, how).surveyed(words, how)


def sample_to_learn_from(
    table: OpenTable, own: Mapping[str, str], n_rows: int, how: Reading, number: int
) -> Sample:
    """Return a sample of the table, under the job's names for its columns."""
    available = set(table.stored.names)  # whole columns, not the places in their lists
    stored = {name: mine for name, mine in own.items() if mine in available}
    sample = table.sample(list(dict.fromkeys(stored.values())), n_rows, how, number)
    return replace(sample, columns={name: sample.columns[mine] for name, mine in stored.items()})


def reader_of(
    table: OpenTable,
    own: Mapping[str, str],
    encoder: Encoder,
    time_forms: Set[str],
    frame: Schema | None,
    number: int | None,
    how: Reading,
) -> RowReader:
    """Build the reader of the table's rows. `frame` describes the job's frames, if settled yet."""
    types = frame.frame if frame else {}
    spelt = {key(n) for n, kind in types.items() if _is_text_type(kind)}
    names = frame_columns(table, how)
    text = {own.get(each.name) for each in encoder.columns if isinstance(each, Category)}
    declared = {own.get(name) for name in encoder.schema.verbatim}
    frames = FrameMaker(
        names,
        table.roles.cells,
        untyped=frozenset(table.table.untyped),
        text=frozenset(name for name in names if name in text or key(name) in spelt),
        literal=frozenset(name for name in names if name in declared or name in table.literal),
        categorical=table.table.categorical,
    )
    identifiers = _identifiers(table, own.values()) if how.identifiers else None
    return RowReader(
        table.roles, encoder, own, table.lists, time_forms, frames, identifiers, number
    )


def frame_columns(table: OpenTable, how: Reading) -> tuple[str, ...]:
    """The columns of `Rows.frame` in the user's order, without an index that pandas stored."""
    roles, names = table.roles, table.roles.candidates
    if (subject := roles.roles.get("subject")) and not roles.chosen:  # a model may name it
        shown = {*names, subject}
        names = tuple(name for name in table.table.names if name in shown)
    untouched = isinstance(table.table, PandasTable)
    return tuple(name for name in names if untouched or not _is_index(name)) if how.frames else ()


def _identifiers(table: OpenTable, features: Collection[str]) -> tuple[str, ...]:
    """The columns by which the user will know a row's prediction."""
    plain = (name for name in features if not name.lower().endswith("id"))  # as opposed to a code
    used, subject = {*plain, *table.roles.keys}, table.roles.roles.get("subject")
    judged = {name for name, why in table.left_out.items() if why in IDENTIFYING}
    named = {name for name in table.table.names if is_identifier_name(name) and name not in used}
    found = {subject, *(name for name in judged | named if not _is_index(name))}
    return tuple(name for name in table.table.names if name in found)


def _is_index(name: str) -> bool:
    return name.startswith("__index_level_") or name == "__null_dask_index__"


def _is_text_type(name: str) -> bool:
    return name.removeprefix("category of ").startswith(("str", "object"))
