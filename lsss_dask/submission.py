"""Jobs that outlive their client: submit one, then follow or cancel it through its output."""

import importlib
import time
from dataclasses import dataclass
from typing import Any

from lsss_dask.engine.progress import showing
from lsss_dask.errors import InputError, require_choice
from lsss_dask.results import JOBS, open_result
from lsss_dask.store import files
from lsss_dask.store.journal import (
    Journal,
    Status,
    current_journal,
    read_status,
    recording_failure,
)

_STATE_SUFFIX = ".job"
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Job:
    """A submitted job. It needs only the output, not the cluster."""

    journal: Journal

    @property
    def out(self) -> str:
        return self.journal.location

    def status(self) -> Status:
        return self.journal.status()

    def cancel(self) -> Status:
        """Ask the job to stop, and wait until it has. Finished blocks are kept for a rerun."""
        if self.status().state == "running":
            self.journal.request_cancel()
        return self._end(progress=False)

    def wait(self, progress: bool | None = None) -> Any:
        """Wait for the job and return its result, or raise the error that it ended with."""
        self._end(progress).raise_if_failed()
        return open_result(self.out)

    def _end(self, progress: bool | None) -> Status:
        with showing(progress) as show:
            while (status := self.status()).state == "running":
                show(status)
                time.sleep(_POLL_SECONDS)
        return status


def submit(
    job: str, *inputs: Any, out: files.PathLike | None = None, client: Any, **settings: Any
) -> Job:
    """Start a job on a cluster, and return once its scheduler has it.

    `job` is "fit", "predict", "evaluate", "select" or "clip".
    `inputs` and `settings` are those of the function with that name. `client` is a Dask client,
    or a scheduler's address or file. The scheduler and the workers must all see `out`, which for
    "predict" holds only the job's state, and is by default beside `to`.
    """
    from lsss_dask.engine.cluster import connection, watcher

    require_choice("job", job, JOBS)
    if out is None and "to" in settings:
        out = files.locate(settings["to"]) + _STATE_SUFFIX
    if out is None or client is None:
        raise InputError("a submitted job needs an output and a scheduler")
    planner = getattr(importlib.import_module(f"lsss_dask.{JOBS[job]}.{job}"), f"plan_{job}")
    plan = planner(*inputs, out=out, client=client, **settings)
    journal = plan.output.journal
    with recording_failure(journal), connection.connected(client) as opened:
        future, watch = connection.send(plan, opened)
        try:
            connection.ask_scheduler(opened, watcher.adopt, watch, journal)
        finally:
            future.release()
    return Job(journal)


def state_of(out: files.PathLike) -> str:
    """Where a job keeps its state: in its output, or beside the file that it writes."""
    location = files.locate(out)
    return location + _STATE_SUFFIX if files.exists(location + _STATE_SUFFIX) else location


def status(out: files.PathLike) -> Status:
    """The state of the job that last wrote to `out`, local or submitted."""
    return read_status(state_of(out))


def cancel(out: files.PathLike) -> Status:
    """Stop the job that is writing to `out`, and return the state that it ended in."""
    before = status(out)
    journal = current_journal(state_of(out))
    return Job(journal).cancel() if journal else before
