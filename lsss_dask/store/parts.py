"""Which files of a Parquet folder hold its rows, in what order, and what their paths say."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from lsss_dask.data.origin import Origin
from lsss_dask.errors import InputError
from lsss_dask.store import files, migration

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_LEFTOVERS = (".tmp", ".partial", ".inprogress", "._copying_", ".bak", ".old", ".orig", "~")
#: These formats keep replaced and deleted rows in files that look like any other.
_UNREAD_LOGS = {
    "an Iceberg table": r"/metadata/[^/]*\.metadata\.json(\.gz)?$",
    "a Hudi table": r"/\.hoodie/",
    "the output of a Spark stream": r"/_spark_metadata/",
}
_SAVE_PLAIN = "save its rows as plain Parquet"


class DataFile(NamedTuple):
    location: str
    partition: Mapping[str, Any]  # the columns that have one value in the file, and are not in it
    columns: tuple[str, ...] = ()  # of its table, if a log lists them; the file may have others


def parts_of(origin: Origin) -> list[DataFile]:
    """List an input's data files, as the version that first read it listed them."""
    return data_files(origin.location, origin.format)


def data_files(location: str, stored_format: int = migration.FORMAT) -> list[DataFile]:
    """List the data files at `location`: the file itself, or a folder's Parquet parts."""
    fs, root = files.filesystem(location)
    if fs.isfile(root):
        return [DataFile(location, {})]
    if earlier := migration.folder_listing(stored_format, fs, root):
        return _partitioned(location, *earlier)
    found = _walk(root) if files.is_local(location) else fs.find(root)
    inside = sorted(path[len(root) :] for path in found)
    if any(path.startswith("/_delta_log/") for path in inside):
        return _live_delta_files(location)
    _require_no_log(location, inside)
    shown = [path for path in inside if not re.search(r"/(\.|_[^/=]*(/|$))", path)]
    paths = sorted((p for p in shown if _is_parquet(fs, root + p)), key=_natural_key)
    return _partitioned(location, paths, r"0|-?[1-9][0-9]{0,17}")  # site=01 stays text


def _partitioned(location: str, paths: list[str], whole: str) -> list[DataFile]:
    partitions = _with_numbers([_partition(path) for path in paths], whole)
    return [DataFile(location + path, each) for path, each in zip(paths, partitions, strict=True)]


def _walk(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the files under a folder, following links unless they are cycles or aliases."""
    above = (*above, os.path.realpath(folder))
    for entry in list(os.scandir(folder)):
        if not entry.is_dir():
            if entry.is_symlink() and "=" in entry.name and not os.path.exists(entry):
                raise InputError(f"{entry.path} is a link to a partition that does not exist")
            yield entry.path
            continue
        target = Path(entry.path).resolve()
        circular = any(Path(each).is_relative_to(target) for each in above)
        alias = entry.is_symlink() and "=" not in entry.name and target.is_relative_to(above[0])
        if not (circular or alias):
            yield from _walk(entry.path, above)


def _require_no_log(location: str, inside: list[str]) -> None:
    for kind, pattern in _UNREAD_LOGS.items():
        if any(re.search(pattern, path) for path in inside):
            raise InputError(f"{location} is {kind}, which is not read; {_SAVE_PLAIN}")
    logs = [
        location + path.partition("/_delta_log/")[0] for path in inside if "/_delta_log/" in path
    ]
    above = re.sub(r"(/[^/]+=[^/]*)+$", "", location)
    if logs or (above != location and files.exists(f"{above}/_delta_log")):
        raise InputError(
            f"{location} has files of a Delta table, which may hold deleted rows; "
            f"name the table's own folder, {logs[0] if logs else above}"
        )


def _is_parquet(fs: Any, path: str) -> bool:
    """Whether a file is Parquet, by suffix or else by content: Hive and Trino give no suffix."""
    if path.lower().endswith(PARQUET_SUFFIXES):
        return True
    if path.lower().endswith(_LEFTOVERS) or fs.size(path) < 4:
        return False
    return bool(fs.cat_file(path, 0, 4) == b"PAR1")


def _natural_key(path: str) -> list[str | int]:
    """Return a sort key under which part.2 comes before part.10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", path))]


def _partition(path: str) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in path.split("/")[:-1] if "=" in folder)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def _with_numbers(partitions: list[dict[str, str | None]], whole: str) -> list[dict[str, Any]]:
    """Convert to integers each partition column whose values all match the pattern `whole`."""
    text = {
        name
        for partition in partitions
        for name, value in partition.items()
        if value is not None and not re.fullmatch(whole, value)
    }
    return [
        {name: v if v is None or name in text else int(v) for name, v in partition.items()}
        for partition in partitions
    ]


def _live_delta_files(location: str) -> list[DataFile]:
    """List the files of a Delta table's newest version, in the order that they were added."""
    import pyarrow as pa

    try:
        import deltalake
    except ImportError:
        raise InputError(
            f"{location} is a Delta table; to read it, pip install 'lsss-dask[delta]'"
        ) from None
    try:
        table = deltalake.DeltaTable(location)
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise InputError(f"{location} is a Delta table with column mapping; {_SAVE_PLAIN}")
        marks = "deletionVectors" in (table.protocol().reader_features or ())
        if marks and any(batch.num_rows for batch in table.deletion_vectors()):
            raise InputError(f"{location} is a Delta table with deletion vectors; {_SAVE_PLAIN}")
        added = pa.table(table.get_add_actions())
        columns = tuple(field.name for field in table.schema().fields)
    except deltalake.exceptions.DeltaError as error:
        raise InputError(f"{location} cannot be read as a Delta table: {error}") from None
    wanted = [
        name for name in ("path", "modification_time", "partition") if name in added.schema.names
    ]
    rows = added.select(wanted).to_pylist()
    rows.sort(key=lambda row: (row["modification_time"], _natural_key(row["path"])))
    if elsewhere := [row["path"] for row in rows if ":/" in row["path"]]:
        raise InputError(f"{location} has rows in another place, {elsewhere[0]}; {_SAVE_PLAIN}")
    return [
        DataFile(f"{location}/{unquote(r['path'])}", r.get("partition") or {}, columns)
        for r in rows
    ]
