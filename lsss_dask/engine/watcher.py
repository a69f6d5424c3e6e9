"""What runs on the scheduler: reading a job's progress, and keeping a submitted job alive."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from distributed.core import clean_exception
from distributed.protocol.serialize import Serialized, deserialize

from lsss_dask.engine.compatibility import PACKAGES, own_versions, require_versions
from lsss_dask.engine.progress import status_of
from lsss_dask.errors import JobError
from lsss_dask.store.journal import FINISHED, HEARTBEAT_SECONDS, Journal, Status

_PENDING = ("waiting", "queued", "no-worker", "processing")
_ACCEPT_SECONDS = 600  # a scheduler takes about a second for every 3,000 tasks

_keepers: set[asyncio.Task[None]] = set()  # the event loop holds its tasks only weakly
_worker_versions: dict[str, asyncio.Task[Any]] = {}


@dataclass(frozen=True)
class Watch:
    """What the scheduler needs in order to follow a job."""

    last: tuple[str, int]  # the key of the last task
    stages: Mapping[str, int]  # tasks in each
    groups: Mapping[str, str]  # what Dask calls each
    versions: Mapping[str, Any]


async def observe(watch: Watch, dask_scheduler: Any) -> Status:
    """The job's status. Raises the error that it ended with, or that a worker would cause."""
    _check_workers(dask_scheduler, watch.versions)
    last = dask_scheduler.tasks.get(watch.last)
    if last is None:
        return Status()
    if last.state == "memory":
        return FINISHED
    if last.state == "erred":
        raise _error_of(last.exception_blame)
    done = {}
    for stage, total in watch.stages.items():
        group = dask_scheduler.task_groups.get(watch.groups[stage])
        done[stage] = total - (sum(group.states[state] for state in _PENDING) if group else 0)
    status = status_of(watch.stages, done)
    return status if dask_scheduler.workers else replace(status, stage="waiting for workers")


def _check_workers(scheduler: Any, wanted: Mapping[str, Any]) -> None:
    """Ask each worker once, without waiting: a busy one must not hold up the heartbeat."""
    present = {str(worker.server_id): worker.address for worker in scheduler.workers.values()}
    for gone in _worker_versions.keys() - present.keys():
        del _worker_versions[gone]
    for worker, address in present.items():
        if worker not in _worker_versions:
            question = {"op": "versions", "packages": PACKAGES}
            asking = scheduler.broadcast(msg=question, workers=[address], on_error="ignore")
            _worker_versions[worker] = asyncio.create_task(asking)
        elif _worker_versions[worker].done():
            for answer in _worker_versions[worker].result().values():
                require_versions(f"the worker {address}", answer["packages"], wanted)


def _error_of(task: Any) -> BaseException:
    sent = task.exception
    opened = deserialize(sent.header, sent.frames) if isinstance(sent, Serialized) else sent
    error = clean_exception(opened)[1]
    return JobError(str(error)) if error is None or isinstance(error, ImportError) else error


async def adopt(watch: Watch, journal: Journal, dask_scheduler: Any) -> None:
    """Take the job over from the client that sent it, which may then leave."""
    require_versions("the scheduler", own_versions(), watch.versions)
    await asyncio.to_thread(journal.require_ownership)
    deadline = time.monotonic() + _ACCEPT_SECONDS
    while watch.last not in dask_scheduler.tasks:
        if time.monotonic() > deadline:
            raise JobError("the scheduler did not accept the job; see its log")
        await asyncio.to_thread(journal.report, Status())
        await asyncio.sleep(0.1)
    await asyncio.to_thread(journal.report, Status())
    dask_scheduler.client_desires_keys(keys=[watch.last], client=_holder(journal))
    keeper = asyncio.create_task(_keep(watch, journal, dask_scheduler))
    _keepers.add(keeper)
    keeper.add_done_callback(_keepers.discard)


async def _keep(watch: Watch, journal: Journal, scheduler: Any) -> None:
    status = Status()
    try:
        while (status := await observe(watch, scheduler)).state == "running":
            if watch.last not in scheduler.tasks:
                raise JobError("the scheduler dropped the job, as it does when it is restarted")
            await asyncio.to_thread(journal.renew, status)
            await asyncio.sleep(HEARTBEAT_SECONDS)
    except Exception as error:
        status = status.ended_by(error)
    scheduler.remove_client(_holder(journal))
    await asyncio.to_thread(journal.end, status)


def _holder(journal: Journal) -> str:
    return f"lsss-dask-{journal.job}"
