import threading
import time
from concurrent.futures import ThreadPoolExecutor

from lsss_dask.models.lightgbm_threads import lightgbm_threads


def test_different_counts_never_overlap():
    running = []

    def call(count):
        with lightgbm_threads(count):
            running.append(count)
            time.sleep(0.001)
            seen = set(running)
            running.remove(count)
        return seen

    counts = [1, 1, 4, 1, 2, 4] * 10
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, counts)) == [{count} for count in counts]


def test_equal_counts_run_together():
    all_inside = threading.Barrier(3, timeout=60)

    def call(_):
        with lightgbm_threads(1):
            return all_inside.wait()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(call, range(3))) == [0, 1, 2]
