"""Open the sources of a clipping job, and check what can be checked before it starts."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import with_arrays, with_columns
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.errors import InputError
from lsss_dask.names import listing
from lsss_dask.readers import inputs
from lsss_dask.settings import ClipSettings
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure
from lsss_dask.store.output import Output

MOST_SOURCES = 500
FEWEST_SOURCE_ROWS = 10


@dataclass(frozen=True)
class ClipInputs:
    encoder: Encoder
    datasets: list[Dataset]
    output: Output | None
    grouped: bool
    by_class: bool

    @property
    def known_names(self) -> tuple[str, ...]:
        """The sources' names, if they can be had without reading rows."""
        if not self.grouped:
            return tuple(data.name for data in self.datasets)
        known = [data.schema.group_names for data in self.datasets]
        return tuple(map(str, labels.in_order(sum(known, ())))) if all(known) else ()


def open_clip_inputs(
    sources: Any,
    groups: Any,
    options: ReadOptions,
    settings: ClipSettings,
    out: files.PathLike | None,
    overwrite: bool,
    client: Any,
    arrays: Mapping[str, Any],
) -> ClipInputs:
    """Open and check the sources. `arrays` are subjects, times and weights that are not columns."""
    named = inputs.named_sources(sources)
    if len(named) == 1 and groups is None and options.group is None and _two_columns(sources):
        named = [(f"source {number}", X) for number, X in enumerate(sources)]
    if len(named) > MOST_SOURCES:
        raise InputError(f"give at most {MOST_SOURCES:,} sources; got {len(named):,}")
    if not named:
        raise _too_few_sources(0)
    output = None if out is None else Output.at(out, inputs.locations(named), overwrite)
    with recording_failure(output.journal if output else None):
        scratch = output.scratch if output else None
        # The paper's rule compares the columns as given, with none derived from dates or text.
        # Folds cannot keep a source's labels from its own features if its rows are not known yet.
        supervision = None
        if settings.rule == "auto":
            supervision = Supervision(blind=groups is not None, keeps_dates=True)
        encoder, datasets = inputs.fit_inputs(
            named, options, scratch, find_subject=True, client=client, supervision=supervision
        )
    datasets = with_arrays(datasets, arrays)
    if groups is not None:
        datasets = [with_groups(datasets, groups)]
    grouped = _all_or_none(datasets, lambda schema: schema.grouped, "groups")
    by_class = not settings.ignore_labels and _all_or_none(datasets, lambda s: s.labelled, "labels")
    for role in {*options.roles, *arrays}:
        _all_or_none(datasets, partial(_has_role, role), f"{role}s")
    if not grouped:
        require_sources(datasets)
        for data in datasets:
            if data.n_rows < FEWEST_SOURCE_ROWS:
                raise InputError(
                    f"{data.name} has too few rows ({data.n_rows}); each source needs at least "
                    f"{FEWEST_SOURCE_ROWS}"
                )
    return ClipInputs(encoder, datasets, output, grouped, by_class)


def require_sources(sources: Sequence[object]) -> None:
    if len(sources) < 2:
        raise _too_few_sources(len(sources))


def protected_sources(protect: Sequence[Any], names: Sequence[str], grouped: bool) -> list[int]:
    """The numbers of the sources that `protect` gives by name or, in a list, by position."""
    numbers = []
    for item in protect:
        name = os.fspath(item) if inputs.is_path(item) else str(item)
        name = str(labels.canonical(item, "protect")) if grouped else name
        if name in names:
            numbers += [number for number, each in enumerate(names) if each == name]
        elif not grouped and isinstance(item, int | np.integer) and 0 <= item < len(names):
            numbers.append(int(item))
        else:
            raise InputError(f"cannot protect {name!r}: the sources are {listing(names)}")
    return numbers


def _two_columns(sources: Any) -> bool:
    """Say whether these are two one-feature sources, which would be mistaken for `(X, y)`."""
    listed = isinstance(sources, list)
    return listed and [getattr(item, "shape", ())[1:] for item in sources] == [(1,), (1,)]


def _too_few_sources(n_sources: int) -> InputError:
    return InputError(
        f"clipping needs at least two sources, and got {n_sources}; give several, or one data set "
        "with a group column (--group, group= or groups=) that has several values"
    )


def _has_role(role: str, schema: Schema) -> bool:
    return role in schema.roles


def _all_or_none(datasets: Sequence[Dataset], has: Callable[[Schema], bool], what: str) -> bool:
    having = {has(data.schema): data.name for data in datasets}
    if len(having) > 1:
        raise InputError(f"{having[True]} has {what} and {having[False]} has none")
    return True in having


def with_groups(datasets: Sequence[Dataset], groups: Any) -> Dataset:
    if len(datasets) > 1:
        raise InputError("groups= goes with one pair of arrays; for stored data use group=COLUMN")
    return with_columns(datasets[0], group=groups)
