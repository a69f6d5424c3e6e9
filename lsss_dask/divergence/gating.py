"""The paper's gate: is new data closer to all of the training data, or to what clipping kept?"""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from lsss_dask.arrays import Bools, Floats, Matrix
from lsss_dask.divergence import renyi
from lsss_dask.divergence.space import Space

GATE_ROWS = 2048  # of the new data and of each reference, at most
FEWEST_GATE_ROWS = 10


@dataclass(frozen=True)
class Choice:
    """Which model to predict with: "all" is the paper's M0, and "clipped" its M1."""

    model: str
    divergence_all: float  # D(new data || all training rows); NaN if there were too few rows
    divergence_clipped: float
    n_rows: int  # of the new data that were compared
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        rows = "all rows" if self.model == "all" else "the rows that clipping kept"
        why = (
            f"The new data's {self.n_rows} rows are too few to compare."
            if math.isnan(self.divergence_all)
            else f"The new data's divergence is {self.divergence_all:z.3f} from all rows and "
            f"{self.divergence_clipped:z.3f} from the kept rows; lower means more alike."
        )
        return " ".join([f"Use the model trained on {rows}.", why, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Return the choice as strict JSON values."""
        values = {key: None if value != value else value for key, value in asdict(self).items()}
        return {**values, "verdict": self.verdict}


@dataclass(frozen=True)
class Gate:
    """Two samples of equal size, which share every row that they can so that noise cancels."""

    space: Space
    all_points: Floats
    clipped_points: Floats
    dimension: float

    @classmethod
    def of(cls, space: Space, points: Floats, kept: Bools) -> Self:
        """Build the gate from `points`, a uniform sample of the training data in random order."""
        clipped = points[kept][:GATE_ROWS]
        return cls(space, points[: len(clipped)], clipped, renyi.intrinsic_dimension(points))

    def choose(self, X: Matrix) -> Choice:
        """Choose the model for `X`, a uniform sample of the new data. Labels play no part."""
        if min(X.shape[0], len(self.all_points)) < FEWEST_GATE_ROWS:
            return Choice("clipped", math.nan, math.nan, X.shape[0])
        points = self.space(X)
        from_all, from_clipped = (
            float(renyi.from_mean_summand(renyi.summands(points, training, self.dimension).mean()))
            for training in (self.all_points, self.clipped_points)
        )
        model = "all" if from_all < from_clipped else "clipped"
        return Choice(model, from_all, from_clipped, len(points))
