"""What explanations find. These records are stored and passed on, so none holds a row."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal[
    "units", "offset", "placeholder", "missing", "categories", "shift", "relation", "label"
]


@dataclass(frozen=True)
class Bars:
    """One measure on both sides, over ranges of a column or its categories."""

    measure: str  # such as "share of rows"
    ticks: tuple[str, ...]
    reference: tuple[float | None, ...]  # None where there are too few rows to say
    source: tuple[float | None, ...]
    shares: bool = True  # or else averages of a numeric label


@dataclass(frozen=True)
class Difference:
    """One way in which a source differs from its reference, which is usually the target."""

    column: str
    kind: Kind
    size: float  # from 0 to 1: roughly the share of rows that are concerned
    importance: float  # from 0 to 1; over a half for what looks like a fault in the data
    sentence: str
    bars: Bars | None = None
    factor: float | None = None  # for units and offsets: source = factor * reference + offset
    offset: float | None = None

    def __str__(self) -> str:
        return self.sentence

    @property
    def is_fault(self) -> bool:
        """Whether mending the data is likely to remove it."""
        return self.importance > 0.5


@dataclass(frozen=True)
class Rule:
    """A description of many of the rows that were dropped. Counts are for the whole source."""

    condition: str  # such as "'age' above 60 and 'ward' is 'B'"
    columns: tuple[str, ...]
    n_rows: int  # that meet the condition, and that of no earlier rule
    n_dropped: int  # of those
    sentence: str

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class Leak:
    """A column that all but gives the label away."""

    column: str
    strength: float  # 0 if it says nothing about the label, and 1 if it fixes it
    sentence: str

    def __str__(self) -> str:
        return self.sentence
