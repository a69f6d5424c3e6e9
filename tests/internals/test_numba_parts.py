"""These fail when Numba changes what the kernels' settings rely on."""

import subprocess
import sys

import numba
import pytest

from lsss_dask.internals.numba_parts import NO_ENTRY_POINTS, cache_as_version


def test_each_version_has_a_cache_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def is_loaded(version):
        double = numba.njit(lambda x: 2 * x)
        cache_as_version(double, version)
        assert double(2) == 4
        return bool(double.stats.cache_hits)

    assert [is_loaded(version) for version in "aaba"] == [False, True, False, True]


def test_two_processes_that_save_at_once_keep_their_signatures_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def as_in_a_new_process():
        halve = numba.njit(lambda x: x / 2)
        cache_as_version(halve, "a")
        return halve

    # Each finds the cache empty, and so would take the first free name.
    as_in_a_new_process()(3)
    first = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    for path in first:
        path.unlink()
    as_in_a_new_process()(3.0)
    assert first
    assert not first.keys() & set(tmp_path.rglob("*.nb?"))
    for path, content in first.items():
        path.write_bytes(content)
    halve = as_in_a_new_process()
    assert (halve(3), halve(5.0), len(halve.stats.cache_hits)) == (1.5, 2.5, 2)


@pytest.mark.slow
def test_a_cached_function_runs_in_a_process_that_never_loads_the_compiler(tmp_path):
    (tmp_path / "example.py").write_text(
        "import sys, numpy as np\n"
        "from lsss_dask.compiled import kernel\n"
        "@kernel\n"
        "def ones(n): return np.ones(n)\n"
        "print(ones(3).sum(), 'numba.np.linalg' in sys.modules)"
    )
    command = [sys.executable, tmp_path / "example.py"]
    printed = [subprocess.check_output(command, text=True).split() for _ in range(2)]
    assert printed == [["3.0", "True"], ["3.0", "False"]]


def test_entry_points_are_left_out():
    def n_functions(**options):
        double = numba.njit("int64(int64)", **options)(lambda x: 2 * x)
        return double.inspect_llvm(double.signatures[0]).count("\ndefine ")

    assert n_functions(**NO_ENTRY_POINTS) == 1 < n_functions()
