"""Numba settings, in one place."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use. Kernels release the GIL, and Dask supplies the threads."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # Numba checks its cache against the kernel's own file only, and would keep running the old
    # version of anything imported. It files the cache under this name.
    function.__qualname__ += "_" + _digest_of_sources(Path(inspect.getfile(function)).parent)
    with suppress(RuntimeError):  # nowhere to write a cache: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """A function that only kernels call. It compiles sooner without an entry point for Python."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


@contextmanager
def on_first_compilation(announce: Callable[[], object]) -> Iterator[None]:
    """Call `announce` once if any thread starts compiling. Loading from the cache is silent."""
    first = threading.Lock()

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if first.acquire(blocking=False):
                announce()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@cache
def _digest_of_sources(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]
