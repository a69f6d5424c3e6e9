"""A folder of numbered Parquet parts, which Spark, Dask, DuckDB and Arrow read as one table."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from lsss_dask.errors import InputError, JobError
from lsss_dask.store import files

_COMPLETE = "_SUCCESS"  # Hadoop's mark, which schedulers of pipelines wait for
_OURS = re.compile(rf"part-\d+\.parquet|{_COMPLETE}")
_MOVES_AT_ONCE = 32  # an object store copies each part within itself, and we only wait


def require_free(location: str, overwrite: bool) -> None:
    """Raise InputError unless the folder is empty, or holds only parts that may be replaced."""
    fs, path = files.filesystem(location)
    names = files.names_in(location)
    if fs.isfile(path) or not all(map(_OURS.fullmatch, names)):
        raise InputError(
            f"{location} exists and is not just a folder of parts that lsss-dask wrote; choose "
            "another output"
        )
    if names and not overwrite:
        raise InputError(f"{location} exists; replace it with --overwrite (overwrite=True)")


def fill(location: str, parts: Sequence[str]) -> None:
    """Move the parts into the folder, in place of those that it had. This may run twice."""
    fs, root = files.filesystem(location)
    names = [f"part-{number:05}.parquet" for number in range(len(parts))]

    def move(part: str, name: str) -> None:
        if files.exists(part):
            fs.mv(files.filesystem(part)[1], f"{root}/{name}")
        elif not files.exists(f"{location}/{name}"):
            raise JobError(f"a part of {location} was lost; run the job again")

    cleared = f"{parts[0]}.cleared"  # so that a second run spares what the first has moved
    if not files.exists(cleared):
        if not all(map(files.exists, parts)):
            raise JobError(f"a part of {location} was lost; run the job again")
        for name in sorted(files.names_in(location)):  # _SUCCESS sorts first, so it goes first
            files.remove(f"{location}/{name}")
        files.write(cleared, b"")
    if files.is_local(location):
        fs.makedirs(root, exist_ok=True)
    with ThreadPoolExecutor(_MOVES_AT_ONCE) as pool:
        list(pool.map(move, parts, names))
    files.write(f"{location}/{_COMPLETE}", b"")
