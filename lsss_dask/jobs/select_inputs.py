"""Open a selection's target and sources, and check what can be checked before it starts."""

from dataclasses import dataclass
from typing import Any

from lsss_dask.conformal.scorers import Target
from lsss_dask.errors import InputError
from lsss_dask.jobs import inputs
from lsss_dask.storage import files, labels
from lsss_dask.storage.dataset import Dataset
from lsss_dask.storage.options import ReadOptions
from lsss_dask.storage.output import Output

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
    target: Any, source: Any, options: ReadOptions, out: files.PathLike | None, overwrite: bool
) -> SelectInputs:
    named = [(inputs.name_of(target, "the target"), target), *inputs.named_sources(source)]
    if not 1 <= len(named) - 1 <= MOST_SOURCES:
        raise InputError(f"give from 1 to {MOST_SOURCES:,} sources; got {len(named) - 1:,}")
    output = None if out is None else Output.at(out, inputs.locations(named), overwrite)
    datasets = inputs.open_inputs(named, options, output.scratch if output else None)
    for data in datasets:
        if not data.schema.labelled:
            raise InputError(f"{data.name} has no labels: it needs an array y or a label column")
    several = not inputs.is_one_dataset(source)
    return SelectInputs(load_target(datasets[0]), datasets[0], datasets[1:], several, output)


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
