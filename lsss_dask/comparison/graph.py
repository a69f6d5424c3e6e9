"""The graph of a comparison.

sample the sources ─► fit the source model ─► try every method on each holdout ─► sum up
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.comparison.methods import Methods
from lsss_dask.comparison.result import Comparison
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.errors import InputError
from lsss_dask.estimators import drawing
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.tasks.folds import Fold
from lsss_dask.validation.estimates import unseen_error
from lsss_dask.validation.loop import Split, Validation, add_folds


@dataclass(frozen=True)
class _Outcome:
    """One holdout's results. Each array has a value for each method."""

    values: Floats
    hard_aucs: Floats | None
    gain_errors: Floats  # from the test rows alone
    p_value: float | None
    sizes: tuple[int, int, int]  # rows trained on, tested on, and taken from the source


def plan_comparison(
    given: TransferInputs, methods: Methods, holdouts: Sequence[Fold], source_rows: int
) -> Plan[Comparison]:
    graph, seed = Graph(), methods.settings.seed
    n_source = sum(data.n_rows for data in given.sources)
    n_source -= given.target_data.n_rows if given.skipped else 0
    sampler = drawing.sampler_for(given.sources, n_source, seed, source_rows)
    sample = graph.add("merging", _source_sample, drawing.add_drawing(graph, given, sampler))
    shared = graph.constant(methods)
    learnt = graph.add("learning from the source", Methods.learnt, shared, sample)
    validation = Validation(given.task, given.target, holdouts)
    outcomes = add_folds(graph, "comparing", validation, _try_methods, shared, sample, learnt)
    notes = (*given.notes, *(note for data in given.sources for note in data.notes), *methods.notes)
    notes = tuple(dict.fromkeys([*given.warnings, *notes]))
    unseen = unseen_error(given.task, validation.tested if len(holdouts) == 1 else given.target)
    last = graph.add("finishing", _sum_up, shared, outcomes, sample, unseen, n_source, notes)
    return Plan(graph, last, lambda result: result, inputs=drawing.locations(given))


def _source_sample(sample: SourceSample) -> SourceSample:
    """Return the sample with each row standing for itself, and without its empty sources."""
    if not len(sample):
        raise InputError("the source has no rows of the target's classes")
    left, sites = np.unique(sample.source_of, return_inverse=True)
    rows = sample.rows.assign(source=sites, stands_for=np.ones(len(sample)))
    return replace(sample, rows=rows, sources=tuple(sample.sources[place] for place in left))


def _try_methods(
    split: Split, methods: Methods, sample: SourceSample, learnt: LearntSources | None
) -> _Outcome:
    task, test = methods.task, split.test
    if not (usable := split.usable(sample.rows)).all():
        if not usable.any():
            raise InputError(
                "every source row is of a subject or a time that the target is tested on, so "
                "none can be trained on"
            )
        sample = sample.only(usable)
        learnt = methods.learnt(sample)
    answers, p_value = methods.answers(split, sample.rows, learnt)
    measured, hard = task.measure(np.array([each.predictions for each in answers]), test), None
    if task.metric_name == "auc":
        decided = [each.decide() for each in answers]
        hard = task.measure(np.eye(task.n_classes)[decided], test).values
    sizes = len(split.train), len(test), len(sample)
    return _Outcome(measured.values, hard, measured.over(0).errors, p_value, sizes)


def _sum_up(
    methods: Methods,
    outcomes: Sequence[_Outcome],
    sample: SourceSample,
    unseen: float,
    n_source: int,
    notes: tuple[str, ...],
) -> Comparison:
    def by_method(values: Sequence[Floats | None]) -> dict[str, Floats]:
        if values[0] is None:
            return {}
        return dict(zip(methods.names, np.array(values).T, strict=True))

    n_train, n_test, n_used = np.mean([each.sizes for each in outcomes], axis=0).round().tolist()
    errors = np.mean([each.gain_errors for each in outcomes], axis=0)
    if len(outcomes) > 1:  # between them, they test the whole target
        errors *= np.sqrt(n_test / (n_train + n_test))
    errors[1:] = np.hypot(errors[1:], unseen)
    return Comparison(
        values=by_method([each.values for each in outcomes]),
        hard_aucs=by_method([each.hard_aucs for each in outcomes]),
        p_values=np.array([each.p_value for each in outcomes if each.p_value is not None]),
        n_train=int(n_train),
        n_test=int(n_test),
        n_source=n_source,
        n_source_used=int(n_used),
        notes=(*sample.warnings, *notes),
        metric=methods.task.metric_name,
        gain_errors=dict(zip(methods.names, errors.tolist(), strict=True)),
    )
