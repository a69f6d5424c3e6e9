"""The attribute `lsss_dask`, which says what a store of rows holds. It is written last."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec

from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.store import records
from lsss_dask.store.attributes import write_attributes
from lsss_dask.store.migration import FORMAT, upgraded


@dataclass(frozen=True)
class Description:
    schema: Schema
    notes: tuple[str, ...]
    origin: Origin | None
    format: int = FORMAT


def read_description(attributes: Mapping[str, Any], name: str) -> Description | None:
    plain = attributes.get("lsss_dask")
    if plain is None:
        return None
    try:
        if plain["format"] > FORMAT:
            raise InputError(f"{name} was written by a newer lsss-dask; upgrade this one")
        tree = records.restore(plain, _no_array)
        return records.convert(upgraded(tree, "rows", plain["format"]), Description)
    except (msgspec.ValidationError, TypeError, KeyError) as error:
        raise InputError(
            f"{name} has damaged metadata, or that of a newer lsss-dask: {error}"
        ) from None


def write_description(location: str, description: Description) -> None:
    write_attributes(location, {"lsss_dask": records.encode(description)[0]})


def _no_array(at: dict[str, Any]) -> NoReturn:
    raise KeyError(at["$array"])
