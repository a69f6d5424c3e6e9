"""The struct for each kind of thing that is stored."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from lsss_dask.store import records
from lsss_dask.store.format import Stored, clipping, inputs, model, selection

STRUCTS: dict[str, type[Stored]] = {
    "select": selection.Selection,
    "clip": clipping.Clipping,
    "fit": model.Fit,
    "predict": model.Predictions,
    "rows": inputs.Description,
}


def to_stored(kind: str, record: object) -> tuple[Any, records.Arrays]:
    """As `records.encode`. What could not be read back is refused here."""
    plain, arrays = records.encode(record)
    return records.encode(records.decode(plain, arrays.__getitem__, STRUCTS[kind]))


def from_stored(
    kind: str, plain: Any, array_named: Callable[[str], NDArray[Any]], into: type[records.Record]
) -> records.Record:
    """As `records.decode`, with the format's own defaults for what is absent."""
    plain, arrays = records.encode(records.decode(plain, array_named, STRUCTS[kind]))
    return records.decode(plain, arrays.__getitem__, into)
