"""Which column names the subject if the user has not said, and whether inputs spell it alike."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.encoding.kinds import MAYBE_PERSON, PERSON
from lsss_dask.errors import InputError
from lsss_dask.names import Names
from lsss_dask.readers.loading.table import SAMPLE_ROWS, OpenTable
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.roles import ColumnRoles, may_identify

#: Row numbers repeat in tables that were joined end to end, and a code's values by their nature.
_NO_SUBJECT = re.compile(
    r"(?i)index|idx|(^|[\W_])row|^unnamed|(type|categor|class|status|kind|source|code|disposition)"
    r"[a-z]*[\W_]?(id|key)\W*$"
)
_FEWEST_PEOPLE, _FEWEST_OTHERS = 5, 20
_ROWS_OF_A_PERSON = 2  # on average, if the name leaves a doubt
_MOST_COMPARED = 5  # inputs
_LARGEST_SHARE = 0.2  # of the rows that one value may have, unless it is a person


def with_default_subject(
    opened: Sequence[Any], how: Reading, features: Sequence[str]
) -> tuple[list[Any], tuple[str, ...]]:
    """Make the first input's repeated identifier, if any, the subject; return inputs and a note.

    It is none of the `features` that an earlier job has settled.
    """
    name = None if opened[0].table.options.subject else _find_subject(opened, how, features)
    if name is None:
        return list(opened), ()
    note = (
        f"Rows with the same {name!r} are taken to be of one subject, as its values repeat; "
        "name another column with --subject"
    )
    note += ", or give it to --text if new rows will share them." if how.supervision else "."
    return [e.with_subject(name) if isinstance(e, OpenTable) else e for e in opened], (note,)


def require_one_case(opened: Sequence[Any], how: Reading) -> None:
    """Raise an `InputError` if inputs name the same subjects in different letter case.

    They would pass for different ones. Stores hold only hashes of names, so case cannot be ignored.
    """
    tables = [t for t in opened if isinstance(t, OpenTable) and "subject" in t.roles.roles]
    if len(tables) < 2:
        return
    ours = _subject_names(tables[0], how)
    by_key = {name.casefold(): name for name in ours if name.lower() != name.upper()}
    for other in tables[1:_MOST_COMPARED] if by_key else ():
        respelt = [n for n in _subject_names(other, how) - ours if n.casefold() in by_key]
        if len(respelt) >= _FEWEST_PEOPLE and _has_one_case(ours):
            raise InputError(
                f"{tables[0].name} has the subject {by_key[min(respelt).casefold()]!r}, and "
                f"{other.name} has {min(respelt)!r}; write subjects in one letter case, so that "
                "validation can keep each one's rows together"
            )


def _subject_names(table: OpenTable, how: Reading) -> set[str]:
    name = table.roles.roles["subject"]
    column = table.sample([name], SAMPLE_ROWS, how).columns[name]
    return table.roles.cells.distinct_words(column, True, SAMPLE_ROWS)


def _has_one_case(names: set[str]) -> bool:
    """Whether no two differ only in case, as short generated codes may."""
    return len({name.casefold() for name in names}) == len(names)


def _find_subject(inputs: Sequence[Any], how: Reading, features: Sequence[str]) -> str | None:
    """An identifier whose values repeat: a person if there is one, or else the coarsest."""
    opened: OpenTable = inputs[0]
    table, columns = opened.table, opened.roles
    asked = (*table.options.columns, *(table.options.text if how.supervision else ()))
    names = Names(table.names, table.name)
    used = (*map(names.find, asked), *map(names.match, features))
    taken = {*columns.keys, *columns.roles.values(), *filter(None, used)}
    named = [
        name
        for name in table.names
        if name not in taken
        and (PERSON.search(name) or (may_identify(name) and not _NO_SUBJECT.search(name)))
    ]
    cells = opened.sample(named, SAMPLE_ROWS, how).columns if named else {}
    found = [
        (not PERSON.search(name), n_subjects, name)
        for name in named
        if (n_subjects := _count_subjects(name, cells[name], columns))
        and (PERSON.search(name) or not _is_shared_code(name, inputs, how))
    ]
    return min(found)[2] if found else None


def _is_shared_code(name: str, inputs: Sequence[Any], how: Reading) -> bool:
    """Whether other sites know the column's values, so that it is a feature and no subject."""
    if not how.supervision or not all(isinstance(each, OpenTable) for each in inputs):
        return False
    from lsss_dask.encoding.learning.pool import Pool

    samples = []
    for number, each in enumerate(inputs):
        own = Names(each.table.names, each.name).match(name)
        n_rows = SAMPLE_ROWS // (len(inputs) - 1 if number else 1)
        sample = each.sample([own] if own else [], n_rows, how, number)
        samples.append(replace(sample, columns={name: sample.columns[own]} if own else {}))
    return Pool(samples, {}, (), how.supervision).is_shared(name)


def _count_subjects(name: str, column: Any, columns: ColumnRoles) -> int:
    """The number of subjects; or 0 if no value repeats, or so few occur that they are a code."""
    if pa.types.is_nested(column.type):
        return 0
    if pa.types.is_floating(column.type) and pc.not_equal(pc.floor(column), column).true_count:
        return 0
    found = pc.value_counts(column.drop_null())
    words, places = columns.cells.words(found.field("values"))
    counts = found.field("counts").to_numpy()[[words[place] is not None for place in places]]
    if not len(counts) or counts.max() == 1:
        return 0
    if PERSON.search(name):
        return len(counts) if len(counts) >= _FEWEST_PEOPLE else 0
    if MAYBE_PERSON.search(name) and counts.mean() < _ROWS_OF_A_PERSON:
        return 0
    spread = len(counts) >= _FEWEST_OTHERS and counts.max() <= _LARGEST_SHARE * counts.sum()
    return len(counts) if spread else 0
