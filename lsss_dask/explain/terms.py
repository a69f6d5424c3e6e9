"""The user's names for things, and numbers as a sentence gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Label
from lsss_dask.data.schema import SCORE, TOPIC, Schema

#: Explanations are passed on, so a cell's value is quoted only if this many rows share it.
FEWEST_QUOTED = 20
LABEL = -1  # the label's place among the columns
_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class Terms:
    """What a job's columns and labels are called."""

    schema: Schema
    classes: Sequence[Label] | None = None  # what the codes in y stand for; None for numbers
    label: str | None = None  # the label's column

    def name(self, column: int) -> str:
        """The user's column that a feature is, or is made from."""
        return self.label or "label" if column == LABEL else self.schema.column_of(column)

    def part(self, column: int) -> str:
        """What a feature is of its column, such as "hour"; or "" if it is the column itself."""
        return self.schema.derived.get(column, ("", ""))[1]

    def is_readable(self, column: int) -> bool:
        """Whether a feature's values mean something to a person, as those of a topic do not."""
        return not self.part(column).startswith((TOPIC, SCORE, "sine", "cosine"))

    def quoted(self, column: int) -> str:
        if column == LABEL and not self.label:
            return "the label"
        part, name = self.part(column), repr(self.name(column))
        is_whole = part in ("", "date") or not self.is_readable(column)
        return name if is_whole else f"the {part} {'to' if 'from' in part else 'of'} {name}"

    def value(self, column: int, value: float) -> str:
        """Format a value that has been rounded already, as a number or a date."""
        is_date = self.part(column) == "date"
        return str(np.datetime64(int(value // 1), "D")) if is_date else number(value)

    def categories(self, column: int) -> Sequence[Label] | None:
        return self.classes if column == LABEL else self.schema.categories.get(column) or None

    def category(self, column: int, code: int, n_rows: float) -> str | None:
        """The category in quotes, if enough rows share it."""
        known = self.categories(column) or ()
        if n_rows < FEWEST_QUOTED or code >= len(known):
            return None
        value = known[code]
        if isinstance(value, str) and len(value) > _LONGEST_QUOTE:
            value = f"{value[:_LONGEST_QUOTE]}…"
        return repr(value)


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def rounded_within(value: float, room: float) -> float:
    """The roundest number that is at most `room` from the value."""
    close = (rounded(value, digits) for digits in range(1, 13))
    return next((each for each in close if abs(each - value) <= room), float(value))


def number(value: float) -> str:
    """Format a number that has been rounded already."""
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.6g}"
    return (
        f"{value + 0.0:,.12g}"
        if abs(value) >= 1e4
        else np.format_float_positional(value + 0.0, 10, fractional=False, trim="-")
    )


def percent(share: float) -> str:
    """Format a share as a percentage, never rounding it to all or nothing."""
    if 1e-9 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def capitalised(sentence: str) -> str:
    return f"T{sentence[1:]}" if sentence.startswith("the ") else sentence
