"""Sparing local worker processes their imports, which are most of their start-up."""

import multiprocessing
import os
import sys
from collections.abc import Sequence

import dask.config

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def import_for_workers(modules: Sequence[str]) -> None:
    """Start importing `modules`, in the background, in the server that workers are forked from.

    The workers then share one import. It sets up the whole process, so it is for programs only.
    """
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return  # as on Windows, where Dask starts each worker afresh
    from multiprocessing import forkserver

    os.environ.update(_ONE_THREAD)  # as Dask would, but libraries read these when imported
    os.environ.update(PYTHONPATH=os.pathsep.join(sys.path), PYTHONSAFEPATH="1")  # import as we do
    multiprocessing.set_forkserver_preload(["distributed", *modules])
    forkserver.ensure_running()
    dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
