"""How to read the inputs of a job."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    label: str | None = None  # the label column, or the array of a Zarr group (default: y)
    group: str | None = None  # the column or array that says which source a row is from
    allow_empty_chunks: bool = False  # a row range with no stored X holds the fill value
