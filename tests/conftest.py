from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="module")
def client():
    """Of a cluster inside this process: one worker with three threads."""
    import distributed

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=3, processes=False, **loopback
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as opened,
    ):
        yield opened
