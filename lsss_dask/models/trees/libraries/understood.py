"""Readers take only what they know in full, so that a library's next feature is never ignored."""

from collections.abc import Iterable


class NotUnderstood(ValueError):
    """The model has something that the kernel might get wrong. Its library must predict."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotUnderstood(f"the kernel does not take {otherwise}")


def require_known(names: Iterable[str], known: str) -> None:
    """Raise NotUnderstood for any name that is not in the space-separated list `known`."""
    unknown = set(names) - set(known.split())
    require(not unknown, ", ".join(sorted(unknown)))
