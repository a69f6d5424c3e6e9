"""What export is told about each input of a job."""

from dataclasses import dataclass
from typing import Any

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.origin import Origin


@dataclass(frozen=True)
class ExportedInput:
    """One input of a job, and what the job said of each of its rows."""

    name: str
    origin: Origin | None
    data: Dataset | None  # while the result is the one that the job returned
    mask: Any = None  # NumPy or Dask, like the next two; None for a target, which is kept whole
    scores: Any = None
    weights: Any = None
    grouped: bool = False  # each row's source is its group, not this input
