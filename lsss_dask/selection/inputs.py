"""Open a selection's target and sources, and check what can be checked before it starts."""

from dataclasses import dataclass
from typing import Any

from lsss_dask import labels
from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.models.scorers import Target
from lsss_dask.names import Names, listing
from lsss_dask.readers import inputs
from lsss_dask.readers.scratch import Scratch
from lsss_dask.readers.subsets import split_by_group
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure
from lsss_dask.store.output import Output

MOST_TARGET_ROWS = 1_000_000
MOST_TARGET_BYTES = 1 << 32
MOST_CLASSES = 1_000
MOST_SOURCES = 1_000


@dataclass(frozen=True)
class SelectInputs:
    target: Target
    target_data: Dataset
    sources: list[Dataset]
    several: bool  # whether the user gave a list of sources, and so expects a list of results
    output: Output | None


def open_select_inputs(
    target: Any,
    source: Any,
    options: ReadOptions,
    out: files.PathLike | None,
    overwrite: bool,
    target_group: Label | None = None,
) -> SelectInputs:
    sources = inputs.named_sources(source)
    if not 1 <= len(sources) <= MOST_SOURCES:
        raise InputError(f"give from 1 to {MOST_SOURCES:,} sources; got {len(sources):,}")
    if (target is None) == (target_group is None) or (target is None and not options.group):
        raise InputError("give either --target, or --group with --target-group")
    if options.group and len(sources) > 1:
        raise InputError("--group splits one source; join several with `lsss-dask ingest` first")
    named = (
        sources if target is None else [(inputs.name_of(target, "the target"), target), *sources]
    )
    output = None if out is None else Output.at(out, inputs.locations(named), overwrite)
    scratch = output.scratch if output else None
    first = options if target is None else options.without_group()
    several = bool(options.group) or not inputs.is_one_dataset(source)
    with recording_failure(output.journal if output else None):
        datasets = inputs.open_inputs(named, options, scratch, first=first, labelled=True)
        if options.group:
            datasets[-1:] = _groups(datasets[-1], target_group, Scratch(scratch))
        return SelectInputs(load_target(datasets[0]), datasets[0], datasets[1:], several, output)


def _groups(data: Dataset, target: Label | None, scratch: Scratch) -> list[Dataset]:
    """Each group as a data set; first the target's, if one of them is."""
    if not data.schema.grouped:
        raise InputError(f"{data.name} has no group column")
    groups = split_by_group(data, scratch.location)
    if target is None:
        return list(groups.values())
    by_name = {str(group): rows for group, rows in groups.items()}
    chosen = Names(list(by_name), data.name).match(str(labels.canonical(target)))
    if chosen is None:
        raise InputError(f"{data.name} has no group {target!r}; it has {listing(list(groups))}")
    if len(groups) == 1:
        raise InputError(f"{data.name} has no other group than {chosen!r} to be a source")
    return [by_name.pop(chosen), *by_name.values()]


def load_target(data: Dataset) -> Target:
    if data.n_rows > MOST_TARGET_ROWS or data.n_rows * data.row_bytes > MOST_TARGET_BYTES:
        raise InputError(
            f"{data.name} has {data.n_rows:,} rows of {data.row_bytes:,} bytes; a target is held "
            f"in memory, so its limit is {MOST_TARGET_ROWS:,} rows and "
            f"{MOST_TARGET_BYTES >> 30} GiB (are the target and the source swapped?)"
        )
    rows = data.load()
    assert rows.y is not None
    classes = labels.classes_of(rows.y, data.name)
    if len(classes) < 2:
        raise InputError(f"{data.name} has only one class ({classes[0]!r}); it needs two or more")
    if len(classes) > min(MOST_CLASSES, max(20, 0.75 * data.n_rows)):
        raise InputError(
            f"{data.name} has {len(classes):,} different labels in {data.n_rows:,} rows, so they "
            f"look continuous; labels must be classes, {MOST_CLASSES:,} at most"
        )
    return Target(rows.X, labels.encode(rows.y, classes, data.name)[0], classes)
