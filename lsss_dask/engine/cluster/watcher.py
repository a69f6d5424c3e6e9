"""What runs on the scheduler: reading a job's progress, and keeping a submitted job alive."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dask.utils import format_bytes
from distributed import KilledWorker

from lsss_dask.engine.cluster.compatibility import PACKAGES, require_versions
from lsss_dask.engine.progress import status_of
from lsss_dask.errors import JobError
from lsss_dask.internals.dask_parts import SchedulerView
from lsss_dask.store.journal import FINISHED, HEARTBEAT_SECONDS, Journal, Status
from lsss_dask.store.shortages import MORE_MEMORY, ShortageError, explained

_ACCEPT_SECONDS = 600  # a scheduler takes about a second for every 3,000 tasks
_STALL_SECONDS = 60.0  # paused workers may yet spill to disk, or be joined by others

_keepers: set[asyncio.Task[None]] = set()  # the event loop holds its tasks only weakly
_worker_versions: dict[str, asyncio.Task[Any]] = {}
_stalled_since: dict[tuple[str, int], float] = {}  # by each job's last task


@dataclass(frozen=True)
class Watch:
    """What the scheduler needs in order to follow a job."""

    last: tuple[str, int]  # the key of the last task
    stages: Mapping[str, int]  # tasks in each
    groups: Mapping[str, str]  # what Dask calls each
    versions: Mapping[str, Any]


async def observe(watch: Watch, dask_scheduler: Any) -> Status:
    """The job's status. Raises the error that it ended with, or that a worker would cause."""
    scheduler = SchedulerView(dask_scheduler)
    _check_workers(scheduler, watch.versions)
    state = scheduler.state_of(watch.last)
    if state is None:
        return Status()
    if state == "memory":
        return FINISHED
    if state == "erred":
        raise in_our_words(scheduler.error_of(watch.last), watch)
    done = {name: n - scheduler.n_pending(watch.groups[name]) for name, n in watch.stages.items()}
    status = status_of(watch.stages, done)
    if _is_stalled(scheduler, watch):
        return replace(status, stage="waiting for workers that are short of memory")
    return status if scheduler.workers() else replace(status, stage="waiting for workers")


def in_our_words(error: BaseException | None, watch: Watch) -> BaseException:
    """What to raise for the error that ended a job's task."""
    if error is None or isinstance(error, ImportError):
        return JobError(str(error))
    if not isinstance(error, KilledWorker):
        return explained(error)
    stages = (stage for stage, group in watch.groups.items() if group in str(error.task))
    return ShortageError(
        f"workers died in the stage '{next(stages, 'reading')}', most likely for lack of memory "
        f"(the last had {_size(error.last_worker)}; its log gives the cause); {MORE_MEMORY}"
    )


def _size(worker: Any) -> str:
    memory = format_bytes(worker.memory_limit) if worker.memory_limit else "no limit"
    return f"{memory} for {worker.nthreads} thread{'s' * (worker.nthreads > 1)}"


def _is_stalled(scheduler: SchedulerView, watch: Watch) -> bool:
    """Whether every worker has paused for lack of memory; raise ShortageError if that lasts.

    Dask pauses a worker that is nearly full, and would wait for it for ever.
    """
    since = _stalled_since.pop(watch.last, time.monotonic())
    if not scheduler.is_stalled():
        return False
    if time.monotonic() - since > _STALL_SECONDS:
        size = _size(next(iter(scheduler.workers().values())))
        raise ShortageError(
            f"every worker has paused for lack of memory (one has {size}); {MORE_MEMORY}"
        )
    _stalled_since[watch.last] = since
    return True


def _check_workers(scheduler: SchedulerView, wanted: Mapping[str, Any]) -> None:
    """Raise JobError if a worker has reported other versions than `wanted`.

    Each is asked once, without waiting: a busy one must not hold up the heartbeat.
    """
    present = scheduler.workers()
    for gone in _worker_versions.keys() - present.keys():
        del _worker_versions[gone]
    for name, worker in present.items():
        if name not in _worker_versions:
            _worker_versions[name] = asyncio.create_task(scheduler.installed_on(worker, PACKAGES))
        elif _worker_versions[name].done() and (found := _worker_versions[name].result()):
            require_versions(f"the worker {worker.address}", found, wanted)


async def adopt(watch: Watch, journal: Journal, dask_scheduler: Any) -> None:
    """Take the job over from the client that sent it, which may then leave."""
    scheduler = SchedulerView(dask_scheduler)
    await asyncio.to_thread(journal.require_ownership)
    deadline = time.monotonic() + _ACCEPT_SECONDS
    while scheduler.state_of(watch.last) is None:
        if time.monotonic() > deadline:
            raise JobError("the scheduler did not accept the job; see its log")
        await asyncio.to_thread(journal.report, Status())
        await asyncio.sleep(0.1)
    await asyncio.to_thread(journal.report, Status())
    scheduler.hold(watch.last, _holder(journal))
    keeper = asyncio.create_task(_keep(watch, journal, dask_scheduler))
    _keepers.add(keeper)
    keeper.add_done_callback(_keepers.discard)


async def _keep(watch: Watch, journal: Journal, dask_scheduler: Any) -> None:
    scheduler, status = SchedulerView(dask_scheduler), Status()
    try:
        while (status := await observe(watch, dask_scheduler)).state == "running":
            if scheduler.state_of(watch.last) is None:
                raise JobError("the scheduler dropped the job, as it does when it is restarted")
            await asyncio.to_thread(journal.renew, status)
            await asyncio.sleep(HEARTBEAT_SECONDS)
    except Exception as error:
        status = status.ended_by(error)
    scheduler.release(_holder(journal))
    await asyncio.to_thread(journal.end, status)


def _holder(journal: Journal) -> str:
    return f"lsss-dask-{journal.job}"
