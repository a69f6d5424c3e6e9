"""Choose, for new data, between the model trained on all rows and the one trained on clipped."""

from typing import Any

from lsss_dask.arrays import Label
from lsss_dask.clipping import sample
from lsss_dask.clipping.inputs import with_groups
from lsss_dask.clipping.result import Clipping, open_stored
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.sampling import Sample
from lsss_dask.divergence.gating import GATE_ROWS, Choice, Gate
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.engine.sampling import add_sample
from lsss_dask.errors import InputError
from lsss_dask.readers import inputs
from lsss_dask.store.files import locate
from lsss_dask.store.output import finished_kind


def gate(
    clipped: Any,
    data: Any,
    client: Any = None,
    *,
    groups: Any = None,
    progress: bool | None = None,
    **reading: Any,
) -> Any:
    """Say whether `data` is closer to all of the training rows or to those that clipping kept.

    `clipped` is a result of `clip`, or its path. `data` is a data set or bare features, of any
    size; its labels are not used. The answer is a `Choice`. With `groups` or `group=COLUMN` each
    group is a data set of its own, and the answer is a dict of them.
    """
    stored = inputs.is_path(clipped) and finished_kind(locate(clipped)) == "clip"
    result = open_stored(locate(clipped)) if stored else clipped
    if not isinstance(result, Clipping):
        raise InputError("gating needs a result of clip; this is not one")
    named = [(inputs.name_of(data, "the new data"), data)]
    datasets = inputs.open_inputs(named, ReadOptions(**reading), like=result.schema)
    new = datasets[0] if groups is None else with_groups(datasets, groups)

    graph, sampler = Graph(), sample.sampler(GATE_ROWS, new.row_bytes, 1, result.settings.seed)
    drawn = add_sample(graph, sampler, sample.all_alike, [new], None)
    last = graph.add("comparing", _choices, graph.constant(result.gate), drawn)
    seen = (new.location,) if new.location else ()
    choices = run(Plan(graph, last, dict, inputs=seen), client, progress)
    return choices if new.schema.grouped else choices[0]


def _choices(references: Gate, drawn: Sample) -> dict[Label, Choice]:
    return {
        group: references.choose(drawn.rows.X[drawn.cells == number])
        for number, group in enumerate(drawn.sources)
    }
