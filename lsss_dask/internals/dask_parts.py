"""The parts of Dask's graphs, workers and scheduler that it does not promise to keep."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dask._task_spec import convert_legacy_graph
from dask.base import is_dask_collection

_PENDING = ("waiting", "queued", "no-worker", "processing")


def as_nodes(graph: Mapping[Any, Any]) -> dict[Any, Any]:
    """A collection's graph as `GraphNode`s, without the keys that a cluster already holds."""
    return dict(convert_legacy_graph(graph))


def has_peer_shuffle(keys: Iterable[Any]) -> bool:
    """Whether workers exchange these tasks' data directly. The scheduler knows those by key."""
    return any(isinstance(key, str) and key.startswith("shuffle-barrier-") for key in keys)


def shuffles_in(collection: Any) -> set[str]:
    """The shuffles behind a collection that give rows in the order of their arrival."""
    graph = collection.__dask_graph__() if is_dask_collection(collection) else {}
    layers = (
        [each for each in graph.layers.values() if each.is_materialized()]
        if hasattr(graph, "layers")
        else [graph]
    )
    names = (key[0] if isinstance(key, tuple) else key for layer in layers for key in layer)
    return {name for name in names if str(name).startswith(("barrier-", "shuffle-barrier-"))}


def chunk_like(array: Any) -> Any:
    """An empty value of the type that a Dask collection's chunks have."""
    return array._meta


def worker_threads(worker: Any) -> int:
    return int(worker.state.nthreads)


def installed_here(packages: Sequence[str]) -> dict[str, Any]:
    """The versions of Python and of the packages, as a scheduler or worker reports its own."""
    from distributed.versions import get_package_info

    return dict(get_package_info(packages))


def installed_on_scheduler(client: Any, packages: Sequence[str]) -> dict[str, Any]:
    return dict(client.sync(client.scheduler.versions, packages=packages)["packages"])


class SchedulerView:
    """A running scheduler, for code that runs on its event loop."""

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler

    def state_of(self, key: Any) -> str | None:
        """A task's state, such as "waiting", "memory" or "erred"; None for an unknown task."""
        task = self._scheduler.tasks.get(key)
        return task and str(task.state)

    def error_of(self, key: Any) -> BaseException | None:
        """What an erred task, or the one that it waited for, raised."""
        from distributed.core import clean_exception
        from distributed.protocol.serialize import Serialized, deserialize

        sent = self._scheduler.tasks[key].exception_blame.exception
        opened = deserialize(sent.header, sent.frames) if isinstance(sent, Serialized) else sent
        return clean_exception(opened)[1]

    def n_pending(self, group: str) -> int:
        found = self._scheduler.task_groups.get(group)
        return sum(found.states[state] for state in _PENDING) if found else 0

    def workers(self) -> dict[str, Any]:
        """The workers, by an id that, unlike an address, a restarted worker does not keep."""
        return {str(worker.server_id): worker for worker in self._scheduler.workers.values()}

    def is_stalled(self) -> bool:
        """Whether every worker has paused for lack of memory, with no task that could free any."""
        workers = self._scheduler.workers.values()
        return bool(workers) and all(w.status.name == "paused" and not w.executing for w in workers)

    async def installed_on(self, worker: Any, packages: Sequence[str]) -> dict[str, Any] | None:
        """Ask a worker for its package versions; None if it left before it answered."""
        question = {"op": "versions", "packages": packages}
        answers = await self._scheduler.broadcast(
            msg=question, workers=[worker.address], on_error="ignore"
        )
        return next((answer["packages"] for answer in answers.values()), None)

    def hold(self, key: Any, holder: str) -> None:
        """Keep computing a task, as if a client called `holder` were waiting for it."""
        self._scheduler.client_desires_keys(keys=[key], client=holder)

    def release(self, holder: str) -> None:
        self._scheduler.remove_client(holder)
