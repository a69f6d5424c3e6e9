"""Checks that every process of a cluster runs the same code and sees the same paths."""

import pickle
import socket
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import cloudpickle
from dask.task_spec import Task, TaskRef
from distributed.versions import get_package_info

from lsss_dask import __version__
from lsss_dask.errors import InputError, JobError
from lsss_dask.store import files
from lsss_dask.store.journal import Journal

#: Tasks and models travel as pickles, which these must read exactly as they were written.
PACKAGES = ("lsss-dask", "scikit-learn", "dask", "distributed")

_UNPICKLING = threading.Lock()  # it imports, and threads that import at once can trip each other


@cache
def own_versions() -> dict[str, Any]:
    """What is installed, as Dask reports it, and the version of the code that is really running."""
    return get_package_info(PACKAGES) | {"running": __version__}


def require_versions(who: str, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    compared = [(name, found.get(name), wanted[name]) for name in PACKAGES]
    compared.append(("lsss-dask", found.get("running", wanted["running"]), wanted["running"]))
    compared.append(("Python", _minor(found["python"]), _minor(wanted["python"])))
    for name, theirs, ours in compared:
        if theirs is None and ours is not None:
            raise JobError(f"{who} does not have the package {name} installed")
        if theirs != ours:
            raise JobError(f"{who} has {name} version {theirs}, and the client has {ours}")


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def require_view(inputs: Sequence[str], journal: Journal | None) -> None:
    """A job's first step."""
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
    """Tasks that run after `first`, and check the worker before they unpickle anything of ours.

    Workers may join at any time, and one that is sent a task that it cannot unpickle dies without
    a word. `unseal` is a closure so that it travels by value, and needs nothing installed.
    """

    def unseal(wanted: dict[str, Any], seal: bytes, *values: Any) -> Any:
        try:
            import lsss_dask
        except ImportError as error:
            raise ImportError(f"a worker does not have the package lsss-dask: {error}") from None
        if lsss_dask.__version__ != wanted["running"]:
            raise ImportError(
                f"a worker has lsss-dask version {lsss_dask.__version__}, "
                f"and the client has {wanted['running']}"
            )
        from lsss_dask.engine.compatibility import run_sealed

        return run_sealed(wanted, seal, values)

    def seal(node: Any, *waits_for: Any) -> Task:
        keys = [*node.dependencies, *waits_for]
        content = cloudpickle.dumps((node, keys))
        return Task(node.key, unseal, own_versions(), content, *map(TaskRef, keys))

    return {first.key: seal(first)} | {node.key: seal(node, first.key) for node in nodes}


def run_sealed(wanted: Mapping[str, Any], seal: bytes, values: Sequence[Any]) -> Any:
    require_versions(_this_worker(), own_versions(), wanted)
    with _UNPICKLING:
        node, keys = pickle.loads(seal)
    return node(dict(zip(keys, values, strict=True)))
