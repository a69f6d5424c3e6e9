"""Python processes that start with the large libraries imported, which is most of their work."""

import multiprocessing
import os
import runpy
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
# Nothing of ours, so that each process can still be given another lsss-dask, or none.
_CONTEXT.set_forkserver_preload(
    ["distributed.cli.dask_worker", "lightgbm", "numba", "pandas", "sklearn.ensemble", "zarr"]
)


class Forked:
    """`python -m module arguments`, with those of `subprocess.Popen`'s methods that tests use."""

    def __init__(self, module, arguments, environment, log):
        self._process = _CONTEXT.Process(target=_run, args=(module, arguments, environment, log))
        self._process.start()
        self.pid, self.kill, self.wait = self._process.pid, self._process.kill, self._process.join

    def poll(self):
        return self._process.exitcode


def _run(module, arguments, environment, log):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(log.parent)
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    with open(log, "w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__")
