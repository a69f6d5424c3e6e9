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
from lsss_dask.store.output import finished_kind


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
        A name that ends in .parquet, .csv, .tsv or .zarr, or in / for a folder of Parquet parts.
        A job that was interrupted resumes when it is run again.
    interval
        For regression, add the bounds `lower` and `upper` at this level, such as 0.9.
    client, overwrite, progress, **reading
        As for `select`.
    """
    fitted, destination = _checked(model, data, to, overwrite, None)
    try:
        plan = _plan(fitted, data, destination, False, client, interval, reading)
        result = run(plan, client, progress)
    except InputError:  # after any other failure, the parts are kept for a rerun
        destination.clean_up()
        raise
    destination.clean_up()
    return result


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
    fitted, destination = _checked(model, data, to, overwrite, out)
    return _plan(fitted, data, destination, True, client, interval, reading)


def _checked(
    model: Any, data: Any, to: files.PathLike, overwrite: bool, out: files.PathLike | None
) -> tuple[Model, Destination]:
    if inputs.is_path(model) and finished_kind(files.locate(model)) == "fit":
        model = open_stored(files.locate(model))
    if not isinstance(model, Model):
        raise InputError(f"predicting needs a result of fit; {model!r:.80} is not one")
    return model, Destination.at(to, _places(model, data), overwrite, out)


def _places(model: Model, data: Any) -> list[str]:
    return [*inputs.locations([("", data)]), *filter(None, [model.out])]


def _plan(
    model: Model,
    data: Any,
    destination: Destination,
    keep_state: bool,
    client: Any,
    interval: float | None,
    reading: dict[str, Any],
) -> Plan[Predictions]:
    predictor = model.predictor
    if interval is not None:
        predictor.model.require_level(interval)
    with recording_failure(destination.state.journal):
        scratch = destination.state.scratch
        new = predictor.open(data, reading, scratch, identifiers=True, client=client)
    return build(Predicting(predictor, interval), new, destination, keep_state)
