"""Real `dask scheduler` and `dask worker` processes on loopback, and jobs to run on them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import lsss_dask
from cluster.forked import Forked
from toys import assert_same_selection, blobs, store

HERE = Path(__file__).parent


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.brake, self.scheduler_file = folder / "brake", folder / "scheduler.json"
        self.environment = {
            "BRAKE": str(self.brake),
            "PYTHONPATH": os.pathsep.join([str(HERE), *sys.path]),
        }

    def start(self, *arguments, **options):
        with open(self._next_log(), "w") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.folder} | options
            command, environment = map(str, arguments), os.environ | self.environment
            self.started.append(
                subprocess.Popen([sys.executable, *command], env=environment, **options)
            )
        return self.started[-1]

    def _next_log(self):
        return self.folder / f"process-{len(self.started)}.log"

    def _dask(self, *arguments):
        loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        if "DASK_CONFIG" in self.environment:  # which Dask reads when it is imported
            return self.start("-m", "dask", *arguments, *loopback)
        words, environment = [*map(str, arguments), *loopback], os.environ | self.environment
        self.started.append(Forked("dask", words, environment, self._next_log()))
        return self.started[-1]

    def scheduler(self, *more):
        self.scheduler_file.unlink(missing_ok=True)
        process = self._dask(
            "scheduler", "--port", 0, "--scheduler-file", self.scheduler_file, *more
        )
        self.until(lambda: self.scheduler_file.exists() and self.scheduler_file.stat().st_size)
        self.address = json.loads(self.scheduler_file.read_text())["address"]
        return process

    def worker(self, preload="import brake", *more):
        script = self.folder / f"preload_{len(self.started)}.py"
        script.write_text(preload)
        return self._dask(
            "worker", self.address, "--nthreads", 1, "--no-nanny", "--preload", script, *more
        )

    def command(self, *arguments):
        """Run lsss-dask to its end; return its exit status, stdout and stderr."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.start("-m", "lsss_dask_cli", *arguments, **pipes)
        printed = process.communicate(timeout=120)
        return process.returncode, *printed

    def held(self):
        """Wait for a process that the brake is holding in the middle of a task, and return it."""

        def found():
            running = (process for process in self.started if process.poll() is None)
            return [each for each in running if Path(f"{self.brake}.{each.pid}").exists()]

        self.until(found)
        return found()[0]

    def saved(self):
        """The checkpoints written so far, by any process."""
        log = Path(f"{self.brake}.log")
        return log.read_text().splitlines() if log.exists() else []

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)

    @staticmethod
    def kill(*processes):
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.kill(*started.started)


class Job:
    """A job on stored inputs, with the result of an undisturbed local run."""

    def __init__(self, kind, folder):
        self.kind = kind
        first = blobs(60 if kind == "select" else 5000, 1, n_features=3)
        X, y = blobs(25_000, 2, n_features=3)
        X[:1500], y[:1500] = X[:1500] / 4 + [4, -1, 3], 1  # where the others have class 0
        self.inputs = self.store(folder, first, (X, y))
        self.arrays = first, (X, y)
        self.expected = getattr(lsss_dask, kind)(*self.arguments(self.arrays))

    @staticmethod
    def store(folder, *pairs):
        return [store(f"{folder}/{i}", *pair, chunk_rows=4096) for i, pair in enumerate(pairs)]

    def arguments(self, inputs):
        return inputs if self.kind == "select" else [list(inputs)]

    def submit(self, out, client, inputs=None):
        return lsss_dask.submit(
            self.kind, *self.arguments(inputs or self.inputs), out=out, client=client
        )

    def words(self, out, inputs=None):
        first, second = inputs or self.inputs
        named = (
            ["--target", first, "--source", second] if self.kind == "select" else [first, second]
        )
        return [self.kind, *named, "--out", out]

    def check(self, result):
        if self.kind == "select":
            assert_same_selection(result, self.expected)
            return
        assert not np.asarray(result.masks[1]).all()
        for ours, theirs in zip(result.masks, self.expected.masks, strict=True):
            np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs))


@pytest.fixture(scope="session", params=["select", "clip"])
def job(request, tmp_path_factory):
    return Job(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
