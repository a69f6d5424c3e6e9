"""A model checked against later labels, from the user's arguments to a plan."""

from contextlib import suppress
from typing import Any

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import take_arrays, with_arrays
from lsss_dask.data.schema import UNWANTED
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan, after, checkpointed
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError, require_choice
from lsss_dask.evaluation.blocks import BlockEvaluator, Findings, merged
from lsss_dask.evaluation.result import Evaluation
from lsss_dask.evaluation.summary import EvaluationSummary
from lsss_dask.evaluation.summing_up import Claims, summary_of
from lsss_dask.fitting.new_data import open_new
from lsss_dask.fitting.result import Model
from lsss_dask.names import key
from lsss_dask.prediction.one_pass import add_pass, model_and_places
from lsss_dask.readers.inputs import is_path
from lsss_dask.settings import METRICS_OF
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure
from lsss_dask.store.output import Output
from lsss_dask.store.summaries import pack

_ROLES = ("label", "group", "subject", "time", "weight")
_USUAL_LEVEL = 0.9


def evaluate(
    model: Model | files.PathLike,
    data: Any,
    client: Any = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a model on labelled rows that it has not seen, and say whether its score holds.

    Parameters
    ----------
    model
        A result of `fit`, or its path.
    data
        Any input that `select` takes, of any size. Columns are matched by name.
    client, progress
        As for `select`.
    **options
        `metric`, by default the model's own. `interval`, the level at which to check intervals:
        0.9 by default. `out` and `overwrite`, to store the result. And those for reading data:
        `label`, `group`, `subject`, `time` and `weight` are by default the columns that `fit` had.
    """
    return run(plan_evaluate(model, data, client=client, **options), client, progress)


def plan_evaluate(
    model: Model | files.PathLike,
    data: Any,
    *,
    metric: str | None = None,
    interval: float | None = None,
    out: files.PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    **reading: Any,
) -> Plan[Evaluation]:
    """Check the inputs and build the graph."""
    fitted, places = model_and_places(model, data)
    metric = metric or fitted.metric
    require_choice(f"for {fitted.task}, metric", metric, METRICS_OF[fitted.task])
    evaluating = BlockEvaluator(fitted.predictor, metric, _level(fitted, interval))
    output = None if out is None else Output.at(out, places, overwrite)
    with recording_failure(output.journal if output else None):
        labelled, roles = _open(fitted, data, reading, output, client)

    graph = Graph()
    shared = graph.constant(evaluating)
    stamp = output and graph.add("preparing", _stamp, shared, tuple(roles.items()))
    parts, checked = add_pass(graph, "evaluating", labelled, _findings, shared, stamp, output)
    found = graph.reduce("merging", merged, parts)
    stored = files.locate(data) if is_path(data) else None
    given = graph.constant(
        {"roles": roles, "data": stored, "model": fitted.out}
        | {"model_has_sources": fitted.source_model is not None}
        | {"fit_options": _fit_options(fitted, labelled, roles, reading)}
    )
    summary = graph.add("summing up", summary_of, shared, found, Claims.of(fitted, metric), given)
    last = graph.add("finishing", after, checked, _finish, summary, output)

    def result(summary: EvaluationSummary) -> Evaluation:
        return Evaluation(**vars(summary), out=output.location if output else None)

    return Plan(graph, last, result, output, tuple(filter(None, [labelled.location])))


def _level(model: Model, asked: float | None) -> float | None:
    """Return the level of the intervals to check, if the model has any."""
    if asked is not None:
        model.predictor.require_level(asked)
        return asked
    with suppress(InputError):
        model.predictor.require_level(_USUAL_LEVEL)
        return _USUAL_LEVEL
    return None


def _open(
    model: Model, data: Any, reading: dict[str, Any], output: Output | None, client: Any
) -> tuple[Dataset, dict[str, str]]:
    """Return the data, and the columns with a role. It may lack those that only `fit` named."""
    predictor, arrays = model.predictor, take_arrays(reading)
    usual = {"label": model.label, **predictor.encoder.roles}
    usual["group"] = predictor.group_column or usual.get("group")
    if isinstance(data, tuple | list) and len(data) == 2 and not isinstance(data[1], dict):
        usual["label"] = None  # it comes beside the features
    asked = {role: str(name) for role in _ROLES if (name := reading.get(role)) is not None}
    roles = {role: name for role, name in (usual | asked).items() if name and role not in arrays}
    scratch = output.scratch if output else None
    opened = open_new(
        predictor.encoder, data, reading | roles, scratch, labelled=True, client=client
    )
    has = {"label", *opened.schema.roles, *["group"] * opened.schema.grouped}
    if lacking := [role for role in asked if role not in has]:
        raise InputError(f"{opened.name} has no column {asked[lacking[0]]!r} for the {lacking[0]}")
    return with_arrays([opened], arrays)[0], {r: name for r, name in roles.items() if r in has}


def _fit_options(
    model: Model, data: Dataset, roles: dict[str, str], reading: dict[str, Any]
) -> dict[str, Any]:
    """Return what a fit on these rows must be told, above all which columns to leave out."""
    dropped = (name for name, why in data.schema.left_out.items() if why == UNWANTED)
    missing = (*model.predictor.encoder.missing, *ReadOptions.of(reading).missing)
    options = {
        "task": model.task,
        "metric": model.metric if model.metric != METRICS_OF[model.task][0] else None,
        "drop": tuple(name for name in dropped if key(name) not in map(key, roles.values())),
        "missing": tuple(dict.fromkeys(missing)),
    }
    return {name: value for name, value in options.items() if value}


def _stamp(*settings: object) -> str:
    return str(pack(settings).checksum)


def _findings(
    block: Block,
    read: str | None,
    evaluating: BlockEvaluator,
    stamp: str | None,
    output: Output | None,
) -> Findings:
    if not (output and read):
        return evaluating.of_block(block)
    return checkpointed(
        output, str(block.start), f"{read} {stamp}", Findings, lambda: evaluating.of_block(block)
    )


def _finish(summary: EvaluationSummary, output: Output | None) -> EvaluationSummary:
    if output:
        output.lay_out("evaluate", ())
        output.finish(summary)
    return summary
