"""What tells one copy of this package from another, even under one version number."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import metadata, resources
from importlib.resources.abc import Traversable

#: Another release of these may fit another model from the same rows, or misread a pickled one.
MODEL_LIBRARIES = ("scikit-learn", "lightgbm")


def digest_of(package: Traversable) -> str:
    """Return a hash of the package's modules that ignores their location and line ends."""
    digest = hashlib.sha256()
    for name, module in _modules(package, ""):
        digest.update(f"\0{name}\0".encode() + module.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def _modules(folder: Traversable, prefix: str) -> Iterator[tuple[str, Traversable]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        stem = entry.name.removesuffix(".py")
        if not stem.isidentifier() or stem == "__pycache__":  # such as an editor's backup
            continue
        if entry.is_dir():
            yield from _modules(entry, f"{prefix}{stem}.")
        elif stem != entry.name:
            yield prefix + stem, entry


# Taken on import: a process goes on running what it loaded, whatever is installed afterwards.
DIGEST = digest_of(resources.files("lsss_dask"))


@cache
def code_stamp() -> tuple[str, ...]:
    """Return what identifies the code behind a checkpoint: our digest and library versions."""
    return DIGEST, *map(metadata.version, MODEL_LIBRARIES)
