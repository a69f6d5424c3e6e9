"""What `predict` writes for some rows: their identifiers, and the model's answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.export.writing.arrow_parts import from_numbers
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.settings import require_whole

if TYPE_CHECKING:
    from lsss_dask.fitting.reasons import Reasons


@dataclass(frozen=True)
class Predicting:
    predictor: Predictor
    interval: float | None = None  # its level
    threshold: float | None = None
    reasons: int | None = None  # for each row

    def __post_init__(self) -> None:
        self.predictor.require_threshold(self.threshold)
        if self.interval is not None:
            self.predictor.require_level(self.interval)
        if self.reasons is not None:
            require_whole("reasons", self.reasons, 0, 1_000)

    def batch(self, data: Dataset, rows: Rows) -> Any:
        """Return an Arrow batch. If the data has its own `row`, ours is `lsss_row`, and so on."""
        identifiers = rows.extra.get("identifiers")
        columns = {} if identifiers is None else _arrays(identifiers)
        taken = {name.casefold() for name in columns}
        ours = {"row": data.row_numbers(rows.start, rows.stop), **self._answers(rows)}
        for name, values in (ours | self._reasons_for(rows)).items():
            while name.casefold() in taken:
                name = f"lsss_{name}"
            columns[name] = from_numbers(values) if isinstance(values, np.ndarray) else values
        return pa.record_batch(list(columns.values()), list(columns))

    def _answers(self, rows: Rows) -> dict[str, Any]:
        predictor, predictions = self.predictor, self.predictor.predictions(rows)
        if classes := predictor.classes:
            codes = predictor.decisions(rows, predictions, self.threshold)
            pairs = zip(classes, np.ascontiguousarray(predictions.T, np.float32), strict=True)
            by_class = {f"probability_{label}": values for label, values in pairs}
            return {"prediction": self._classes.take(from_numbers(codes)), **by_class}
        if self.interval is None:
            return {"prediction": predictions[:, 0]}
        lower, upper = predictor.bounds(rows, predictions, level=self.interval).T
        return {"prediction": predictions[:, 0], "lower": lower, "upper": upper}

    def _reasons_for(self, rows: Rows) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if self.reasons:
            names, (columns, parts) = (
                pa.array(self._reasons.columns),
                self._reasons.largest(rows, self.reasons),
            )
            for rank, (own, sizes) in enumerate(zip(columns.T, parts.T, strict=True), 1):
                found[f"reason_{rank}"] = names.take(pa.array(own, mask=sizes == 0))
                found[f"contribution_{rank}"] = sizes
        return found

    @cached_property
    def _classes(self) -> Any:
        classes = self.predictor.classes_
        if classes.dtype.kind in "iuf":
            return from_numbers(classes)
        return pa.array(classes if classes.dtype == bool else list(map(str, classes)))

    @cached_property
    def _reasons(self) -> "Reasons":
        from lsss_dask.fitting.reasons import Reasons

        return Reasons(self.predictor)


def _arrays(identifiers: Any) -> dict[str, Any]:
    """Return Arrow arrays, as text where a column's type could differ from block to block."""
    columns = {}
    for name, values in identifiers.items():
        varies = values.dtype == object or values.dtype == "category"
        array = pa.array(values.astype("string") if varies else values, from_pandas=True)
        columns[str(name)] = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return columns
