"""Opening a finished output."""

import importlib
from typing import Any

from lsss_dask.store import files
from lsss_dask.store.output import finished_kind

_OPENERS = {"select": "lsss_dask.selection.result", "clip": "lsss_dask.clipping.result"}


def open_result(path: files.PathLike) -> Any:
    """The result that `select` or `clip` wrote at `path`. Per-row arrays are read on use."""
    location = files.locate(path)
    return importlib.import_module(_OPENERS[finished_kind(location)]).open_stored(location)
