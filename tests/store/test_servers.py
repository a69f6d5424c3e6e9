"""A store behind a web server on this machine, which is sometimes busy."""

import functools
import http.server
import threading
from collections import Counter

import numpy as np
import pytest

from lsss_dask import InputError, JobError
from lsss_dask.data.options import ReadOptions
from lsss_dask.readers.inputs import open_inputs
from lsss_dask.store import retrying
from toys import blobs, store

X, Y = blobs(300)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Reads the store, while `refusal(path, nth request for it)` may give an error's number."""
    monkeypatch.setattr(retrying, "PAUSES", (0, 0))
    store(tmp_path / "s.zarr", X, Y, chunk_rows=100)
    asked, refusals = Counter(), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_head(self):
            asked[self.path] += 1
            status = refusals[0](self.path, asked[self.path])
            return self.send_error(status) if status else super().send_head()

    def load(refusal):
        refusals.append(refusal)
        url = f"http://127.0.0.1:{server.server_port}/s.zarr"
        return open_inputs([("the store", url)], ReadOptions())[0].load()

    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield load
        server.shutdown()


def test_every_request_may_be_turned_away_twice(load):
    rows = load(lambda path, nth: (None, 503, 429)[nth % 3])
    np.testing.assert_array_equal(rows.X, X)
    np.testing.assert_array_equal(rows.y, Y)


@pytest.mark.parametrize("file", ["X/c/1/0", "y/zarr.json", "s.zarr/zarr.json"])
def test_a_server_that_stays_busy_is_named(load, file):
    with pytest.raises(JobError, match=r"stayed busy \(503"):
        load(lambda path, _: path.endswith(file) and 503)


def test_a_refusal_is_not_damage(load):
    with pytest.raises(JobError, match="could not be fetched: 403"):
        load(lambda path, _: path.endswith("X/c/1/0") and 403)


def test_a_chunk_that_the_server_lacks_is_missing(load):
    with pytest.raises(InputError, match="chunk is missing"):
        load(lambda path, _: path.endswith("y/c/1") and 404)
