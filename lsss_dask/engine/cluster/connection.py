"""Reaching a Dask cluster and handing it a graph."""

import json
import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
import distributed
from dask.system import CPU_COUNT
from dask.task_spec import Task
from distributed.comm.core import CommClosedError

from lsss_dask.engine.borrowed import with_gated_loads
from lsss_dask.engine.cluster import compatibility, watcher
from lsss_dask.engine.plan import Plan
from lsss_dask.errors import InputError, JobError
from lsss_dask.internals.dask_parts import installed_on_scheduler
from lsss_dask.store.journal import Status

_CONNECT_SECONDS = 10


@contextmanager
def local_cluster(n_workers: int, threads: int | None = None) -> Iterator[Any]:
    """Yield a client of new worker processes, which only this machine can reach."""
    with (
        # Dask has its workers return freed memory at once, so each chunk would be paged in anew.
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
        distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=threads or max(CPU_COUNT // n_workers, 1),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,  # errors reach the user through the job
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """Yield `client` itself, or for a scheduler's address or file, a temporary client."""
    if not isinstance(client, str | os.PathLike):
        if getattr(client, "status", None) != "running" or client.asynchronous:
            raise InputError(f"client must be an open, blocking Dask client; got {client!r:.80}")
        with _reporting_disconnection(client):
            yield client
        return
    address = _address(os.fspath(client))
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.ca-file"):
        raise InputError(
            f"{address} needs certificates, and Dask's configuration has none; set DASK_CONFIG to "
            "the cluster's dask.yaml"
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # of versions, which we check ourselves
            opened = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise JobError(f"cannot reach the scheduler at {address}: {error}") from None
    except ValueError as error:
        raise InputError(f"{address} is not a scheduler's address: {error}") from None
    with opened, _reporting_disconnection(opened):
        yield opened


@contextmanager
def _reporting_disconnection(client: Any) -> Iterator[None]:
    """Turn errors from a lost connection to the scheduler into JobError.

    A call in flight sees its connection close before the client's status says so.
    """
    try:
        yield
    except (InputError, JobError):
        raise
    except Exception as error:
        if client.status == "running" and not isinstance(error, CommClosedError):
            raise
        raise JobError(f"lost the connection to the scheduler: {error}") from None


def _address(text: str) -> str:
    if "://" in text or (text.rpartition(":")[2].isdecimal() and not Path(text).is_file()):
        return text
    try:
        return str(json.loads(Path(text).read_text())["address"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{text} is neither a scheduler's address, such as tcp://host:8786, nor its file"
        ) from None


def send(plan: Plan[Any], client: Any) -> tuple[Any, watcher.Watch]:
    """Check the scheduler, claim the output and send the graph. The future keeps it alive."""
    versions, graph = compatibility.own_versions(), plan.graph
    found = installed_on_scheduler(client, compatibility.PACKAGES)
    compatibility.require_versions("the scheduler", found, versions)
    ask_scheduler(client, compatibility.code_check(), "the scheduler")
    journal = plan.output and plan.output.journal
    first = Task(graph.group("check workers"), compatibility.require_view, plan.inputs, journal)
    own, borrowed = with_gated_loads(graph, first.key)
    tasks = borrowed | compatibility.sealed(own.values(), first)
    if plan.output:
        plan.output.claim()
    (future,) = client.get(tasks, [plan.last.key], sync=False)
    groups = {stage: graph.group(stage) for stage in graph.stages}
    return future, watcher.Watch(future.key, dict(graph.stages), groups, versions)


def ask_scheduler(client: Any, function: Any, *arguments: Any) -> Any:
    try:
        return client.run_on_scheduler(function, *arguments)
    except ImportError as error:
        raise JobError(str(error)) from None


@contextmanager
def attached(plan: Plan[Any], client: Any) -> Iterator["_OnCluster"]:
    with connected(client) as opened:
        future, watch = send(plan, opened)
        try:
            yield _OnCluster(opened, future, watch)
        finally:
            future.release()


class _OnCluster:
    def __init__(self, client: Any, future: Any, watch: watcher.Watch) -> None:
        self.client, self.future, self.watch = client, future, watch
        self.ended = threading.Event()
        future.add_done_callback(lambda _: self.ended.set())

    def wait(self, seconds: float) -> bool:
        return self.ended.wait(seconds) or bool(self.future.done())

    def status(self) -> Status:
        status: Status = ask_scheduler(self.client, watcher.observe, self.watch)
        return status

    def value(self) -> Any:
        try:
            return self.future.result()
        except distributed.CancelledError as error:
            raise JobError(f"the cluster dropped the job: {error}") from None
        except (distributed.KilledWorker, ImportError) as error:
            raise watcher.in_our_words(error, self.watch) from None
