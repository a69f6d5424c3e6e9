"""Checks that every process of a cluster runs the same code and sees the same paths."""

import socket
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from distributed.versions import get_package_info

from lsss_dask import __version__
from lsss_dask.errors import InputError, JobError
from lsss_dask.storage import files
from lsss_dask.storage.journal import Journal

#: Tasks and models travel as pickles, which these must read exactly as they were written.
PACKAGES = ("lsss-dask", "scikit-learn", "dask", "distributed")


@cache
def own_versions() -> dict[str, Any]:
    """What is installed, as Dask reports it, and the version of the code that is really running."""
    return get_package_info(PACKAGES) | {"running": __version__}


def require_versions(who: str, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    compared = [(name, found.get(name), wanted[name]) for name in PACKAGES]
    compared.append(("lsss-dask", found.get("running", wanted["running"]), wanted["running"]))
    compared.append(("Python", *(".".join(v["python"].split(".")[:2]) for v in (found, wanted))))
    for name, theirs, ours in compared:
        if theirs is None and ours is not None:
            raise JobError(f"{who} does not have the package {name} installed")
        if theirs != ours:
            raise JobError(f"{who} has {name} version {theirs}, and the client has {ours}")


def first_step() -> Callable[..., Any]:
    """The task that all others wait for. Being a closure it travels by value, so it also runs,
    and can say what is wrong, on a worker that lacks this package."""

    def check_worker(wanted: dict[str, Any], inputs: Sequence[str], output: Any) -> Any:
        try:
            import lsss_dask
        except ImportError as error:
            raise ImportError(f"a worker does not have the package lsss-dask: {error}") from None
        if lsss_dask.__version__ != wanted["running"]:
            raise ImportError(
                f"a worker has lsss-dask version {lsss_dask.__version__}, "
                f"and the client has {wanted['running']}"
            )
        from lsss_dask.jobs.compatibility import require_view

        require_view(wanted, inputs, output)
        return wanted

    return check_worker


def require_view(
    wanted: Mapping[str, Any], inputs: Sequence[str], output: tuple[str, str] | None
) -> None:
    worker = f"a worker on {socket.gethostname()}"
    require_versions(worker, own_versions(), wanted)
    for location in inputs:
        if not files.exists(location):
            raise InputError(
                f"{worker} cannot see {location}; every worker needs it at the same path or URL"
            )
    if output:
        Journal(*output).require_ownership()


def guarded(wanted: Mapping[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """Workers may join at any time, so each task checks the one that it lands on."""
    require_versions(f"a worker on {socket.gethostname()}", own_versions(), wanted)
    return function(*arguments)
