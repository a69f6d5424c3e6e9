"""What a running job may use, and what it leaves as it was."""

import warnings

from dask.system import CPU_COUNT
from threadpoolctl import threadpool_info, threadpool_limits

from lsss_dask.engine.cores import usable_threads
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run


def computed(function, n_tasks=1, client=None):
    graph = Graph()
    tasks = [graph.add("working", function) for _ in range(n_tasks)]
    return run(Plan(graph, graph.add("finishing", list, tasks), list), client)


def test_a_task_may_use_the_threads_of_its_worker_or_machine(client):
    assert computed(usable_threads) == [CPU_COUNT]
    assert computed(usable_threads, client=client) == [3]


def test_blas_has_one_thread_during_a_job_only():
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        assert computed(blas_threads) == [{1}]
        assert blas_threads() == {2}


def test_the_users_filters_are_put_back_after_a_task_loses_them():
    before = list(warnings.filters)
    computed(warnings.resetwarnings, n_tasks=4)
    assert warnings.filters == before != []
