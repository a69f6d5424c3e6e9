"""What a running job may use, and what it leaves as it was."""

import sys
import warnings

import pytest
from dask.system import CPU_COUNT
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from lsss_dask.engine import threads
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


@pytest.fixture
def eager_switching(monkeypatch):
    monkeypatch.setattr(threads, "CPU_COUNT", 4)
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("eager_switching")
def test_the_users_filters_hold_while_scikit_learn_runs_on_many_threads():
    def warn():
        Parallel()(delayed(warnings.warn)("unwanted") for _ in range(300))
        warnings.warn("worth hearing", stacklevel=1)
        return warnings.showwarning

    with warnings.catch_warnings(record=True) as heard:
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "unwanted")
        before = list(warnings.filters)
        assert set(computed(warn, n_tasks=8)) == {warnings.showwarning}
        assert (type(warnings.filters), warnings.filters) == (list, before)
    assert [str(each.message) for each in heard] == ["worth hearing"] * 8
