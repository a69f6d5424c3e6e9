"""Dataclasses as strict JSON plus named arrays, and back. Nothing is ever pickled."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.labels import Coded

Record = TypeVar("Record")
Arrays: TypeAlias = dict[str, NDArray[Any]]


def encode(record: object) -> tuple[Any, Arrays]:
    """Return the record as plain values, each array as `{"$array": name}`, and the named arrays.

    A name is the path to the array, such as `sources.0.counts`. One that recurs is stored once.
    """
    found: dict[int, NDArray[Any]] = {}
    names: dict[int, str] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "OTU":
            return {"$words": value.tolist(), "type": value.dtype.kind}
        if isinstance(value, np.ndarray):
            found[id(value)] = value
            return {"$array": id(value)}
        if sp.issparse(value):
            return {"$csr": (value.data, value.indices, value.indptr), "shape": value.shape}
        if hasattr(value, "iloc"):
            return {"$frame": _as_bytes(value)}
        raise TypeError(f"cannot store a {type(value).__name__}")

    def named(plain: Any, path: str) -> Any:
        if isinstance(plain, list | tuple):
            return [named(value, f"{path}.{place}") for place, value in enumerate(plain)]
        if not isinstance(plain, dict):
            return _finite(plain)
        if isinstance(plain.get("$array"), int):
            return {"$array": names.setdefault(plain["$array"], path[1:])}
        return {
            key: named(value, f"{path}.{key if _is_field(key) else place}")
            for place, (key, value) in enumerate(plain.items())
        }

    plain = named(msgspec.to_builtins(record, enc_hook=set_aside, str_keys=True), "")
    return plain, {name: found[key] for key, name in names.items()}


def decode(plain: Any, array_named: Callable[[str], NDArray[Any]], kind: type[Record]) -> Record:
    """The record that `encode` was given."""
    return convert(restore(plain, lambda at: array_named(at["$array"])), kind)


def restore(plain: Any, array_at: Callable[[dict[str, Any]], NDArray[Any]]) -> Any:
    """The same dicts and lists, with each stand-in replaced by what it stands for."""

    def restored(value: dict[str, Any]) -> Any:
        if "$array" in value:
            return array_at(value)
        if "$csr" in value:
            return sp.csr_matrix(tuple(value["$csr"]), tuple(value["shape"]))
        if "$words" in value:
            return np.array(value["$words"], value["type"])
        if "$frame" in value:
            return _frame(value["$frame"])
        if value.keys() == {"values", "places"} and isinstance(value["places"], np.ndarray):
            return Coded(**value)
        return float(value["$float"]) if "$float" in value else value

    return json.loads(json.dumps(plain), object_hook=restored)


def convert(tree: Any, kind: type[Record]) -> Record:
    """The record with the fields of a restored tree, whose types are checked."""
    return msgspec.convert(tree, kind, dec_hook=lambda _, array: array, str_keys=True)


def for_json(record: object) -> Any:
    """What a program should see of a record: strict JSON, arrays as lists, NaN as null."""
    return json.loads(msgspec.json.encode(record, enc_hook=lambda value: value.tolist()))


def _as_bytes(frame: Any) -> NDArray[np.uint8] | None:
    """Serialise a checkpoint's DataFrame; None if Arrow would not give back the same one."""
    import pyarrow as pa

    try:
        content = np.frombuffer(pa.ipc.serialize_pandas(frame, nthreads=1), np.uint8)
    except (pa.ArrowException, ValueError, OverflowError):
        return None
    return content if _frame(content).equals(frame) else None


def _frame(content: NDArray[np.uint8] | None) -> Any:
    import pyarrow as pa

    return None if content is None else pa.ipc.deserialize_pandas(content, use_threads=False)


def _is_field(key: str) -> bool:
    """Whether a key is safe in an array's name. One from the user's data may not be."""
    return key.isascii() and key.isidentifier() and key.islower()


def _finite(value: Any) -> Any:
    return (
        {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value
    )
