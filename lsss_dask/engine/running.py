"""Run a plan and wait for it, on this machine's threads or on a cluster."""

import sys
import time
from contextlib import AbstractContextManager, suppress
from typing import Any, Protocol

from lsss_dask.engine import threads
from lsss_dask.engine.cores import in_a_task
from lsss_dask.engine.plan import Plan, Result
from lsss_dask.engine.progress import Show, showing
from lsss_dask.store.journal import (
    FINISHED,
    HEARTBEAT_SECONDS,
    Journal,
    Status,
    recording_failure,
)

_POLL_SECONDS = 0.2


class Execution(Protocol):
    """A graph that is being computed."""

    def wait(self, seconds: float) -> bool:
        """Whether it has ended, after waiting at most this long."""

    def status(self) -> Status: ...

    def value(self) -> Any: ...


def run(plan: Plan[Result], client: Any = None, progress: bool | None = None) -> Result:
    """Compute the plan and return its result.

    `client` is a Dask client, a scheduler's address or file, or None for the current one.
    """
    journal = plan.output.journal if plan.output else None
    with (
        recording_failure(journal),
        _started(plan, client or current_client()) as execution,
        showing(progress) as show,
    ):
        value = _follow(execution, journal, show)
    if journal:
        journal.end(FINISHED)
    return plan.result(value)


def _follow(execution: Execution, journal: Journal | None, show: Show) -> Any:
    """Wait for the value, renewing the output's heartbeat and obeying a request to cancel."""
    renewed = time.monotonic()
    while not execution.wait(_POLL_SECONDS):
        status = execution.status()
        show(status)
        if journal and time.monotonic() - renewed >= HEARTBEAT_SECONDS:
            renewed = time.monotonic()
            journal.renew(status)
    return execution.value()


def _started(plan: Plan[Any], client: Any) -> AbstractContextManager[Execution]:
    if client is None:
        return threads.on_threads(plan)
    from lsss_dask.engine.cluster.connection import attached

    return attached(plan, client)


def current_client() -> Any:
    """The user's Dask client, if any. None inside a task, where waiting for it could hang."""
    distributed = sys.modules.get("distributed")
    if distributed is None or in_a_task():
        return None
    with suppress(ValueError):
        client = distributed.default_client()
        return None if client.asynchronous else client
    return None
