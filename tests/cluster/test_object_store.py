"""Inputs and outputs on a real S3 server process."""

import io
import socket

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import s3fs

import lsss_dask
from lsss_dask.data.options import ReadOptions
from lsss_dask.engine.cluster import compatibility
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.readers.inputs import open_inputs
from toys import blobs

pytestmark = pytest.mark.slow

SECRET = "not-for-graphs-or-logs"


@pytest.fixture
def bucket(processes, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    processes.start("-m", "moto.server", "--host", "127.0.0.1", "--port", port)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    processes.until(listening)
    s3fs.S3FileSystem.clear_instance_cache()
    fs = s3fs.S3FileSystem(use_listings_cache=False)
    fs.mkdir("bucket")
    return fs


def test_a_submitted_job_reads_and_writes_s3_and_leaks_no_secret(
    job, processes, bucket, tmp_path, monkeypatch
):
    graphs, sealed = [], compatibility.sealed
    monkeypatch.setattr(compatibility, "sealed", lambda *a: graphs.append(sealed(*a)) or graphs[-1])
    processes.scheduler(), processes.worker()
    inputs = job.store("s3://bucket/in", *job.arrays)
    job.check(job.submit("s3://bucket/out", processes.address, inputs).wait())
    assert lsss_dask.status("s3://bucket/out").state == "done"
    assert not bucket.find("bucket/out/job/work")

    written = [*map(bucket.cat_file, bucket.find("bucket/out")), cloudpickle.dumps(graphs[0])]
    written += [log.read_bytes() for log in tmp_path.glob("*.log")]
    assert not any(SECRET.encode() in content for content in written)
    for out, message in [
        ("s3://bucket/out", "already holds a result"),
        ("s3://bucket/in/1", "overlaps"),
        ("s3://no-such-bucket/out", "cannot be written"),
        (f"s3://key:{SECRET}@bucket/new", "password"),
    ]:
        with pytest.raises(lsss_dask.InputError, match=message) as caught:
            job.submit(out, processes.address, inputs)
        assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("columns", "label"),
    [((), 1), (("x1", "x2", "x7"), [1, None] + [2] * 199_998)],
    ids=["all", "some"],
)
def test_a_pass_over_parquet_fetches_little_more_than_its_columns(
    bucket, monkeypatch, columns, label
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200_000, 8))).add_prefix("x").assign(y=label, site="a")
    bucket.pipe_file("bucket/a.parquet", content := frame.to_parquet(row_group_size=10_000))
    footer, used = pq.read_metadata(io.BytesIO(content)), {*(columns or frame), "y", "site"}
    chunks = (footer.row_group(i).column(j) for i in range(20) for j in range(10))
    needed = sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in used)
    fetched, call = [], s3fs.S3FileSystem._call_s3

    async def counted(self, method, *arguments, **keywords):
        answer = await call(self, method, *arguments, **keywords)
        fetched.append(answer["ContentLength"] if method == "get_object" else 0)
        return answer

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counted)
    options = ReadOptions(label="y", group="site", columns=columns)
    [data] = open_inputs([("source", "s3://bucket/a.parquet")], options)
    planning, fetched[:] = sum(fetched), []
    blocks = Graph().blocks(data, block_rows(data))
    assert sum(len(rows) for block in blocks for rows in block) == frame.y.count()
    assert planning < 0.1 * needed
    assert needed <= sum(fetched) <= 1.2 * needed


def test_a_folder_of_parts_is_written_to_s3_and_replaced_only_if_asked(bucket):
    X, y = blobs(300)
    model, folder = lsss_dask.fit(blobs(40, 1), (X, y)), "s3://bucket/predictions.parquet/"
    for rows, overwrite in [(X, False), (X[:100], True)]:
        lsss_dask.predict(model, rows, folder, overwrite=overwrite)
        names = sorted(bucket.find("bucket"))
        assert [name.rpartition("/")[2] for name in names] == ["_SUCCESS", "part-00000.parquet"]
        written = pd.read_parquet(io.BytesIO(bucket.cat_file(names[1])))
        np.testing.assert_array_equal(written.prediction, model.predict(rows))
    with pytest.raises(lsss_dask.InputError, match="exists"):
        lsss_dask.predict(model, X, folder)
