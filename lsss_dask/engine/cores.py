"""Where the calling code is running, and how many threads it may use there."""

import sys
import threading
from contextlib import suppress
from typing import Any

from dask.system import CPU_COUNT

from lsss_dask.internals.dask_parts import worker_threads

_here = threading.local()


def usable_threads() -> int:
    """The threads for a task that the rest of its job waits for: its worker's, or this machine's.

    Call it inside the task. The number differs between runs, so it must not change the result.
    """
    worker = _current_worker()
    return worker_threads(worker) if worker else int(CPU_COUNT)


def mark_as_task_thread() -> None:
    _here.runs_tasks = True


def in_a_task() -> bool:
    return hasattr(_here, "runs_tasks") or _current_worker() is not None


def _current_worker() -> Any:
    if distributed := sys.modules.get("distributed"):  # no worker without it; slow to import
        with suppress(ValueError):
            return distributed.get_worker()
    return None
