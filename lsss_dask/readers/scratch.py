"""Where a job keeps the rows of files that are too large for memory."""

import atexit
import hashlib
import shutil
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

SENT_BYTES = 1 << 23  # rows in memory travel in the graph, which a scheduler must take whole
_LOADED_BYTES = 1 << 27


@dataclass(frozen=True)
class Scratch:
    #: Gives a folder that workers can see. Without one, only this machine's workers will do.
    folder: Callable[[], str] | None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def location(self, key: str) -> str:
        """The folder for `key`: the same in each run of a job with an output, so it can resume."""
        root = self.folder() if self.folder else f"{_temporary_folder()}/{self.token}"
        return f"{root}/{hashlib.sha256(ascii(key).encode()).hexdigest()[:16]}"

    @property
    def memory_limit(self) -> int:
        """The bytes of a file's rows that may stay in memory."""
        return SENT_BYTES if self.folder else _LOADED_BYTES

    def heartbeat(self) -> None:
        """Show that the job is alive, and raise if it has been cancelled."""
        if self.folder:
            self.folder()


@cache
def _temporary_folder() -> str:
    """A folder that lasts as long as the process, since a result's lazy arrays read from it."""
    folder = tempfile.mkdtemp(prefix="lsss-dask-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
