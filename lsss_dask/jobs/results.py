"""Opening a finished output."""

import importlib
from typing import Any

from lsss_dask.jobs.columns import StoredColumns
from lsss_dask.storage import files
from lsss_dask.storage.marker import require_marker
from lsss_dask.storage.output import finished_kind, row_folder

_OPENERS = {"select": "lsss_dask.jobs.selection.result", "clip": "lsss_dask.jobs.clipping.result"}


def open_result(path: files.PathLike) -> Any:
    """The result that `select` or `clip` wrote at `path`. Per-row arrays are read on use."""
    location = files.locate(path)
    return importlib.import_module(_OPENERS[finished_kind(location)]).open_stored(location)


def stored_columns(location: str, n_inputs: int) -> list[StoredColumns]:
    job = require_marker(location).job
    return [StoredColumns(location, row_folder(i, n_inputs), job) for i in range(n_inputs)]
