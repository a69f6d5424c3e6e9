"""The one container for rows in memory: a chunk that was read, a sample, or a whole target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Matrix, stack_rows, take_rows
from lsss_dask.labels import stack_columns


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in memory. Index it as you would an array: every part of a row stays with it."""

    X: Matrix  # numbers, with categories as codes, for our own models
    y: Any = None  # an array or a `Coded`, as they were stored, until a task encodes them
    #: Other columns by their role: "group", "subject", "time", "weight", or a job's own.
    extra: Mapping[str, Any] = field(default_factory=dict)
    frame: Any = None  # the user's own columns in pandas, if a model of theirs will see the rows
    start: int = 0  # the first row's number in its data set, where the rows are consecutive

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, index: Any) -> "Rows":
        return Rows(
            take_rows(self.X, index),
            None if self.y is None else self.y[index],
            {role: getattr(values, "iloc", values)[index] for role, values in self.extra.items()},
            None if self.frame is None else self.frame.iloc[index],
            self.start + index.indices(len(self))[0] if isinstance(index, slice) else 0,
        )

    @property
    def stop(self) -> int:
        return self.start + len(self)

    @property
    def groups(self) -> Any:
        return self.extra.get("group")

    @property
    def weights(self) -> Any:
        return self.extra.get("weight")

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else np.asarray(self.weights, float)

    def assign(self, **extra: Any) -> "Rows":
        """Return the rows with these extra columns. None takes one away."""
        merged = {**self.extra, **extra}
        return replace(self, extra={role: v for role, v in merged.items() if v is not None})

    @staticmethod
    def stack(parts: Sequence["Rows"]) -> "Rows":
        """The parts one above another, with the columns that they all have."""
        first = parts[0]
        if len(parts) == 1:
            return first
        roles = [role for role in first.extra if all(role in part.extra for part in parts)]
        return Rows(
            stack_rows([part.X for part in parts]),
            _stacked([part.y for part in parts]),
            {role: _stacked([part.extra[role] for part in parts]) for role in roles},
            _stacked([part.frame for part in parts]),
            first.start,
        )


def _stacked(columns: Sequence[Any]) -> Any:
    if any(column is None for column in columns):
        return None
    return _stack_frames(columns) if hasattr(columns[0], "columns") else stack_columns(columns)


def _stack_frames(frames: Sequence[Any]) -> Any:
    """Concatenate frames. pandas alone would turn unequal categories into plain objects."""
    import pandas as pd

    frames = [frame.copy(deep=False) for frame in frames]
    for name in frames[0].columns:
        kinds = [frame[name].dtype for frame in frames]
        if any(kind.name == "category" for kind in kinds) and any(
            kind != kinds[0] for kind in kinds
        ):
            columns = [frame[name].astype("category") for frame in frames]
            first, *others = (column.cat.categories for column in columns)
            categories = first.append([other for other in others if len(other)]).unique()
            for frame, column in zip(frames, columns, strict=True):
                frame[name] = column.cat.set_categories(categories, columns[0].cat.ordered)
    return pd.concat(frames, ignore_index=True)
