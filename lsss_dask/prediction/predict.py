"""Predictions for new data, from the user's arguments to a plan."""

from typing import Any

from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.export.writing.destination import Destination
from lsss_dask.fitting.new_data import open_new
from lsss_dask.fitting.result import Model
from lsss_dask.prediction.blocks import Predicting
from lsss_dask.prediction.graph import build
from lsss_dask.prediction.one_pass import model_and_places
from lsss_dask.prediction.result import Predictions
from lsss_dask.store import files
from lsss_dask.store.journal import recording_failure


def predict(
    model: Model | files.PathLike,
    data: Any,
    to: files.PathLike,
    client: Any = None,
    *,
    interval: float | None = None,
    threshold: float | None = None,
    reasons: int | None = None,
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
    threshold
        For two classes, predict the second wherever its probability is at least this.
    reasons
        Add this many of each row's largest `Model.contributions`, with their columns' names.
    client, overwrite, progress, **reading
        As for `select`.
    """
    fitted, places = model_and_places(model, data)
    predicting = Predicting(fitted.predictor, interval, threshold, reasons)
    destination = Destination.at(to, places, overwrite)
    try:
        result = run(_plan(predicting, data, destination, False, client, reading), client, progress)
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
    threshold: float | None = None,
    reasons: int | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Plan[Predictions]:
    """Return the plan of a submitted job, whose state is kept in `out`."""
    fitted, places = model_and_places(model, data)
    predicting = Predicting(fitted.predictor, interval, threshold, reasons)
    destination = Destination.at(to, places, overwrite, out)
    return _plan(predicting, data, destination, True, client, reading)


def _plan(
    predicting: Predicting,
    data: Any,
    destination: Destination,
    keep_state: bool,
    client: Any,
    reading: dict[str, Any],
) -> Plan[Predictions]:
    predictor, state = predicting.predictor, destination.state
    group = predictor.group_column and (reading.get("group") or predictor.group_column)
    reading = {**reading, "label": None, "time": None, "weight": None, "group": group}
    with recording_failure(state.journal):
        new = open_new(
            predictor.encoder, data, reading, state.scratch, identifiers=True, client=client
        )
    return build(predicting, new, destination, keep_state)
