"""Which job owns an output and how it is doing, kept in the output itself.

    OUT/job                 the id of the job that owns OUT, written once when it starts
    OUT/job/<id>            its status, renewed as a heartbeat
    OUT/job/<id>/cancel     there if someone asked it to stop
    OUT/job/<id>/spare      holds some space until the job ends, to record that the disk is full

Every entry has one writer, so an object store needs no locks. Of two jobs that start together
the later claim stands, and the other sees that before it writes.
"""

import logging
import os
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import msgspec
import psutil

from lsss_dask.errors import InputError, JobError
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes, write_attributes
from lsss_dask.store.marker import read_marker, require_marker
from lsss_dask.store.shortages import naming_shortages

State: TypeAlias = Literal["running", "done", "failed", "cancelled", "lost"]

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
LOST_AFTER_SECONDS = 15.0

_SPARE_BYTES = 1 << 14


@dataclass(frozen=True)
class Status:
    state: State = "running"
    stage: str = "starting"
    done: int = 0  # tasks of this stage
    total: int = 0
    progress: float = 0.0  # the share of all tasks that are done
    error: str | None = None
    bad_input: bool = False  # whether the error is the input's fault
    heartbeat: float = 0.0  # when it was written, in seconds since the epoch
    process: tuple[str, int] | None = None  # the host and process that renew it

    def ended_by(self, error: BaseException) -> "Status":
        if isinstance(error, KeyboardInterrupt | CancelledError):
            return replace(self, state="cancelled")
        ours = isinstance(error, InputError | JobError)
        message = str(error) if ours else f"{type(error).__name__}: {error}"
        return replace(self, state="failed", error=message, bad_input=isinstance(error, InputError))

    def raise_if_failed(self) -> None:
        if self.state == "cancelled":
            raise CancelledError
        if self.state in ("failed", "lost"):
            raise (InputError if self.bad_input else JobError)(self.error)


class CancelledError(JobError):
    def __str__(self) -> str:
        return "the job was cancelled; run it again to resume"


FINISHED = Status("done", "done", progress=1.0)


@dataclass(frozen=True)
class Journal:
    location: str
    job: str = field(default_factory=lambda: uuid.uuid4().hex)

    def claim(self) -> None:
        earlier = _owner(self.location)
        self.report(Status())
        write_attributes(f"{self._folder}/spare", {"space": " " * _SPARE_BYTES})
        write_attributes(f"{self.location}/job", {"id": self.job})
        if earlier:
            files.remove(f"{self.location}/job/{earlier}")

    def is_claimed(self) -> bool:
        return _owner(self.location) == self.job

    def require_ownership(self) -> None:
        owner = _owner(self.location)
        if owner is None:
            raise InputError(
                f"{socket.gethostname()} cannot see the output {self.location}; the scheduler "
                "and every worker need it at the same path or URL"
            )
        if owner != self.job:
            raise JobError(f"another job has taken over {self.location}")

    def require_permission(self) -> None:
        """Raise if the job should stop."""
        self.require_ownership()
        if read_attributes(f"{self._folder}/cancel") is not None:
            raise CancelledError

    def report(self, status: Status) -> None:
        process = (socket.gethostname(), os.getpid()) if status.state == "running" else None
        stamped = replace(status, heartbeat=time.time(), process=process)
        write_attributes(self._folder, msgspec.to_builtins(stamped))

    def renew(self, status: Status) -> None:
        """Write a running job's heartbeat, or raise if the job should stop."""
        try:
            self.require_permission()
            self.report(status)
        except OSError as error:  # a store that is briefly away should not end a long job
            logger.warning("could not renew the heartbeat in %s: %s", self.location, error)

    def end(self, status: Status) -> None:
        """Record how the job ended, if the output is still its own and can still be written."""
        with suppress(OSError):
            if self.is_claimed():
                files.remove(f"{self._folder}/spare")
                self.report(status)

    def request_cancel(self) -> None:
        write_attributes(f"{self._folder}/cancel", {})

    def status(self) -> Status:
        stored = read_attributes(self._folder)
        if stored is None:
            return Status("failed", error=f"another job has taken over {self.location}")
        status = msgspec.convert(stored, Status)
        marker = read_marker(self.location)
        if marker and marker.complete and marker.job == self.job:
            return replace(FINISHED, heartbeat=status.heartbeat)
        if status.state == "running" and _is_silent(status):
            error = (
                "the process that ran the job has stopped (if nobody stopped it, the system may "
                "have, for lack of memory); run the job again to resume"
            )
            return replace(status, state="lost", error=error)
        return status

    @property
    def _folder(self) -> str:
        return f"{self.location}/job/{self.job}"


@contextmanager
def recording_failure(journal: Journal | None) -> Iterator[None]:
    """Write any error raised inside to the journal as the job's end, and raise it again."""
    try:
        with naming_shortages():
            yield
    except BaseException as error:
        with suppress(OSError):  # the first error is the one to tell
            if journal:
                journal.end(journal.status().ended_by(error))
        raise


def current_journal(location: str) -> Journal | None:
    owner = _owner(location)
    return Journal(location, owner) if owner else None


def read_status(location: str) -> Status:
    marker = require_marker(location)
    if journal := current_journal(location):
        return journal.status()
    return FINISHED if marker.complete else Status("lost", error="no job has started here yet")


def wait_until_free(location: str) -> None:
    """Wait until an earlier job here has ended or is lost; raise if its heartbeat goes on."""
    journal = current_journal(location)
    if journal is None:
        return
    first = status = journal.status()
    deadline = time.monotonic() + LOST_AFTER_SECONDS
    while status.state == "running" and time.monotonic() < deadline:
        if status.heartbeat != first.heartbeat:
            raise InputError(f"another job is writing {location}; wait for it, or cancel it")
        time.sleep(HEARTBEAT_SECONDS / 5)
        status = journal.status()


def _owner(location: str) -> str | None:
    owner = (read_attributes(f"{location}/job") or {}).get("id")
    return owner if isinstance(owner, str) and owner.isalnum() else None


def _is_silent(status: Status) -> bool:
    if time.time() - status.heartbeat > LOST_AFTER_SECONDS:
        return True
    if status.process is None or status.process[0] != socket.gethostname():
        return False
    try:
        return bool(psutil.Process(status.process[1]).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        # Another user's process may be hidden from us, so give it time for a heartbeat.
        return time.time() - status.heartbeat > 3 * HEARTBEAT_SECONDS
