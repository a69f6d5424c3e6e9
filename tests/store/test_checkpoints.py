"""A checkpoint gives back what was saved, or nothing."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from lsss_dask.data.rows import Rows
from lsss_dask.labels import Coded
from lsss_dask.store import checkpoints

FRAME = pd.DataFrame({"kind": pd.Categorical(["b", "a"]), "day": pd.to_datetime(["2020", None])})


def test_rows_come_back_whole(tmp_path):
    extra = {"Odd/Name": np.array([np.nan, np.inf]), "group": np.array([1, "x"], object)}
    rows = Rows(sp.csr_matrix(np.eye(2)), Coded(["042", 7], np.array([1, 0])), extra, FRAME, 5)
    checkpoints.save(str(tmp_path / "c"), "stamp", rows)
    found = checkpoints.load(str(tmp_path / "c"), "stamp", Rows)
    assert (found.y.tolist(), found.start, (found.X != rows.X).nnz) == ([7, "042"], 5, 0)
    np.testing.assert_equal(found.extra, extra)
    pd.testing.assert_frame_equal(found.frame, FRAME)


def test_a_frame_that_would_come_back_otherwise_is_not_resumed_from(tmp_path):
    path = str(tmp_path / "c")
    checkpoints.save(path, "stamp", Rows(np.eye(2), frame=FRAME.assign(mixed=[1, "x"])))
    assert checkpoints.load(path, "stamp", Rows) is None
    np.testing.assert_array_equal(checkpoints.load(path, None, Rows).X, np.eye(2))


def test_any_changed_byte_or_another_stamp_voids_it(tmp_path):
    path = tmp_path / "c"
    checkpoints.save(str(path), "stamp", Rows(np.eye(2)))
    assert checkpoints.load(str(path), "stam", Rows) is None
    content = path.read_bytes()
    for place in range(0, len(content), 7):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        assert checkpoints.load(str(path), "stamp", Rows) is None


@pytest.mark.parametrize(("late_values", "most_bytes"), [(0, 1.1), (300, 8.1)])
def test_few_values_take_a_byte_each_and_come_back_to_the_bit(tmp_path, late_values, most_bytes):
    rng = np.random.default_rng(0)
    scores = rng.choice([np.nan, -0.0, 0.0, *np.arange(100) / 99], 50_000)
    scores = np.r_[scores, rng.random(late_values)]
    checkpoints.save(str(tmp_path / "c"), "stamp", Rows(np.eye(2), extra={"score": scores}))
    found = checkpoints.load(str(tmp_path / "c"), "stamp", Rows).extra["score"]
    assert found.tobytes() == scores.tobytes()
    assert (tmp_path / "c").stat().st_size < most_bytes * len(scores)
