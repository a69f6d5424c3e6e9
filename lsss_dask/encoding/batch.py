"""Some rows of a table, as they reach the encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lsss_dask.arrays import Ints
from lsss_dask.labels import Coded

if TYPE_CHECKING:
    from lsss_dask.encoding.cells import Cells


@dataclass(frozen=True, eq=False)
class Identity:
    """Which training rows these are, for columns that learn from labels and must cross-fit."""

    input: int  # the place of their table among the job's inputs
    rows: Ints  # in that table
    groups: Coded | None
    subjects: Any  # hashes, or None

    @property
    def keys(self) -> Ints:
        """A number for each row that no other row of the job has."""
        return self.rows + (self.input << 40)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of a table, as Arrow arrays under the encoder's names for them."""

    columns: Mapping[str, Any]  # without those that the table lacks
    cells: "Cells"
    owner: str  # what messages call the table
    rows: Ints  # their numbers in it, from 0
    identity: Identity | None = None  # None for new data

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, name: str, row: int) -> str:
        return f"column {name!r} of {self.owner}, in data row {self.rows[row] + 1:,},"
