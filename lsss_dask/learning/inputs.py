"""Open a target and its sources, and check what can be checked before a job starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import take_arrays, with_arrays
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import MOST_SOURCES
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.errors import InputError
from lsss_dask.explain.terms import FEWEST_QUOTED, Terms
from lsss_dask.learning.screening import wild_warning
from lsss_dask.learning.survey import label_counts
from lsss_dask.learning.target import group_as_target, require_small
from lsss_dask.names import listing
from lsss_dask.readers import inputs
from lsss_dask.settings import Settings
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure
from lsss_dask.store.output import Output
from lsss_dask.tasks.inference import LabelCounts, task_of
from lsss_dask.tasks.regression import as_numbers
from lsss_dask.tasks.subjects import near_copies
from lsss_dask.tasks.task import Task
from lsss_dask.tasks.wild_labels import wild_labels
from lsss_dask.validation.loop import fill_missing_subjects

KEYWORDS = (
    *vars(Settings()),
    "scorer",
    "estimator",
    "target_group",
    "out",
    "overwrite",
    "client",
    "progress",
    "sample_rows",
)


@dataclass(frozen=True)
class TransferInputs:
    encoder: Encoder
    task: Task
    target: Rows  # encoded by the task
    target_data: Dataset
    sources: list[Dataset]  # if grouped, just one, and each of its groups is a source
    skipped: tuple[Label, ...]  # the group of that input which is the target, if one is
    several: bool  # whether the user gave several sources, and so expects several results
    options: ReadOptions
    notes: tuple[str, ...]
    output: Output | None
    warnings: tuple[str, ...] = ()  # of target rows that were left out
    client: Any = None  # for the light passes that planning needs

    @property
    def datasets(self) -> list[Dataset]:
        return [self.target_data, *self.sources]

    @property
    def terms(self) -> Terms:
        """What explanations call things."""
        classes = self.task.strata if self.task.n_classes else None
        return Terms(self.target_data.schema, classes=classes, label=self.options.label)

    @property
    def weighted(self) -> bool:
        """Whether the user gave weights for any source."""
        return any("weight" in data.schema.roles for data in self.sources)

    @property
    def grouped(self) -> bool:
        return self.sources[0].schema.grouped


def open_with_settings(
    target: Any, source: Any, models: Sequence[Any], options: Mapping[str, Any]
) -> tuple[TransferInputs, Settings]:
    """Return the opened inputs and the settings, from a job's keywords.

    `options` are the fields of `Settings`, and the keywords of `open_transfer_inputs`.
    """
    settings, others = split_settings(options)
    others |= {"models": models, "task": settings.task, "metric": settings.metric}
    return open_transfer_inputs(target, source, **others), settings


def split_settings(options: Mapping[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """Return the `Settings` among a job's keywords, and the other keywords."""
    own = vars(Settings())
    settings = Settings(**{name: value for name, value in options.items() if name in own})
    return settings, {name: value for name, value in options.items() if name not in own}


def open_transfer_inputs(
    target: Any,
    source: Any,
    *,
    models: Sequence[Any] = (),
    task: str | None = None,
    metric: str | None = None,
    target_group: Label | None = None,
    client: Any = None,
    source_classes: bool = False,
    **others: Any,
) -> TransferInputs:
    """Open the target and the sources, load the target, and choose the task.

    `models` are the user's, which may say what the task is, and may want the user's columns.
    With `source_classes` the sources' labels have a say in the task too.
    """
    if (target is None) == (target_group is None) or (target is None and not others.get("group")):
        raise InputError("give either --target, or --group with --target-group")
    supervision = Supervision.of(target is not None, target_group, task)
    encoder, datasets, options, output = open_datasets(
        target, source, models, client, supervision, **others
    )
    with recording_failure(output.journal if output else None):
        if target_group is None:
            target_data, *datasets = datasets
        else:
            target_group, target_data = group_as_target(datasets[0], target_group, client)
        rows = load_target(target_data)
        counts = label_counts(datasets, client) if source_classes else {}
        chosen = task_of(rows.y, target_data.name, task, metric, models, counts)
        rows, notes, warnings = encoded_target(rows, target_data, chosen)
        # Wild labels had a say in the task's spread and strata, so choose it again without them.
        if warnings and not chosen.n_classes:
            chosen = task_of(rows.y, target_data.name, chosen.kind, chosen.metric_name, (), counts)
            rows = chosen.encoded(rows, target_data.name)
    notes += tuple(_classes_lacked(chosen, rows, counts))
    warnings += tuple(_class_warnings(chosen, rows, counts))
    several = bool(options.group) or not inputs.is_one_dataset(source)
    skipped = () if target_group is None else (target_group,)
    opened = encoder, chosen, rows, target_data, datasets
    return TransferInputs(*opened, skipped, several, options, notes, output, warnings, client)


def open_datasets(
    target: Any,
    source: Any,
    models: Sequence[Any],
    client: Any,
    supervision: Supervision | None = None,
    *,
    out: files.PathLike | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> tuple[Encoder, list[Dataset], ReadOptions, Output | None]:
    """Open the target, if there is one, and then the sources, with the same columns."""
    arrays = take_arrays(reading)
    options, sources = ReadOptions.of(reading, KEYWORDS), inputs.named_sources(source)
    if not 1 <= len(sources) <= MOST_SOURCES:
        raise InputError(f"give from 1 to {MOST_SOURCES:,} sources; got {len(sources):,}")
    if options.group and len(sources) > 1:
        raise InputError("--group splits one source; join several with `lsss-dask ingest` first")
    named = (
        sources if target is None else [(inputs.name_of(target, "the target"), target), *sources]
    )
    output = None if out is None else Output.at(out, inputs.locations(named), overwrite)
    scratch = output.scratch if output else None
    first = options if target is None else options.without_group()
    with recording_failure(output.journal if output else None):
        encoder, datasets = inputs.fit_inputs(
            named,
            options,
            scratch,
            first=first,
            labelled=True,
            find_subject="subject" not in arrays,
            centre=True,
            supervision=supervision or Supervision(),
            client=client,
            frames=any(not isinstance(model, str | None) for model in models),
        )
        datasets = with_arrays(datasets, arrays)
        if options.group and not datasets[-1].schema.grouped:
            raise InputError(f"{datasets[-1].name} has no group column")
    return encoder, datasets, options, output


def load_target(data: Dataset) -> Rows:
    require_small(data.name, data.n_rows, data.row_bytes)
    return data.load()


def encoded_target(
    rows: Rows, data: Dataset, task: Task
) -> tuple[Rows, tuple[str, ...], tuple[str, ...]]:
    """Return the target's usable rows, encoded and with their subjects; notes; and warnings."""
    written = rows.y
    rows, has_weight = task.encoded(rows.assign(group=None), data.name), np.ones(len(rows), bool)
    if rows.weights is not None:
        if not (has_weight := rows.weights > 0).any():
            raise InputError(f"every weight of {data.name} is 0, so it has no row to learn from")
        rows = rows[has_weight]
    warnings: tuple[str, ...] = ()
    of_no_class = rows.extra["stratum"] == len(task.strata)
    if (wild := wild_labels(rows, task.likelihood) | of_no_class).any():
        numbers = data.row_numbers(0, data.n_rows)[has_weight][wild].tolist()
        which = f"target row{'s' * (len(numbers) > 1)} {listing(numbers, 5)} (counting from 0)"
        values = as_numbers(written[np.flatnonzero(has_weight)[wild]], data.name)
        rows, warnings = rows[~wild], (wild_warning(which, values),)
    rows, found = _with_subjects(rows, data)
    return rows, (*data.notes, *found), warnings


def _classes_lacked(task: Task, target: Rows, counts: LabelCounts) -> Iterator[str]:
    if not task.n_classes:
        return
    known = {task.strata[code] for code in np.unique(target.y)}
    named = [label for label, n in counts.items() if label not in known and n >= FEWEST_QUOTED]
    if taught := [label for label in named if label in task.strata]:
        yield f"The target has no row of {listing(taught, 5)}, which only the sources teach."
    if unused := [label for label in named if label not in task.strata]:
        yield f"Source rows of {listing(unused, 5)} are not used: the target has no such class."


def _class_warnings(task: Task, target: Rows, counts: LabelCounts) -> Iterator[str]:
    if task.n_classes and counts and not set(counts) & set(task.strata):
        yield (
            "No source row is used, since the sources have none of the target's classes. If they "
            "only spell them in another way, give both the same labels."
        )
    if task.metric_name == "average_precision" and task.n_classes == 2 and target.y.mean() > 0.5:
        yield (
            f"Average precision is that of {task.strata[1]!r}, the later class in order, though "
            "it is the common one. To measure the other, label that 1 and this one 0."
        )


def _with_subjects(rows: Rows, data: Dataset) -> tuple[Rows, tuple[str, ...]]:
    """The target with its subjects, and what to tell the user.

    Subjects that have one row each still matter, since a source may hold more of their rows.
    """
    subjects, what = rows.extra.get("subject"), "subjects"
    if subjects is None:
        subjects = near_copies(rows.X, sorted(data.schema.categories), rows.extra["stratum"])
        subjects = None if subjects is None else subjects.astype(np.uint64) + 1  # 0 names nobody
        what = "sets of near copies"
    else:
        subjects = fill_missing_subjects(subjects)
    n_subjects = len(rows) if subjects is None else len(np.unique(subjects))
    if n_subjects == len(rows):
        return rows.assign(subject=subjects), ()
    if n_subjects < 2:
        raise InputError(f"all rows of {data.name} are of one subject, so none can be held out")
    note = (
        f"The target's {len(rows):,} rows are {n_subjects:,} {what}. Each counts once in the "
        "estimates and the set test, and is never both trained and tested on."
    )
    return rows.assign(subject=subjects), (note,)
