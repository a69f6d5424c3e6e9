"""Opening a finished output."""

import importlib
from typing import Any

from lsss_dask.store import files
from lsss_dask.store.output import finished_kind

#: The package of each kind of job that has an output. Only the one that is needed is imported.
JOBS = {"select": "selection", "fit": "fitting", "predict": "prediction", "clip": "clipping"}


def open_result(path: files.PathLike) -> Any:
    """The result that a job wrote at `path`. Per-row arrays are read on use."""
    location = files.locate(path)
    results = importlib.import_module(f"lsss_dask.{JOBS[finished_kind(location)]}.result")
    return results.open_stored(location)
