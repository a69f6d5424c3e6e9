"""What a job wants of its inputs, and an input that is open but not yet read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.schema import Schema
from lsss_dask.readers.scratch import Scratch


@dataclass(frozen=True)
class Reading:
    scratch: Scratch = field(default_factory=lambda: Scratch(None))
    client: Any = None
    local: bool = False  # leave any cluster out of it
    frames: bool = False
    identifiers: bool = False
    centre: bool = False
    complete: bool = False  # no input may lack a column
    frame_types: Mapping[str, str] = field(default_factory=dict)  # of the first input


class Begun(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def schema(self) -> Schema:
        """As far as the first rows tell."""

    def read(self, how: Reading) -> Dataset: ...
