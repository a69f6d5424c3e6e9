"""Which column names the subject, when the user has not said."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.names import Names
from lsss_dask.readers.tables.kinds import is_identifier_name
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table

_PERSON = re.compile(
    r"(?i)(patient|subject|participant|person|customer|client|user|member|student|employee|"
    r"respondent|speaker|household|account)[\W_]?(id|key|no|nr|nbr|num|number)\W*$"
)
#: Row numbers repeat in tables that were joined end to end, and a code's values by their nature.
_NO_SUBJECT = re.compile(
    r"(?i)index|idx|(^|[\W_])row|^unnamed|(type|categor|class|status|kind|source|code|disposition)"
    r"[a-z]*[\W_]?(id|key)\W*$"
)
_FEWEST_PEOPLE, _FEWEST_OTHERS = 5, 20
_LARGEST_SHARE = 0.2  # of the rows that one value may have, unless it is a person


def find_subject(
    table: Table, columns: ColumnRoles, first_rows: Callable[[Sequence[str]], Any]
) -> str | None:
    """An identifier whose values repeat: a person if there is one, or else the coarsest."""
    features = map(Names(table.names, table.name).find, table.options.columns)
    taken = {*columns.keys, *columns.roles.values(), *features}
    named = [
        name
        for name in table.names
        if name not in taken
        and (_PERSON.search(name) or (is_identifier_name(name) and not _NO_SUBJECT.search(name)))
    ]
    cells = first_rows(named) if named else None
    if cells is None:
        return None
    found = [
        (not _PERSON.search(name), n_subjects, name)
        for name in named
        if (n_subjects := _subjects(name, cells[name], columns))
    ]
    return min(found)[2] if found else None


def _subjects(name: str, column: Any, columns: ColumnRoles) -> int:
    """How many there are; or 0 if no value repeats, or so few occur that they are a code."""
    if pa.types.is_nested(column.type):
        return 0
    if pa.types.is_floating(column.type) and pc.not_equal(pc.floor(column), column).true_count:
        return 0
    found = pc.value_counts(column.drop_null())
    words, places = columns.cells.words(found.field("values"))
    counts = found.field("counts").to_numpy()[[words[place] is not None for place in places]]
    if not len(counts) or counts.max() == 1:
        return 0
    if _PERSON.search(name):
        return len(counts) if len(counts) >= _FEWEST_PEOPLE else 0
    spread = len(counts) >= _FEWEST_OTHERS and counts.max() <= _LARGEST_SHARE * counts.sum()
    return len(counts) if spread else 0
