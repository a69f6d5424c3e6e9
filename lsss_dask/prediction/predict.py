"""Predictions for new data, from the user's arguments to a plan."""

from typing import Any

from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.writing.destination import Destination
from lsss_dask.fitting.result import Model, open_stored
from lsss_dask.prediction.blocks import Predicting
from lsss_dask.prediction.graph import build
from lsss_dask.prediction.result import Predictions
from lsss_dask.readers import inputs
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure
from lsss_dask.store.output import Output, finished_kind


def predict(
    model: Model | files.PathLike,
    data: Any,
    to: files.PathLike,
    client: Any = None,
    *,
    interval: float | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    **reading: Any,
) -> Predictions:
    """Write a row of predictions for each row of `data`, in its order, with its identifiers.

    Parameters
    ----------
    model
        A result of `fit`, or its path.
    data
        Any input that `select` takes, with or without labels. Columns are matched by name.
    to
        A name that ends in .parquet, .csv, .tsv or .zarr.
    interval
        For regression, add the bounds `lower` and `upper` at this level, such as 0.9.
    client, overwrite, progress, **reading
        As for `select`.
    """
    fitted, destination = _checked(model, data, to, overwrite)
    try:
        plan = _plan(fitted, data, destination, None, client, interval, reading)
        return run(plan, client, progress)
    finally:
        destination.clean_up()


def plan_predict(
    model: Model | files.PathLike,
    data: Any,
    *,
    to: files.PathLike,
    out: files.PathLike,
    client: Any = None,
    interval: float | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Plan[Predictions]:
    """For a submitted job, whose state is kept in `out`."""
    fitted, destination = _checked(model, data, to, overwrite)
    output = Output.at(out, _places(fitted, data), overwrite=True)
    with recording_failure(output.journal):
        return _plan(fitted, data, destination, output, client, interval, reading)


def _checked(
    model: Any, data: Any, to: files.PathLike, overwrite: bool
) -> tuple[Model, Destination]:
    if inputs.is_path(model) and finished_kind(files.locate(model)) == "fit":
        model = open_stored(files.locate(model))
    if not isinstance(model, Model):
        raise InputError(f"predicting needs a result of fit; {model!r:.80} is not one")
    return model, Destination.at(to, _places(model, data), overwrite)


def _places(model: Model, data: Any) -> list[str]:
    return [*inputs.locations([("", data)]), *filter(None, [model.out])]


def _plan(
    model: Model,
    data: Any,
    destination: Destination,
    output: Output | None,
    client: Any,
    interval: float | None,
    reading: dict[str, Any],
) -> Plan[Predictions]:
    predictor = model.predictor
    half_width = None if interval is None else predictor.half_width(interval)
    scratch = output.scratch if output else lambda: destination.folder
    new = predictor.open(data, reading, scratch, identifiers=True, client=client)
    return build(Predicting(predictor, half_width), new, destination, output)
