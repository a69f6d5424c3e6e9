"""Predictions split among the user's own columns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.models.attribution.model_parts import ModelParts
from lsss_dask.models.transfer import TargetModel
from lsss_dask.names import listing, numbered

# Background rows go through the trees once for each class, so more classes get fewer rows.
_TYPICAL_ROWS, _FEWEST_TYPICAL, _TYPICAL_WALKS = 128, 8, 1024


@dataclass(frozen=True, eq=False)
class Reasons:
    predictor: Predictor
    #: A cache by `id(model)`. Two threads may both fill an entry, harmlessly.
    _made: dict[int, ModelParts] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reasons, (self.predictor,)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        encoder = self.predictor.encoder
        return tuple(dict.fromkeys(encoder.owners)) or numbered(encoder.width)

    def frame(self, X: Any, of_class: object = None) -> Any:
        """Return a DataFrame of the columns' parts and the base, with the index of `X` if any."""
        import pandas as pd

        code, base = None if of_class is None else self._code(of_class), "base"
        while base in self.columns:
            base = f"lsss_{base}"
        parts = self.predictor.answers(X, lambda rows: self.parts(rows, code))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(parts, index, [*self.columns, base])

    def parts(self, rows: Rows, code: int | None = None) -> Floats:
        """Return each column's contribution and the base, as rows x (`columns`, base).

        By default they are for the second of two classes, or else for each row's predicted one.
        """
        predictor, n_classes = self.predictor, len(self.predictor.classes)
        if code is None and n_classes > 2:
            codes = predictor.decisions(rows, predictor.predictions(rows))
        else:
            codes = np.full(len(rows), int(n_classes == 2) if code is None else code)
        return predictor.by_model(rows, lambda model, own: self._of(model)(rows.X[own], codes[own]))

    def largest(self, rows: Rows, n: int) -> tuple[Ints, Floats]:
        """Return rows x n twice: the columns with the largest parts in size, and those parts."""
        step, found = max((1 << 20) // len(self.columns), 1), []  # wide rows have many parts
        for first in range(0, len(rows), step):
            parts = self.parts(rows[first : first + step])[:, :-1]
            columns = np.argsort(-abs(parts), axis=1, kind="stable")[:, :n]
            found.append((columns.copy(), np.take_along_axis(parts, columns, axis=1)))
        return np.vstack([each[0] for each in found]), np.vstack([each[1] for each in found])

    def _of(self, model: TargetModel) -> ModelParts:
        if id(model) not in self._made:
            ranges, places = self.predictor.ranges, {c: j for j, c in enumerate(self.columns)}
            owners = np.array([places[name] for name in self.predictor.encoder.owners or places])
            n_rows = min(
                max(_TYPICAL_WALKS // len(model.margin.bias), _FEWEST_TYPICAL), _TYPICAL_ROWS
            )
            typical = ranges.marginals.typical_rows(n_rows) if ranges and ranges.marginals else None
            self._made[id(model)] = ModelParts(model, owners, typical)
        return self._made[id(model)]

    def _code(self, name: object) -> int:
        classes = self.predictor.classes
        if not classes:
            raise InputError("a regression model has no classes, so leave out of_class")
        if (code := self.predictor.class_code(name)) is None:
            raise InputError(f"of_class must be one of {listing(classes)}; got {name!r}")
        return code
