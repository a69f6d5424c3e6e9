"""Computing a graph on this machine's cores, with Dask's threaded scheduler."""

import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any

from dask.local import MultiprocessingPoolExecutor, get_async
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from lsss_dask.engine.plan import Plan
from lsss_dask.engine.progress import status_of
from lsss_dask.errors import JobError
from lsss_dask.store.journal import Status

_BLAME = "`sklearn.utils.parallel.delayed` should be used with"

_here = threading.local()


def in_a_task() -> bool:
    return hasattr(_here, "in_a_task")


@contextmanager
def on_threads(plan: Plan[Any]) -> Iterator["_OnThreads"]:
    if plan.output:
        plan.output.claim()
    libraries = ThreadpoolController()
    # One more thread runs the scheduler, so that the caller can watch and stop it. This pool's
    # threads do not keep Python alive, so Ctrl-C need not wait for a long fit.
    pool = ThreadPool(CPU_COUNT + 1, _prepare_thread, (libraries,))
    with _PROCESS_SETTINGS.held(libraries):
        execution = _OnThreads(plan, pool)
        try:
            yield execution
        finally:
            execution.stopped.set()
            pool.close()
            if execution.outcome.ready():  # after a failure, let the other tasks save their work
                pool.join()


def _prepare_thread(libraries: ThreadpoolController) -> None:
    _here.in_a_task = True
    libraries.select(user_api="openmp").limit(limits=1)  # OpenMP keeps this for each thread


class _OnThreads:
    def __init__(self, plan: Plan[Any], pool: ThreadPool) -> None:
        self.graph, self.stopped = plan.graph, threading.Event()
        self.done: Counter[object] = Counter()
        self.outcome = pool.apply_async(self._compute, (plan.last.key, pool))

    def _compute(self, key: Any, pool: ThreadPool) -> Any:
        submit = MultiprocessingPoolExecutor(pool).submit
        callbacks = [(None, None, self._before_task, self._after_task, None)]
        return get_async(submit, CPU_COUNT, self.graph.tasks(), key, callbacks=callbacks)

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


@contextmanager
def _warning_filters_kept() -> Iterator[None]:
    """scikit-learn empties and refills the filters as it fits. From two threads at once that can
    lose the user's, and then it blames them, wrongly, for misusing joblib."""

    def show_unless_blame(message: Any, *details: Any, **more: Any) -> None:
        if not str(message).startswith(_BLAME):
            show(message, *details, **more)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _BLAME)
        show, warnings.showwarning = warnings.showwarning, show_unless_blame
        yield


class _ProcessSettings:
    """What is set for the whole process while any job runs, and put back after the last."""

    def __init__(self) -> None:
        self._lock, self._n_jobs, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self, libraries: ThreadpoolController) -> Iterator[None]:
        with self._lock:
            self._n_jobs += 1
            if self._n_jobs == 1:  # tasks already fill the cores, so BLAS gets one thread
                self._undo.enter_context(libraries.select(user_api="blas").limit(limits=1))
                self._undo.enter_context(_warning_filters_kept())
        try:
            yield
        finally:
            with self._lock:
                self._n_jobs -= 1
                if self._n_jobs == 0:
                    self._undo.close()


_PROCESS_SETTINGS = _ProcessSettings()
