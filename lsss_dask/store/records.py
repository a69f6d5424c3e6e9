"""Dataclasses as strict JSON plus a list of arrays, and back. Nothing is ever pickled."""

import json
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Record = TypeVar("Record")


def encode(record: object) -> tuple[Any, list[NDArray[Any]]]:
    """Plain values in which each array is replaced by `{"$array": its place in the list}`."""
    arrays: list[NDArray[Any]] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        if sp.issparse(value):
            return {"$csr": (value.data, value.indices, value.indptr), "shape": value.shape}
        raise TypeError(f"cannot store a {type(value).__name__}")

    return _finite(msgspec.to_builtins(record, enc_hook=set_aside, str_keys=True)), arrays


def decode(plain: Any, arrays: Sequence[NDArray[Any]], kind: type[Record]) -> Record:
    def restore(value: dict[str, Any]) -> Any:
        if "$array" in value:
            return arrays[value["$array"]]
        if "$csr" in value:
            return sp.csr_matrix(tuple(value["$csr"]), tuple(value["shape"]))
        return float(value["$float"]) if "$float" in value else value

    restored = json.loads(json.dumps(plain), object_hook=restore)
    return msgspec.convert(restored, kind, dec_hook=lambda _, array: array, str_keys=True)


def for_json(record: object) -> Any:
    """What a program should see of a record: strict JSON, arrays as lists, NaN as null."""
    return json.loads(msgspec.json.encode(record, enc_hook=lambda value: value.tolist()))


def _finite(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _finite(value) for key, value in plain.items()}
    if isinstance(plain, list | tuple):
        return [_finite(value) for value in plain]
    return (
        {"$float": str(plain)} if isinstance(plain, float) and not math.isfinite(plain) else plain
    )
