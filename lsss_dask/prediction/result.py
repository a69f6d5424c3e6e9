"""What `predict` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from lsss_dask.names import listing
from lsss_dask.store.summaries import read_summary


@dataclass(frozen=True)
class Predictions:
    to: str
    n_rows: int
    columns: tuple[str, ...]
    notes: tuple[str, ...]  # where the new data lies far from what the model learnt from

    @property
    def verdict(self) -> str:
        wrote = (
            f"Wrote {self.n_rows:,} rows to {self.to}, with the columns {listing(self.columns)}."
        )
        return "\n".join([wrote, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "verdict": self.verdict}


def open_stored(location: str) -> Predictions:
    return read_summary(location, Predictions)
