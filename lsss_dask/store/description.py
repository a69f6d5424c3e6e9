"""The attribute `lsss_dask`, which says what a store of rows holds. It is written last."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.store.attributes import write_attributes
from lsss_dask.store.format import FORMAT, migration
from lsss_dask.store.format.kinds import from_stored, to_stored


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
        if plain["format"] == 1:
            plain = migration.upgraded_description(plain)
        no_arrays: dict[str, Any] = {}
        return from_stored("rows", plain, no_arrays.__getitem__, Description)
    except (msgspec.ValidationError, TypeError, KeyError) as error:
        raise InputError(
            f"{name} has damaged metadata, or that of a newer lsss-dask: {error}"
        ) from None


def write_description(location: str, description: Description) -> None:
    write_attributes(location, {"lsss_dask": to_stored("rows", description)[0]})
