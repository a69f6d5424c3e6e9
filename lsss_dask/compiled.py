"""Numba settings, in one place."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use. Kernels release the GIL, and Dask supplies the threads."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write a cache: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)
