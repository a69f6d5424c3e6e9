"""Run a plan and wait for it, on this machine's threads or on a cluster."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import dask.threaded
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from lsss_dask.errors import InputError, JobError
from lsss_dask.jobs.plan import Plan, Result
from lsss_dask.jobs.progress import Show, showing, status_of
from lsss_dask.storage.journal import FINISHED, HEARTBEAT_SECONDS, Journal, Status

_POLL_SECONDS = 0.2


class Execution(Protocol):
    """A graph that is being computed."""

    def wait(self, seconds: float) -> bool:
        """Whether it has ended, after waiting at most this long."""

    def status(self) -> Status: ...

    def value(self) -> Any: ...


def run(plan: Plan[Result], client: Any = None, progress: bool | None = None) -> Result:
    """`client` is a Dask client, a scheduler's address or file, or None for the current one."""
    if (first := plan.graph.head_start) is not None:
        plan.graph.head_start = None
        plan.graph.settle(first, run(Plan(plan.graph, first, lambda v: v), client, progress))
    journal = plan.output and plan.output.journal
    with _executing(plan, client or _current_client()) as execution, showing(progress) as show:
        value = _follow(execution, journal, show)
    return plan.result(value)


def _follow(execution: Execution, journal: Journal | None, show: Show) -> Any:
    """Wait for the value, renewing the output's heartbeat and obeying a request to cancel."""
    status, renewed = Status(), time.monotonic()
    try:
        while not execution.wait(_POLL_SECONDS):
            status = execution.status()
            show(status)
            if journal and time.monotonic() - renewed >= HEARTBEAT_SECONDS:
                renewed = time.monotonic()
                journal.require_permission()
                journal.report(status)
        value = execution.value()
    except BaseException as error:
        if journal:
            with suppress(OSError, InputError, JobError):  # the first error is the one to tell
                journal.require_ownership()
                journal.report(status.ended_by(error))
        raise
    if journal:
        journal.report(FINISHED)
    return value


@contextmanager
def _executing(plan: Plan[Any], client: Any) -> Iterator[Execution]:
    if client is not None:
        from lsss_dask.jobs.cluster import attached

        with attached(plan, client) as execution:
            yield execution
        return
    if plan.output:
        plan.output.claim()
    with (
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(CPU_COUNT, "lsss-dask") as workers,
        ThreadPoolExecutor(1, "lsss-dask-scheduler") as scheduler,
    ):
        local = _OnThreads(plan, workers, scheduler)
        try:
            yield local
        finally:
            local.stopped.set()


class _OnThreads:
    """Dask's threaded scheduler, off the main thread so that we can watch and stop it."""

    def __init__(
        self, plan: Plan[Any], workers: ThreadPoolExecutor, scheduler: ThreadPoolExecutor
    ) -> None:
        self.graph, self.stopped = plan.graph, threading.Event()
        self.done: Counter[object] = Counter()
        self.future: Future[Any] = scheduler.submit(
            dask.threaded.get,
            plan.graph.tasks(),
            plan.last.key,
            pool=workers,
            callbacks=[(None, None, self._before_task, self._after_task, None)],
        )

    def _before_task(self, *_: object) -> None:
        if self.stopped.is_set():
            raise JobError("the job was stopped")

    def _after_task(self, key: Any, *_: object) -> None:
        self.done[key[0] if isinstance(key, tuple) else key] += 1

    def wait(self, seconds: float) -> bool:
        return bool(wait([self.future], seconds).done)

    def status(self) -> Status:
        stages = self.graph.stages
        return status_of(stages, {stage: self.done[self.graph.group(stage)] for stage in stages})

    def value(self) -> Any:
        return self.future.result()


def _current_client() -> Any:
    """The user's Dask client, if any. A job started inside a task stays there, or it could hang."""
    distributed = sys.modules.get("distributed")
    if distributed is None or hasattr(distributed.utils.thread_state, "execution_state"):
        return None
    if threading.current_thread().name.startswith("lsss-dask"):
        return None
    with suppress(ValueError):
        return distributed.default_client()
    return None
