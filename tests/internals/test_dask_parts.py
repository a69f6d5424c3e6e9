"""These fail if Dask changes a private part that we use."""

import operator
import sys
from importlib.metadata import version

import dask.array as da
import distributed
import pytest
import scipy.sparse as sp
from dask.task_spec import DataNode, Task

from lsss_dask.internals import dask_parts
from lsss_dask.internals.dask_parts import SchedulerView


def on_scheduler(client, function):
    return client.run_on_scheduler(lambda dask_scheduler: function(SchedulerView(dask_scheduler)))


def test_graphs_and_collections():
    nodes = dask_parts.as_nodes({"a": 1, "b": (operator.neg, "a")})
    assert isinstance(nodes["a"], DataNode)
    assert (nodes["b"].dependencies, nodes["b"]({"a": 1})) == ({"a"}, -1)
    array = da.ones((4, 4), chunks=(4, 1))
    assert sp.issparse(dask_parts.chunk_like(array.map_blocks(sp.csr_matrix)))
    assert dask_parts.has_peer_shuffle(array.rechunk((1, 4), method="p2p").dask)
    assert not dask_parts.has_peer_shuffle(array.rechunk((1, 4), method="tasks").dask)


def test_what_each_process_has(client):
    async def ask_worker(dask_scheduler):
        view = SchedulerView(dask_scheduler)
        (worker,) = view.workers().values()
        return await view.installed_on(worker, ["numpy", "absent"])

    here = dask_parts.installed_here(["numpy", "absent"])
    assert (here["numpy"], here["absent"]) == (version("numpy"), None)
    assert here["python"].startswith(f"3.{sys.version_info.minor}.")
    assert here.items() <= dask_parts.installed_on_scheduler(client, ["numpy", "absent"]).items()
    assert here.items() <= client.run_on_scheduler(ask_worker).items()
    threads = client.submit(lambda: dask_parts.worker_threads(distributed.get_worker()))
    assert threads.result() == 3


def test_a_tasks_state_and_the_error_behind_it(client):
    first = Task("divide", operator.truediv, 1, 0)
    tasks = {"divide": first, "negate": Task("negate", operator.neg, first.ref())}
    future = client.get(tasks, "negate", sync=False)
    with pytest.raises(ZeroDivisionError):
        future.result()
    assert on_scheduler(client, lambda view: view.state_of("negate")) == "erred"
    assert on_scheduler(client, lambda view: view.state_of("unknown")) is None
    assert isinstance(on_scheduler(client, lambda view: view.error_of("negate")), ZeroDivisionError)


def test_a_held_task_outlives_its_future(client):
    def state():
        client.submit(int, pure=False).result()  # the scheduler has now heard all that came before
        return on_scheduler(client, lambda view: (view.state_of(key), view.n_pending("held")))

    key = ("held", 0)
    future = client.submit(int, key=key, workers=["nobody"])
    assert state() == ("no-worker", 1)
    on_scheduler(client, lambda view: view.hold(key, "holder"))
    future.release()
    assert state() == ("no-worker", 1)
    on_scheduler(client, lambda view: view.release("holder"))
    assert state() == (None, 0)
    assert not on_scheduler(client, SchedulerView.is_stalled)
