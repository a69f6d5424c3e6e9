"""These fail when Numba changes what the kernels' settings rely on."""

import numba

from lsss_dask.internals.numba_parts import NO_ENTRY_POINTS, cache_as_version


def test_each_version_has_a_cache_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def is_loaded(version):
        double = numba.njit(lambda x: 2 * x)
        cache_as_version(double, version)
        assert double(2) == 4
        return bool(double.stats.cache_hits)

    assert [is_loaded(version) for version in "aaba"] == [False, True, False, True]


def test_entry_points_are_left_out():
    def n_functions(**options):
        double = numba.njit("int64(int64)", **options)(lambda x: 2 * x)
        return double.inspect_llvm(double.signatures[0]).count("\ndefine ")

    assert n_functions(**NO_ENTRY_POINTS) == 1 < n_functions()
