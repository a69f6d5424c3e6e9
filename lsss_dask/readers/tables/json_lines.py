"""JSON Lines as a table: an object to a row.

Arrow's own reader refuses the NaN that Python writes, and a word such as "NA" among numbers.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.arrow import column_of
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.tables.table import MAX_COLUMNS, Table, named_columns

_BLOCK_CHARACTERS = 4 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class JsonLinesTable(Table):
    location: str
    schema: Any

    def batches(self) -> Iterator[Any]:
        for records in _records(self.location, self.name, self.options.encoding):
            columns = [column_of([r.get(f.name) for r in records], f.type) for f in self.schema]
            yield pa.record_batch(columns, self.names)


def _records(location: str, name: str, encoding: str) -> Iterator[list[dict[str, Any]]]:
    with formats.open_text(location, name, encoding) as text:
        start = 1
        while lines := text.readlines(_BLOCK_CHARACTERS):
            numbered = enumerate(lines, start)
            if records := [_record(line, n, name) for n, line in numbered if not line.isspace()]:
                yield records
            start += len(lines)


def _record(line: str, number: int, name: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(
            f"{name} must have a JSON object on each line, but line {number:,} is "
            f"{line.strip()[:40]!r}; pandas writes that with to_json(orient='records', lines=True)"
        )
    return record


def _common_type(a: Any, b: Any) -> Any:
    schemas = [pa.schema([("", kind)]) for kind in (a, b)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def open_json_lines(location: str, name: str, options: ReadOptions) -> Table:
    """Open the file in one full pass, since any line may bring a new column or a wider type."""
    types, long = dict[str, Any](), set()
    for records in _records(location, name, options.encoding):
        keys = dict.fromkeys(key for record in records for key in record)
        if len(types.keys() | keys) > MAX_COLUMNS:
            raise InputError(f"{name} has more keys than the limit of {MAX_COLUMNS:,} columns")
        for key in keys:
            column = column_of([record.get(key) for record in records])
            types[key] = _common_type(types.get(key, column.type), column.type)
            if (
                column.type == pa.int64()
                and max(map(abs, pc.min_max(column).as_py().values())) > 1 << 53
            ):
                long.add(key)
    types |= {key: pa.string() for key in long if types[key] == pa.float64()}  # would be rounded
    if not types:
        raise InputError(f"{name} is empty")
    names, schema = named_columns(list(types)), pa.schema(types)
    return JsonLinesTable(name=name, names=names, options=options, location=location, schema=schema)
