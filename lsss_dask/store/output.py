"""An output's life: reserved, worked in, laid out, filled, and last of all marked complete.

A job's work stays under `job/work` until it has read all of its input, so a result that is
being replaced survives a job that fails.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace
from numpy.typing import NDArray

from lsss_dask.errors import InputError
from lsss_dask.store import files, summaries
from lsss_dask.store.arrays.own import OwnArray, create_array
from lsss_dask.store.attributes import write_attributes
from lsss_dask.store.journal import Journal, Status, wait_until_free
from lsss_dask.store.marker import Marker, read_marker, require_marker, write_marker
from lsss_dask.store.replacing import remove_nodes, require_apart


class RowLayout(NamedTuple):
    """The arrays that have a value for each row of one input."""

    n_rows: int
    chunk_rows: int  # one block, so that each chunk has one writer
    dtypes: Mapping[str, str]


@dataclass(frozen=True)
class Output:
    journal: Journal
    overwrite: bool = False

    @classmethod
    def at(cls, path: files.PathLike, inputs: Iterable[str], overwrite: bool) -> "Output":
        """Check that a job may write at `path`. Nothing is written yet."""
        output = cls(Journal(files.locate(path)), overwrite)
        require_apart(output.location, inputs)
        output._require_free()
        return output

    @property
    def location(self) -> str:
        return self.journal.location

    @property
    def work(self) -> str:
        """A folder for the job's own use, removed when it finishes."""
        return f"{self.location}/job/work"

    def scratch(self) -> str:
        """Return a folder for converted inputs, after claiming the output and a heartbeat."""
        if not self.journal.is_claimed():
            self.claim()
        self.journal.renew(Status(stage="reading tables"))
        return f"{self.work}/inputs"

    def claim(self) -> None:
        if self.journal.is_claimed():
            self.journal.renew(Status())
            return
        self._require_free()
        try:
            if read_marker(self.location) is None:
                write_marker(self.location, Marker())
            self.journal.claim()
        except OSError as error:
            raise InputError(f"the output {self.location} cannot be written: {error}") from None

    def lay_out(self, kind: str, layouts: Sequence[RowLayout]) -> None:
        """Replace any earlier result by empty arrays. A second call changes nothing.

        The arrays of an interrupted job stay if they fit, so that its written blocks can too.
        """
        self.journal.require_ownership()
        old, shapes = require_marker(self.location), str(summaries.crc([kind, *map(repr, layouts)]))
        if old.job == self.journal.job:
            return
        folders = [row_folder(i, len(layouts)) for i in range(len(layouts))]
        arrays = {
            _join(folder, name): (layout, dtype)
            for folder, layout in zip(folders, layouts, strict=True)
            for name, dtype in layout.dtypes.items()
        }
        groups = ["summary", *filter(None, folders)]
        members = (*groups, *arrays)
        present = set(files.names_in(self.location))
        for member in sorted(set(members) - set(old.members)):
            if member.partition("/")[0] in present and files.exists(f"{self.location}/{member}"):
                raise InputError(f"{self.location}/{member} is not ours and is in the way; move it")
        kept = members if old.layout == shapes and not old.complete else ()
        write_marker(self.location, Marker(members=(*old.members, *members)))
        remove_nodes(self.location, set(old.members) - set(kept))
        for group in groups:
            write_attributes(f"{self.location}/{group}", {})
        for name, (layout, dtype) in arrays.items():
            location = f"{self.location}/{name}"
            create_array(location, [layout.n_rows], dtype, layout.chunk_rows, ["row"])
        laid_out = Marker(kind=kind, job=self.journal.job, members=members, layout=shapes)
        write_marker(self.location, laid_out)

    def write(self, folder: str, start: int, columns: Mapping[str, NDArray[Any]]) -> None:
        self.journal.require_ownership()
        for name, values in columns.items():
            stored_rows(self.location, folder, name).write(start, values)

    def finish(self, summary: object) -> None:
        """Store the summary and mark the output complete. `lay_out` must have been called."""
        self.journal.require_ownership()
        marker = require_marker(self.location)
        if not marker.complete:
            packed = summaries.pack(summary)
            members = dict.fromkeys([*marker.members, *(f"summary/{n}" for n in packed.arrays)])
            if tuple(members) != marker.members:  # a second run must not undo the first one's end
                marker = replace(marker, members=tuple(members))
                write_marker(self.location, marker)
            packed.write_arrays(self.location)
            self.journal.require_ownership()
            done = replace(marker, complete=True, checksum=packed.checksum)
            write_marker(self.location, done, summary=packed.summary)
        files.remove(self.work)

    def _require_free(self) -> None:
        if read_marker(self.location) is None:
            # A run killed in its very first write leaves only a draft of the marker.
            if any(not name.startswith("zarr.json.") for name in files.names_in(self.location)):
                raise InputError(
                    f"{self.location} exists and is not an output of lsss-dask, so it is never "
                    "replaced; choose another output"
                )
            return
        wait_until_free(self.location)
        if require_marker(self.location).complete and not self.overwrite:
            raise InputError(
                f"{self.location} already holds a result; replace it with --overwrite "
                "(overwrite=True), or choose another output"
            )


def row_folder(index: int, n_inputs: int) -> str:
    """Where an input's row arrays are: at the top if it is the only one."""
    return f"source_{index}" if n_inputs > 1 else ""


def stored_rows(location: str, folder: str, name: str) -> OwnArray:
    return OwnArray.at(_join(location, folder, name))


def finished_kind(location: str) -> str:
    marker = require_marker(location)
    if not marker.complete:
        raise InputError(
            f"{location} is incomplete: its job is still running or did not finish; "
            "see `lsss-dask status`, or run the job again to resume"
        )
    return marker.kind


def _join(*parts: str) -> str:
    return "/".join(filter(None, parts))
