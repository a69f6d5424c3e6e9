import pytest

import lsss_dask

pytestmark = pytest.mark.slow


def test_the_commands_own_workers_give_the_local_result(job, processes, out):
    status, _, errors = processes.command(*job.words(out), "--workers", 2)
    assert (status, "Traceback" in errors) == (0, False)
    assert "Dashboard: http://127.0.0.1:" in errors
    job.check(lsss_dask.open_result(out))
