"""What Numba does not promise to keep: how it names its cache, and how to skip entry points."""

from typing import Any

# Options of `njit` for a function that Python never calls.
NO_ENTRY_POINTS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def cache_as_version(dispatcher: Any, version: str) -> None:
    """Cache a jitted function apart from other versions. RuntimeError if no folder can be written.

    `cache=True` checks the function's own file only, and would keep running the old code of
    anything imported. Numba files its cache under the function's qualified name.
    """
    dispatcher.py_func.__qualname__ += f"_{version}"
    dispatcher.enable_caching()
