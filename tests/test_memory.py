"""Peak memory at the documented limits, and as the source grows. Each job has its own process."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from toys import blobs, store

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's own count"),
]

WORKER_MIB = 1024  # the most that the manual expects of a worker with two threads

JOB = """
import re, sys, dask.system
dask.system.CPU_COUNT = 2
import lsss_dask
target, source, out, rule = sys.argv[1:]
lsss_dask.select(target, source, rule, out=out, overwrite=True)
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10)
"""


def peak_mib(folder, target, source, chunk_rows, rule="auto"):
    name = len(source[1])
    paths = store(folder / f"t{name}", *target), store(folder / f"s{name}", *source, chunk_rows)
    return int(subprocess.check_output([sys.executable, "-c", JOB, *paths, folder / "out", rule]))


def test_a_thousand_classes(tmp_path):
    def rows(n_rows, seed):
        y = np.arange(n_rows) % 1000
        centres = np.random.default_rng(0).normal(size=(1000, 4))
        return centres[y] + np.random.default_rng(seed).normal(size=(n_rows, 4)) / 3, y

    assert peak_mib(tmp_path, rows(5000, 1), rows(6000, 2), 2000) < WORKER_MIB


def test_five_thousand_features(tmp_path):
    assert peak_mib(tmp_path, blobs(200, 1, 5000), blobs(6000, 2, 5000), 400) < WORKER_MIB


def test_memory_does_not_grow_with_the_source(tmp_path):
    X, y = blobs(500_000, 2, 16)
    # The first run may compile the kernels, so it is not the smaller of the two that count.
    sources = [(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 2, 12)]
    _, few, many = (peak_mib(tmp_path, blobs(100, 1, 16), s, 50_000, "half") for s in sources)
    assert many < few + 100
