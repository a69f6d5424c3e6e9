"""When kernels are compiled, and when they come from the cache."""

import importlib
import sys

import numba
import pytest

from lsss_dask import compiled

KERNEL = """
from lsss_dask.compiled import kernel
from example_constant import STEP

@kernel
def advance(x):
    return x + STEP
"""


@pytest.fixture
def fresh_run(tmp_path, monkeypatch):
    """Import and call a kernel as a new process would; give its result and the announcements."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "example_kernel.py").write_text(KERNEL)

    def run(step):
        (tmp_path / "example_constant.py").write_text(f"STEP = {step}")
        compiled._digest_of_sources.cache_clear()
        advance, announced = importlib.import_module("example_kernel").advance, []
        with compiled.on_first_compilation(lambda: announced.append(True)):
            results = advance(0), advance(0.5)
        del sys.modules["example_kernel"], sys.modules["example_constant"]
        return results, len(announced)

    return run


def test_compiling_is_announced_once_and_loading_is_not(fresh_run):
    assert fresh_run(1) == ((1, 1.5), 1)
    assert fresh_run(1) == ((1, 1.5), 0)


def test_a_change_to_an_imported_module_is_compiled(fresh_run):
    fresh_run(1)
    assert fresh_run(2) == ((2, 2.5), 1)
