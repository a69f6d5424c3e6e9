"""Cut a result again under another rule, from its scores alone."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.conformal.rules import RULES
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import with_columns
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError, require_choice
from lsss_dask.export.inputs import TARGET_ROWS
from lsss_dask.models.scorers import Scorer
from lsss_dask.readers import inputs
from lsss_dask.selection import beside_model
from lsss_dask.selection.decision import record_of
from lsss_dask.selection.graph import SelectGraph
from lsss_dask.selection.result import Selection, Selections, assemble, open_stored
from lsss_dask.selection.scoring import Scoring
from lsss_dask.selection.summary import SelectRecord, SourceTest
from lsss_dask.store.files import PathLike, locate
from lsss_dask.store.marker import require_marker
from lsss_dask.store.migration import is_model_with_selection
from lsss_dask.store.output import Output, finished_kind
from lsss_dask.tasks.classification import Classification

_OTHER_ROWS = -2  # of the sources that are not being cut again


class _AlreadyScored(Scorer):
    """A scorer for a "source" whose one feature is its score."""

    def __init__(self, test: SourceTest) -> None:
        self.target_scores, self.target_codes = test.target_scores, test.target_codes

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        scores = rows.X.ravel()
        return scores, scores


def recut(
    result: Selection | Selections | PathLike,
    rule: str,
    *,
    epsilon: float | None = None,
    max_rows: int | None = None,
    balance: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool | None = None,
) -> Any:
    """Cut a selection, or the path of one, by another rule. The arguments are those of `select`.

    A stored result's inputs are not read, and need not exist any more.
    """
    if rule == "auto":
        raise InputError("auto validates on the features, which a result lacks; run select for it")
    require_choice("rule", rule, RULES)
    old = _selections(result)
    first = old.sources[0] if isinstance(old, Selections) else old
    earlier = old.sources if isinstance(old, Selections) else (old,)
    epsilon = first.epsilon if epsilon is None else epsilon
    settings = replace(
        first.settings, rule=rule, epsilon=epsilon, max_rows=max_rows, balance=balance
    )
    origins = [first.target_origin, *(each.source_origin for each in earlier)]
    places = [old.out, *(origin.location for origin in origins if origin)]
    output = None if out is None else Output.at(out, filter(None, places), overwrite)

    graph, layout = Graph(), first.layout
    task = Classification(classes=tuple(range(len(first.classes))))  # its labels are the strata
    counting = replace(settings, method="convolution")  # the test is not rerun: skip the ranks
    scoring = graph.add("counting", Scoring.of, _AlreadyScored(first), task, counting, "")
    datasets, skipped = _scores_as_inputs(earlier, layout), (TARGET_ROWS, _OTHER_ROWS)
    job = SelectGraph(graph, scoring, settings, datasets, output, layout.weighted, skipped)
    decided = job.decide(tuple(_test_at(each, epsilon) for each in earlier))
    layout = replace(layout, sources=(), several=isinstance(old, Selections))
    record = graph.add("summing up", record_of, layout, decided)
    record = graph.add(
        "summing up", _with_differences, record, tuple(e.differences for e in earlier)
    )
    return run(
        job.finish(record, partial(assemble, datasets=_inputs_of(earlier))), client, progress
    )


def _with_differences(record: SelectRecord, found: Sequence[Any]) -> SelectRecord:
    sources = (replace(s, differences=own) for s, own in zip(record.sources, found, strict=True))
    return replace(record, sources=tuple(sources))


def _scores_as_inputs(earlier: Sequence[Selection], layout: SelectRecord) -> list[Dataset]:
    datasets = []
    for each in earlier[:1] if layout.grouped else earlier:
        arrays, extra = each.input_arrays, {}
        if layout.grouped:
            source = arrays("source")
            extra["group"] = source if len(earlier) > 1 else _only(source, each.number)
        if layout.weighted:
            extra["weight"] = arrays("own_weights")
        named = [(each.name, (arrays("scores")[:, None], arrays("codes")))]
        datasets.append(with_columns(inputs.open_inputs(named, ReadOptions())[0], **extra))
    return datasets


def _only(source: Any, number: int) -> Any:
    return np.where(source == number, 0, np.where(source == TARGET_ROWS, source, _OTHER_ROWS))


def _inputs_of(earlier: Sequence[Selection]) -> list[Dataset] | None:
    pairs = [each.datasets for each in earlier if each.datasets]
    return [pairs[0][0], *(source for _, source in pairs)] if pairs else None


def _selections(result: Any) -> Selection | Selections:
    if inputs.is_path(result) and (kind := finished_kind(location := locate(result))) == "select":
        result = open_stored(location)
    elif inputs.is_path(result) and is_model_with_selection(kind, require_marker(location).format):
        result = beside_model.open_stored(location)
    opened = getattr(result, "selection", result)
    if not isinstance(opened, Selection | Selections):
        raise InputError("only a result of select can be cut again; run select first")
    return opened


def _test_at(selection: Selection, epsilon: float) -> SourceTest:
    test = {each.name: getattr(selection, each.name) for each in fields(SourceTest)}
    return replace(SourceTest(**test), relevant=selection.p_value >= epsilon)
