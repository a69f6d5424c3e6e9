import lsss_dask


def test_every_public_name_loads():
    assert all(callable(getattr(lsss_dask, name)) for name in lsss_dask.__all__)
