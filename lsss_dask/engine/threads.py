"""Computing a graph on this machine's cores, with Dask's threaded scheduler."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any

import dask.threaded
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from lsss_dask.engine.borrowed import with_gated_loads
from lsss_dask.engine.cores import mark_as_task_thread
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.process_settings import filters_kept, one_blas_thread, reuse_freed_buffers
from lsss_dask.engine.progress import status_of
from lsss_dask.errors import JobError
from lsss_dask.store.journal import Status


@contextmanager
def on_threads(plan: Plan[Any]) -> Iterator["_OnThreads"]:
    if plan.output:
        plan.output.claim()
    reuse_freed_buffers()
    libraries = ThreadpoolController()
    # These pools' threads do not keep Python alive, so Ctrl-C need not wait for a long fit.
    pool = ThreadPool(CPU_COUNT, _prepare_thread, (libraries,))
    scheduling = ThreadPool(1)  # so that the caller is free to watch and stop the job
    with one_blas_thread(libraries), filters_kept():
        execution = _OnThreads(plan, pool, scheduling)
        try:
            yield execution
        finally:
            execution.stopped.set()
            pool.close()
            scheduling.close()
            if execution.outcome.ready():  # after a failure, let the other tasks save their work
                pool.join()


def _prepare_thread(libraries: ThreadpoolController) -> None:
    mark_as_task_thread()
    libraries.select(user_api="openmp").limit(limits=1)  # OpenMP keeps this for each thread


class _OnThreads:
    def __init__(self, plan: Plan[Any], pool: ThreadPool, scheduling: ThreadPool) -> None:
        self.graph, self.stopped = plan.graph, threading.Event()
        self.done: Counter[object] = Counter()
        self.outcome = scheduling.apply_async(self._compute, (plan.last.key, pool))

    def _compute(self, key: Any, pool: ThreadPool) -> Any:
        own, borrowed = with_gated_loads(self.graph)
        callbacks = [(None, None, self._before_task, self._after_task, None)]
        return dask.threaded.get(borrowed | own, key, pool=pool, callbacks=callbacks)

    def _before_task(self, *_: object) -> None:
        if self.stopped.is_set():
            raise JobError("the job was stopped")

    def _after_task(self, key: Any, *_: object) -> None:
        self.done[key[0] if isinstance(key, tuple) else key] += 1

    def wait(self, seconds: float) -> bool:
        self.outcome.wait(seconds)
        return self.outcome.ready()

    def status(self) -> Status:
        stages = self.graph.stages
        return status_of(stages, {stage: self.done[self.graph.group(stage)] for stage in stages})

    def value(self) -> Any:
        return self.outcome.get()
