"""What `predict` writes for some rows: their identifiers, and the model's answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.fitting.predictor import Predictor


@dataclass(frozen=True)
class Predicting:
    predictor: Predictor
    level: float | None  # of an interval, if one is wanted

    def batch(self, data: Dataset, rows: Rows) -> Any:
        """An Arrow batch. If the data has its own `row`, ours is `lsss_row`, and so on."""
        identifiers = rows.extra.get("identifiers")
        columns = {} if identifiers is None else _arrays(identifiers)
        taken = {name.casefold() for name in columns}
        for name, values in {
            "row": data.row_numbers(rows.start, rows.stop),
            **self._answers(rows),
        }.items():
            while name.casefold() in taken:
                name = f"lsss_{name}"
            columns[name] = values
        return pa.record_batch(columns)

    def _answers(self, rows: Rows) -> dict[str, Any]:
        predictions, classes = self.predictor.model.predict(rows.X), self.predictor.classes
        if classes:
            labels = classes if len(set(map(type, classes))) == 1 else list(map(str, classes))
            beliefs = np.ascontiguousarray(predictions.T, np.float32)
            by_class = {
                f"probability_{label}": p for label, p in zip(classes, beliefs, strict=True)
            }
            return {
                "prediction": pa.array(labels).take(self.predictor.model.decide(predictions)),
                **by_class,
            }
        if self.level is None:
            return {"prediction": predictions[:, 0]}
        lower, upper = self.predictor.model.interval(rows.X, self.level, predictions).T
        return {"prediction": predictions[:, 0], "lower": lower, "upper": upper}


def _arrays(identifiers: Any) -> dict[str, Any]:
    """Text where a column's type could differ from one block to the next."""
    columns = {}
    for name, values in identifiers.items():
        varies = values.dtype == object or values.dtype == "category"
        array = pa.array(values.astype("string") if varies else values, from_pandas=True)
        columns[str(name)] = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return columns
