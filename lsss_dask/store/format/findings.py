"""What is stored of explanations."""

from typing import Literal

from lsss_dask.store.format import Stored


class Bars(Stored):
    measure: str
    ticks: tuple[str, ...]
    reference: tuple[float | None, ...]
    source: tuple[float | None, ...]
    shares: bool  # or else averages


class Difference(Stored):
    column: str
    kind: Literal[
        "units", "offset", "placeholder", "missing", "categories", "shift", "relation", "label"
    ]
    size: float
    importance: float
    sentence: str
    bars: Bars | None
    factor: float | None  # source = factor * reference + offset
    offset: float | None


class Rule(Stored):
    condition: str
    columns: tuple[str, ...]
    n_rows: int
    n_dropped: int
    sentence: str


class Leak(Stored):
    column: str
    strength: float
    sentence: str
