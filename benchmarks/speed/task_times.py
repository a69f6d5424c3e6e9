"""Run a job's tasks one at a time, and print the fields of `cluster_estimate.Profile`.

usage: task_times.py '[NAME, INPUTS, OPTIONS]'
"""

import gc
import importlib
import json
import sys
import time
from typing import Any


def main(name: str, inputs: list[str], options: dict[str, Any]) -> None:
    gc.disable()  # as the command line does while it imports
    import dask
    from threadpoolctl import threadpool_limits

    from lsss_dask.engine import cores
    from lsss_dask.engine.process_settings import reuse_freed_buffers
    from lsss_dask.results import JOBS
    from lsss_dask.store.journal import FINISHED

    planner = getattr(importlib.import_module(f"lsss_dask.{JOBS[name]}.{name}"), f"plan_{name}")
    plan = planner(*inputs, **{"out": None, **options}, overwrite=True)
    tasks, client = plan.graph.tasks(), time.process_time()
    starts, ends = [], {}

    def after(key: Any, *_: object) -> None:
        waited = max((ends.get(each, 0) for each in tasks[key].dependencies), default=0)
        ends[key] = waited + time.process_time() - starts[-1]

    if plan.output:
        plan.output.claim()
    reuse_freed_buffers()
    cores.CPU_COUNT = 1  # or LightGBM's waiting threads would count as work
    callbacks = [(None, None, lambda *_: starts.append(time.process_time()), after, None)]
    with threadpool_limits(1):
        dask.get(tasks, plan.last.key, callbacks=callbacks)
    if plan.output:
        plan.output.journal.end(FINISHED)
    print([client, max(ends.values()), time.process_time() - client, len(ends)])


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
