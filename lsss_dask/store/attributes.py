"""The attributes of a Zarr group, read and replaced whole, without importing Zarr."""

import json
from typing import Any

from lsss_dask.store import files


def read_attributes(location: str) -> dict[str, Any] | None:
    content = files.read(f"{location}/zarr.json")
    try:
        attributes = json.loads(content or b"")["attributes"]
    except (ValueError, KeyError, TypeError):
        return None
    return attributes if isinstance(attributes, dict) else None


def write_attributes(location: str, attributes: dict[str, Any]) -> None:
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    files.write(f"{location}/zarr.json", json.dumps(document, allow_nan=False).encode())
