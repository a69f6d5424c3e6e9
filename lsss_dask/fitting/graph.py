"""The graph of `fit`.

sample ─┬─► learn the sources ─┬─► adapt to the target ───────────┬─► sum up ─► finish
        │                      └─► adapt in each fold ─┬─► score ─┤
        ├─► the baselines in each fold ────────────────┘          │
        └─► set tests, differences and leaks ─────────────────────┘

Each `add_` step gives some of the fields of `ModelSummary`, as a dict.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.fitting.findings import add_findings
from lsss_dask.fitting.predictor import Predictor, WrittenLabel
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.result import Model
from lsss_dask.fitting.scoring import Adapting, calibrated_on_folds, scores
from lsss_dask.fitting.seen_rows import SeenRows
from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.learning.baselines import Baselines, trial_sample
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import STAGE as LEARNING
from lsss_dask.learning.sample import LearntSources, SourceSample, add_source_sample, source_learner
from lsss_dask.models.transfer import TargetModel, column_importances
from lsss_dask.report.phrases import task_taken
from lsss_dask.settings import Settings
from lsss_dask.store.output import Output
from lsss_dask.validation.loop import Validation, add_folds

STAGE = "fitting the model"

_SAMPLE_BYTES_A_ROW = 512  # wider rows are sampled in proportion, so that memory is bounded
_MOST_COLUMNS_NAMED = 20

Fields = dict[str, Any]


def build(
    given: TransferInputs,
    settings: Settings,
    scorer: Any,
    estimator: Any,
    sample_rows: int,
    classes: tuple[WrittenLabel, ...],
) -> Plan[Model]:
    graph, seed = Graph(), settings.seed
    whole = add_sample(graph, given, seed, sample_rows)
    sample = whole
    if "subject" in given.target.extra:
        subjects = graph.constant(np.unique(given.target.extra["subject"]))
        sample = graph.add(LEARNING, _of_other_subjects, whole, subjects)
    learnt = graph.add(LEARNING, source_learner(given, seed, "full"), sample)
    fields = [
        *add_target_model(graph, given, learnt, sample, estimator, seed, classes),
        add_findings(graph, given, whole, settings, scorer),
        graph.add(STAGE, of_sample, learnt, sample, given.target_data.schema, given.warnings),
        graph.constant(described(given, settings, sample_rows)),
    ]
    return finish(graph, fields, given.output, [data.location for data in given.sources])


def add_sample(graph: Graph, given: TransferInputs, seed: int, sample_rows: int) -> TaskRef:
    n_bytes = sample_rows * _SAMPLE_BYTES_A_ROW
    return add_source_sample(graph, given, seed, sample_rows, n_bytes, thorough=True)


def add_target_model(
    graph: Graph,
    given: TransferInputs,
    learnt: TaskRef,
    sample: TaskRef | None,
    estimator: Any,
    seed: int,
    classes: tuple[WrittenLabel, ...],
) -> list[TaskRef]:
    """Add the tasks that adapt `learnt` to the target and score the result beside the baselines.

    Without the `sample` that it was learnt from, pooling is the same as the target alone.
    """
    task, data, add = given.task, given.target_data, partial(graph.add, STAGE)
    validation = Validation.of_target(task, given.target, seed, data.row_bytes)
    shared, n_folds = graph.constant(validation), len(validation.folds)
    folds = partial(add_folds, graph, "validating", shared, n_folds=n_folds)
    learn = source_learner(given, seed, "full")
    adapting = Adapting(task, tuple(sorted(data.schema.categories)), seed, learn)
    target = graph.constant(replace(given.target, frame=None))
    model = add(adapting.model, target, learnt)
    ours = folds(adapting, learnt, sample)
    # The model's own held-out rows ignore time order, and subjects that the sources share.
    if given.target.extra.keys() & {"time", "subject"}:
        model = add(calibrated_on_folds, model, shared, ours)

    baselines = Baselines.of(estimator, task, data.schema, seed)
    pooled = sample and graph.add("validating", trial_sample, sample, shared, data.row_bytes)
    own_site = next(iter(given.skipped), None)
    predictor = add(_predictor, model, given.encoder, classes, own_site, target, sample)
    return [
        add(_of_predictor, predictor, add(importances, model, target, data.schema, seed)),
        add(scores, shared, folds(baselines, pooled), ours),
        add(_of_baselines, baselines.alone.name, pooled),
    ]


def described(given: TransferInputs, settings: Settings, sample_rows: int) -> Fields:
    """Return the fields that are known before any source row is read."""
    task, origin = given.task, given.target_data.origin
    roles = given.target.extra if len(given.target) else given.target_data.schema.roles
    notes = [*given.notes, *(note for data in given.sources for note in data.notes)]
    if not (settings.task or settings.metric):
        notes.insert(0, task_taken(given.options.label, task.kind, task.strata))
    is_a_file = origin and not given.skipped
    how = "validation forward in time" if "time" in roles else "cross-validation"
    return {
        "label": given.options.label,
        "metric": task.metric_name,
        "target_name": origin.location.rpartition("/")[2] if origin and is_a_file else "the target",
        "target_group": next(iter(given.skipped), None),
        "n_target": len(given.target),
        "validation": how + ", by whole subjects," * ("subject" in roles),
        "notes": tuple(dict.fromkeys(notes)),
        "settings": f"sample_rows={sample_rows}, seed={settings.seed}, metric={task.metric_name}",
    }


def finish(
    graph: Graph, fields: list[TaskRef], output: Output | None, inputs: Sequence[str | None]
) -> Plan[Model]:
    """Add the task that joins the fields and stores them. Workers must see the `inputs`."""
    last = graph.add("finishing", _finish, fields, output)
    out, locations = output.location if output else None, tuple(filter(None, inputs))
    return Plan(graph, last, lambda summary: Model(**vars(summary), out=out), output, locations)


def _finish(fields: Sequence[Fields], output: Output | None) -> ModelSummary:
    summary = ModelSummary(**{name: value for some in fields for name, value in some.items()})
    if output:
        output.lay_out("fit", ())
        output.finish(summary)
    return summary


def _of_other_subjects(sample: SourceSample, subjects: Ints) -> SourceSample:
    """Drop the rows of the target's subjects, which would leak, unless they are most rows."""
    if "subject" not in sample.rows.extra:
        return sample
    others = ~np.isin(sample.rows.extra["subject"], subjects)
    return sample.only(others) if 2 * others.sum() >= len(others) else sample


def of_sample(
    learnt: LearntSources, sample: SourceSample, schema: Schema, warnings: tuple[str, ...]
) -> Fields:
    source = learnt.model
    return {
        "source_model": source,
        "seen_rows": SeenRows.of(sample.rows, schema) if source else None,
        "n_sampled": source.n_rows if source else 0,
        "more_rows_would_help": bool(source and source.more_rows_would_help and sample.share < 0.9),
        "warnings": (*warnings, *sample.warnings),
    }


def _of_baselines(estimator: str, pooled: SourceSample | None) -> Fields:
    rows = "every source row"
    if pooled and pooled.share < 1:
        rows = f"a sample of {len(pooled):,} source rows"
    return {"estimator": estimator, "pooling": f"{rows} and a site column" if pooled else ""}


def _of_predictor(predictor: Predictor, importances: tuple[tuple[str, float], ...]) -> Fields:
    return {"predictor": predictor, "importances": importances}


def _predictor(
    model: TargetModel,
    encoder: Encoder,
    classes: tuple[WrittenLabel, ...],
    own_site: Label | None,
    target: Rows,
    sample: SourceSample | None,
) -> Predictor:
    seen = [target.X, *([sample.rows.X] if sample else [])]
    concealed = encoder.concealed(seen) if sample else encoder  # an earlier model's is concealed
    return Predictor(model, concealed, classes, Ranges.of(seen, encoder.schema), own_site)


def importances(
    model: TargetModel, rows: Rows, schema: Schema, seed: int
) -> tuple[tuple[str, float], ...]:
    owners = None
    if schema.derived:
        names = [schema.column_of(feature) for feature in range(schema.n_features)]
        _, first, places = np.unique(names, return_index=True, return_inverse=True)
        owners = first[places]
    shares = column_importances(model, rows.X, seed, owners)
    named = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_COLUMNS_NAMED)]
    return tuple((schema.column_of(int(j)), float(shares[j])) for j in named)
