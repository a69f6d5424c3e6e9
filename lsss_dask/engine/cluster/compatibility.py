"""Checks that every process of a cluster runs the same code and sees the same paths."""

import pickle
import socket
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import cloudpickle
from dask.task_spec import Task, TaskRef
from threadpoolctl import ThreadpoolController

from lsss_dask import __version__
from lsss_dask.engine.code import DIGEST, MODEL_LIBRARIES
from lsss_dask.engine.process_settings import filters_kept, one_blas_thread, reuse_freed_buffers
from lsss_dask.errors import InputError, JobError
from lsss_dask.internals.dask_parts import installed_here
from lsss_dask.store import files
from lsss_dask.store.journal import Journal
from lsss_dask.store.shortages import naming_shortages

#: Tasks and models travel as pickles, which these must read exactly as they were written.
PACKAGES = ("lsss-dask", *MODEL_LIBRARIES, "dask", "distributed")

_UNPICKLING = threading.Lock()  # it imports, and threads that import at once can trip each other


@cache
def own_versions() -> dict[str, Any]:
    return installed_here(PACKAGES)


def require_versions(who: str, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    compared = [(name, found.get(name), wanted[name]) for name in PACKAGES]
    compared.append(("Python", _minor(found["python"]), _minor(wanted["python"])))
    for name, theirs, ours in compared:
        if theirs is None and ours is not None:
            raise JobError(f"{who} does not have the package {name} installed")
        if theirs != ours:
            raise JobError(f"{who} has {name} version {theirs}, and the client has {ours}")


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def code_check() -> Callable[[str], None]:
    """A function that refuses a process whose lsss-dask is not this one.

    It is a closure so that it travels by value, and relies on nothing being installed there.
    """
    version, digest = __version__, DIGEST

    def check(who: str) -> None:
        try:
            import lsss_dask
        except ImportError as error:
            raise ImportError(f"{who} does not have the package lsss-dask: {error}") from None
        if lsss_dask.__version__ != version:
            raise ImportError(
                f"{who} has lsss-dask version {lsss_dask.__version__}, and the client has {version}"
            )
        try:
            from lsss_dask.engine.code import DIGEST as theirs
        except ImportError:
            theirs = "unknown"
        if theirs != digest:
            raise ImportError(
                f"{who} runs different code for lsss-dask version {version} than the client "
                f"(digest {theirs} against {digest}); install one copy everywhere, and restart "
                "the cluster"
            )

    return check


def require_view(inputs: Sequence[str], journal: Journal | None) -> None:
    """Raise unless this worker sees the inputs and the job owns its output. It runs first."""
    for location in inputs:
        if not files.exists(location):
            raise InputError(
                f"{_this_worker()} cannot see {location}; every worker needs it at the same path "
                "or URL"
            )
    if journal:
        journal.require_ownership()


def _this_worker() -> str:
    return f"a worker on {socket.gethostname()}"


def sealed(nodes: Iterable[Any], first: Any) -> dict[Any, Task]:
    """Wrap tasks to run after `first`, and to check the worker before unpickling anything of ours.

    Workers may join at any time, and one that is sent a task that it cannot unpickle dies without
    a word. So `unseal` too travels by value.
    """
    check = code_check()

    def unseal(wanted: dict[str, Any], seal: bytes, *values: Any) -> Any:
        check("a worker")
        from lsss_dask.engine.cluster.compatibility import run_sealed

        return run_sealed(wanted, seal, values)

    def seal(node: Any, *waits_for: Any) -> Task:
        keys = [*node.dependencies, *waits_for]
        content = cloudpickle.dumps((node, keys))
        return Task(node.key, unseal, own_versions(), content, *map(TaskRef, keys))

    return {first.key: seal(first)} | {node.key: seal(node, first.key) for node in nodes}


def run_sealed(wanted: Mapping[str, Any], seal: bytes, values: Sequence[Any]) -> Any:
    require_versions(_this_worker(), own_versions(), wanted)
    reuse_freed_buffers()
    with _UNPICKLING:
        node, keys = pickle.loads(seal)
        libraries = _thread_pools()
    # Shortages are named here, since an error's causes do not travel.
    with one_blas_thread(libraries), filters_kept(), naming_shortages():
        return node(dict(zip(keys, values, strict=True)))


@cache
def _thread_pools() -> ThreadpoolController:
    """Return the controller of this process's BLAS libraries.

    Dask limits their threads only under a nanny, and their sums depend on that number.
    """
    import scipy.linalg  # noqa: F401  (which has a BLAS of its own)

    return ThreadpoolController()
