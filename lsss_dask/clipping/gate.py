"""Choose, for new data, between the model trained on all rows and the one trained on clipped."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lsss_dask.arrays import Label
from lsss_dask.clipping import strata
from lsss_dask.clipping.inputs import with_groups
from lsss_dask.clipping.result import Clipping, open_stored
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import take_arrays
from lsss_dask.data.sampling import Sample
from lsss_dask.data.schema import Schema
from lsss_dask.divergence.gating import GATE_ROWS, Choice, Gate
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.engine.sampling import add_sample
from lsss_dask.errors import InputError
from lsss_dask.readers import inputs
from lsss_dask.settings import require_task
from lsss_dask.store.files import locate
from lsss_dask.store.output import finished_kind


def gate(
    clipped: Any,
    data: Any,
    client: Any = None,
    *,
    groups: Any = None,
    task: str | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> Any:
    """Say whether `data` is closer to all of the training rows or to those that clipping kept.

    `clipped` is a result of `clip`, or its path. `data` is a data set or bare features, of any
    size; its labels are not used. The answer is a `Choice`. With `groups` or `group=COLUMN` each
    group is a data set of its own, and the answer is a dict of them. The gate is the same for
    classes and numbers, so `task` is only checked against the result's.
    """
    stored = inputs.is_path(clipped) and finished_kind(locate(clipped)) == "clip"
    result = open_stored(locate(clipped)) if stored else clipped
    if not isinstance(result, Clipping):
        raise InputError("gating needs a result of clip; this is not one")
    require_task(task)
    if task and result.by_class and task != result.task:
        raise InputError(f"the clipping was for {result.task}; leave out --task, or clip again")
    arrays = take_arrays(reading)
    options = ReadOptions.of(reading, ("groups", "task", "client", "progress"))
    named = [(inputs.name_of(data, "the new data"), data)]
    datasets = inputs.open_inputs(
        named,
        options,
        like=result.encoder or result.schema,
        client=client,
        optional=_dates_only(result.schema),
    )
    new = datasets[0] if groups is None else with_groups(datasets, groups)

    graph = Graph()
    sampler = strata.reference_sampler(GATE_ROWS, new.row_bytes, 1, result.settings.seed)
    drawn = add_sample(graph, sampler, strata.Stratifier(labelled=False), [new], None)
    notes = tuple(_notes(result, [*options.roles, *arrays]))
    last = graph.add("comparing", _choices, graph.constant(result.gate), drawn, notes)
    seen = (new.location,) if new.location else ()
    choices = run(Plan(graph, last, dict, inputs=seen), client, progress)
    return choices if new.schema.grouped else choices[0]


def _dates_only(schema: Schema) -> tuple[str, ...]:
    """The columns that give only their date, which the gate does not compare."""
    dated = {j for j, (_, part) in schema.derived.items() if part == "date"}
    compared = {schema.column_of(j) for j in schema.derived if j not in dated}
    return tuple({schema.column_of(j) for j in dated} - compared)


def _notes(result: Clipping, roles: Sequence[str]) -> Iterator[str]:
    if not result.n_removed:
        yield "Clipping removed no row, so the two models are the same."
    if roles:
        yield f"The gate compares features alone, whatever the rows' {' and '.join(roles)}."


def _choices(gate: Gate, drawn: Sample, notes: tuple[str, ...]) -> dict[Label, Choice]:
    return {
        group: replace(gate.choose(drawn.rows.X[drawn.cells == number]), notes=notes)
        for number, group in enumerate(drawn.sources)
    }
