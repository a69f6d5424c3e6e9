"""What a job wants of its inputs."""

from dataclasses import dataclass, field
from typing import Any

from lsss_dask.data.schema import Schema
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.readers.scratch import Scratch


@dataclass(frozen=True)
class Reading:
    scratch: Scratch = field(default_factory=lambda: Scratch(None))
    client: Any = None
    local: bool = False  # leave any cluster out of it
    frames: bool = False  # give `Rows.frame`, if the first input is a table
    frames_like: Schema | None = None  # with the columns and types of an earlier frame
    identifiers: bool = False  # give `Rows.extra["identifiers"]`
    centre: bool = False  # subtract offsets from columns that float32 would blur
    complete: bool = False  # no input may lack a column
    optional: tuple[str, ...] = ()  # columns that it may lack even so
    every_row: bool = False  # keep those with no label or group; a table need not have groups
    every_word: bool = False  # look for categories in all rows, however many there are
    missing: tuple[str, ...] = ()
    supervision: Supervision | None = None  # make features of dates, text and codes
