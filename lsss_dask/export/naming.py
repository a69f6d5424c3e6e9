"""What the label and our own columns are called in an export."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lsss_dask.data.dataset import MemoryDataset
from lsss_dask.data.schema import DERIVED_FROM, UNWANTED, Schema
from lsss_dask.errors import InputError, JobError
from lsss_dask.export.finding import places_of
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.names import Names, is_numbered, key

_ADDED = ("source", "row", "score", "weight")


@dataclass(frozen=True)
class ExportedNames:
    label: str | None
    weight: str
    others: tuple[str, ...]  # not to be trained on: the inputs' that the job did not use, and ours


def added_names(columns: Iterable[str], schema: Schema | None) -> dict[str, str]:
    """Name the columns that export adds, avoiding the inputs' own.

    If any input of the job has a `score`, ours is `lsss_score`, whichever are exported.
    """
    known = (*(schema.feature_names or ()), *schema.left_out) if schema else ()
    taken, added = {name.casefold() for name in (*columns, *known)}, {}
    for role in _ADDED:
        added[role] = role
        while added[role] in taken:
            added[role] = f"lsss_{added[role]}"
    return added


def label_of_matrix(given: ExportedInput) -> str:
    label = (given.origin and given.origin.options.label) or given.label or "y"
    return label + "_" * (label in ((given.schema and given.schema.feature_names) or ()))


def exported_names(inputs: Sequence[ExportedInput], out: str | None) -> ExportedNames:
    """Return an export's names for the label, the weight and the columns not to train on.

    It reads every input's header, since one may have columns that the job did not use.
    """
    first = inputs[0]
    headers = [_header(each, out) for each in inputs]
    table = first.data.frame if isinstance(first.data, MemoryDataset) else None
    options = first.origin.options if first.origin else table and table.options
    label = Names(headers[0], first.name).find(options.label) if options and options.label else None
    if label is None and (first.schema is None or first.schema.labelled):
        label = "y" if table else label_of_matrix(first)
    added = added_names([label or "", *(name for names in headers for name in names)], first.schema)
    if len(inputs) == 1 and not (first.grouped and first.only is None):
        del added["source"]
    weight = added.pop("weight")
    return ExportedNames(label, weight, (*_unused(headers, label, first.schema), *added.values()))


def _unused(
    headers: Sequence[Sequence[str]], label: str | None, schema: Schema | None
) -> list[str]:
    """Return the columns that were no features, with those that the user left out first."""
    if schema is None or schema.feature_names is None:
        return []
    schema = schema.without_derived()
    derived_from = [name for name, why in schema.left_out.items() if why == DERIVED_FROM]
    asked = [name for name, why in schema.left_out.items() if why == UNWANTED]
    present = [name for names in headers for name in names if not is_numbered(name)]
    spelt = {key(name): name for name in reversed(present)}
    used = set(map(key, [*(schema.feature_names or ()), *derived_from, label or ""]))
    unused = dict.fromkeys(map(key, [*asked, *present]))
    return [spelt[name] for name in unused if name in spelt and name not in used]


def _header(given: ExportedInput, out: str | None) -> tuple[str, ...]:
    if isinstance(given.data, MemoryDataset) and given.data.frame:
        return tuple(given.data.frame.names)
    if given.origin and not given.origin.piece_rows:
        from lsss_dask.readers.tables.any_format import open_table

        with suppress(InputError, JobError, OSError, StopIteration):  # a verdict needs no input
            origin = replace(given.origin, location=next(places_of(given.origin, out)))
            return table.names if (table := open_table(origin, given.name)) else ()
    return ()
