"""What export is told about each input of a job."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema

TARGET_ROWS = -1  # in `sources`


@dataclass(frozen=True, eq=False)
class ExportedInput:
    """One input of a job, and what the job said of each of its rows."""

    name: str
    origin: Origin | None
    data: Dataset | None  # while the result is the one that the job returned
    mask: Any = None  # `row_arrays.unread`, like the others; None for a target, kept whole
    scores: Any = None
    weights: Any = None
    grouped: bool = False  # each row's source is its group, not this input
    _: KW_ONLY
    sources: Any = None  # with groups, each row's place in `names`, or `TARGET_ROWS`
    names: tuple[str, ...] = ()
    only: int | None = None  # the one of `sources` whose rows are meant
    schema: Schema | None = None  # the job's columns, if they were stored
    unwanted: tuple[int, ...] = ()  # a target's rows that the job left out, by number in its file
    continuous: bool = False  # the labels are amounts
    label: str | None = None  # the label column's name, if any input of the job has one
