"""Opening a finished output."""

import importlib
from typing import Any

from lsss_dask.store import files
from lsss_dask.store.marker import require_marker
from lsss_dask.store.migration import is_model_with_selection
from lsss_dask.store.output import finished_kind

#: The package of each kind of job that has an output. Only the one that is needed is imported.
JOBS = {
    "select": "selection",
    "fit": "fitting",
    "predict": "prediction",
    "evaluate": "evaluation",
    "clip": "clipping",
}


def open_result(path: files.PathLike) -> Any:
    """The result that a job wrote at `path`. Per-row arrays are read on use."""
    location = files.locate(path)
    kind = finished_kind(location)
    has_selection = is_model_with_selection(kind, require_marker(location).format)
    module = "selection.beside_model" if has_selection else f"{JOBS[kind]}.result"
    return importlib.import_module(f"lsss_dask.{module}").open_stored(location)
