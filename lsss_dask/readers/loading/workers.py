"""Light passes over the parts of a large table, on the job's workers."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from dask.system import CPU_COUNT

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import current_client, run
from lsss_dask.readers.reading import Reading
from lsss_dask.store import files

Value = TypeVar("Value")

_TASKS_A_THREAD = 8  # in one round; between rounds the job renews its claim and may be cancelled


@dataclass(frozen=True)
class Workers:
    client: Any = None  # as jobs take it
    heartbeat: Callable[[], object] | None = None
    local: bool = False  # use this machine's threads, whatever the client

    @classmethod
    def of(cls, how: Reading) -> Self:
        return cls(how.client, how.scratch.heartbeat, how.local)

    def map(
        self, function: Callable[[Any], Value], items: Sequence[Any], *locations: str
    ) -> Iterator[Value]:
        """Yield the results in order, from the cluster if all its workers see the `locations`.

        Otherwise, or if no worker has joined yet, this machine's threads do the work.
        """
        with self._cluster() as client:
            if client and _all_see(client, locations):
                for batch in self._rounds(items, sum(client.nthreads().values())):
                    yield from _on_cluster(function, batch, locations, client)
                return
        with ThreadPoolExecutor(CPU_COUNT) as pool:
            for batch in self._rounds(items, CPU_COUNT):
                yield from pool.map(function, batch)

    def see(self, location: str) -> bool:
        """Whether every worker can read the location."""
        with self._cluster() as client:
            return client is None or _all_see(client, [location])

    @contextmanager
    def _cluster(self) -> Iterator[Any]:
        """Yield an open client if there is one with workers, or else None."""
        client = None if self.local else self.client or current_client()
        if client is None:
            yield None
            return
        from lsss_dask.engine.cluster.connection import connected

        with connected(client) as opened:
            yield opened if opened.nthreads() else None

    def _rounds(self, items: Sequence[Any], threads: int) -> Iterator[Sequence[Any]]:
        step = _TASKS_A_THREAD * max(threads, 1)
        for first in range(0, len(items), step):
            if self.heartbeat:
                self.heartbeat()
            yield items[first : first + step]


def _all_see(client: Any, locations: Sequence[str]) -> bool:
    """Whether every worker sees the locations. A path, unlike a URL, may be only on one machine."""
    paths = filter(files.is_local, locations)
    return all(all(client.run(os.path.exists, path, on_error="ignore").values()) for path in paths)


def _on_cluster(
    function: Callable[[Any], Value], items: Sequence[Any], locations: tuple[str, ...], client: Any
) -> list[Value]:
    graph = Graph()
    tasks = [graph.add("reading tables", function, graph.constant(item)) for item in items]
    last = graph.add("reading tables", list, tasks)
    return run(Plan(graph, last, list, inputs=locations), client, progress=False)
