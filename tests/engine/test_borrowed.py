"""A Dask input's chunks are loaded when they can be used, and not kept for a later pass."""

import time
import weakref

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.system import CPU_COUNT
from sklearn.naive_bayes import GaussianNB

import lsss_dask
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from toys import blobs

N_CHUNKS = 40 * max(CPU_COUNT, 3)

events = []  # "load" and "fit", in the order that they ended
alive = weakref.WeakValueDictionary()
most_alive = []


@pytest.fixture(autouse=True)
def _forget():
    for record in (events, alive, most_alive):
        record.clear()


@pytest.fixture(params=["threads", "cluster"])
def runner(request):
    return request.getfixturevalue("client") if request.param == "cluster" else None


def loaded(chunk):
    copy = chunk.copy()
    alive[id(copy)] = copy
    most_alive.append(len(alive))
    events.append("load")
    return copy


def fit(parts):
    time.sleep(0.1)  # idle threads would now load whatever they could
    events.append("fit")
    return sum(parts)


def total(chunk, offset=0):
    return chunk.sum() + offset


def two_passes(array):
    graph = Graph()
    model = graph.add("fit", fit, [graph.add("sample", total, c) for c in graph.borrow(array)])
    scores = [graph.add("score", total, chunk, model) for chunk in graph.borrow(array)]
    return Plan(graph, graph.reduce("merge", sum, scores), int)


def test_each_pass_loads_its_own_chunks_a_few_at_a_time(runner):
    values = np.arange(N_CHUNKS * 5)
    array = da.from_array(values, chunks=5).map_blocks(loaded, meta=values[:0])
    assert run(two_passes(array), runner) == values.sum() * (N_CHUNKS + 1)
    assert events == ["load"] * N_CHUNKS + ["fit"] + ["load"] * N_CHUNKS
    assert max(most_alive) < N_CHUNKS / 2


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x - x.mean(),
        lambda x: da.concatenate([x[7:], x[:7]]).rechunk(11),
        lambda x: dask.optimize((x + 1) * 2)[0],
        lambda x: x.persist(scheduler="sync"),
        lambda x: da.from_delayed(dask.delayed(np.arange)(9), (9,), int).rechunk(3),
        lambda x: dd.from_pandas(pd.DataFrame({"a": np.arange(30)}), 4).a.to_dask_array(True),
    ],
)
def test_copies_of_any_graph_compute_the_same(make, runner):
    array = make(da.arange(30, chunks=4) ** 2)
    expected = array.compute(scheduler="sync").sum() * (array.npartitions + 1)
    assert run(two_passes(array), runner) == pytest.approx(expected, abs=1)


def test_an_array_that_workers_rechunk_among_themselves(client):
    array = da.ones((12, 12), chunks=(12, 2)).rechunk((2, 12), method="p2p")
    assert run(two_passes(array), client) == 144 * 7


class SlowToFit(GaussianNB):
    def fit(self, X, y):
        fit([])
        return super().fit(X, y)


def test_a_submitted_array_waits_for_the_scorer(client, tmp_path):
    X, y = blobs(20_000, 2)
    source = da.from_array(X, chunks=(1000, -1)).map_blocks(loaded, meta=X[:0]), y
    settings = {"rule": "half", "scorer": SlowToFit(), "holdout": 0.5}
    job = lsss_dask.submit(
        "select", blobs(80, 1), source, out=tmp_path / "out", client=client, **settings
    )
    assert job.wait().n_source == 20_000
    # The sample may be drawn at once. The scoring pass loads its own 20 chunks afterwards.
    assert events[events.index("fit") :].count("load") >= 20
