"""Light passes over the parts of a large table, on the job's workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from dask.system import CPU_COUNT

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import current_client, run

Value = TypeVar("Value")

_TASKS_A_THREAD = 8  # in one round; between rounds the job renews its claim and may be cancelled


@dataclass(frozen=True)
class Workers:
    client: Any = None  # as jobs take it
    heartbeat: Callable[[], object] | None = None
    local: bool = False  # use this machine's threads, whatever the client

    def map(
        self, function: Callable[[Any], Value], items: Sequence[Any], *locations: str
    ) -> Iterator[Value]:
        """The results in order. A cluster with no worker yet is not waited for."""
        client = None if self.local else self.client or current_client()
        if client is not None:
            from lsss_dask.engine.cluster import connected

            with connected(client) as opened:
                if threads := sum(opened.nthreads().values()):
                    for batch in self._rounds(items, threads):
                        yield from _on_cluster(function, batch, locations, opened)
                    return
        with ThreadPoolExecutor(CPU_COUNT) as pool:
            for batch in self._rounds(items, CPU_COUNT):
                yield from pool.map(function, batch)

    def _rounds(self, items: Sequence[Any], threads: int) -> Iterator[Sequence[Any]]:
        step = _TASKS_A_THREAD * threads
        for first in range(0, len(items), step):
            if self.heartbeat:
                self.heartbeat()
            yield items[first : first + step]


def _on_cluster(
    function: Callable[[Any], Value], items: Sequence[Any], locations: tuple[str, ...], client: Any
) -> list[Value]:
    graph = Graph()
    tasks = [graph.add("reading tables", function, graph.constant(item)) for item in items]
    last = graph.add("reading tables", list, tasks)
    return run(Plan(graph, last, list, inputs=locations), client, progress=False)
