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

from lsss_dask.internals.numba_parts import NO_ENTRY_POINTS, NO_REFERENCE_COUNTS, cache_as_version

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use. Kernels release the GIL, and Dask supplies the threads."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write a cache: compile in each process
        cache_as_version(compiled, _digest_of_sources(Path(inspect.getfile(function)).parent))
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call; with no entry point for Python, it is quicker."""
    return cast(Function, numba.njit(error_model="numpy", **NO_ENTRY_POINTS)(function))


def borrowing(function: Function) -> Function:
    """Compile a subroutine without reference counts. It must neither make nor return an array."""
    options = NO_ENTRY_POINTS | NO_REFERENCE_COUNTS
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
