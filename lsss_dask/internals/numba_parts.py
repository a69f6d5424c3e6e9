"""What Numba does not promise to keep: how its cache works, and what a function can do without."""

import hashlib
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys

# Options of `njit` for a function that Python never calls.
NO_ENTRY_POINTS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
NO_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}


def cache_as_version(dispatcher: Any, version: str) -> None:
    """Cache a jitted function apart from other versions. RuntimeError if no folder can be written.

    `cache=True` checks the function's own file only, and would keep running the old code of
    anything imported.
    """
    dispatcher._cache = _Cache(dispatcher.py_func, version)


class _Cache(FunctionCache):
    def __init__(self, function: Any, version: str) -> None:
        super().__init__(function)
        self._cache_file = _FilePerSignature(self.cache_path, self._impl.filename_base, version)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load cached code without loading Numba's whole compiler first, which is slow."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class _FilePerSignature(IndexDataCacheFile):
    """A cache with no index, in which each file is named by all that its code depends on.

    Numba numbers its files without a lock. Two processes can give one number to two signatures,
    and every later process then runs one's code on the other's arguments.
    """

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name_of(key), data)

    def load(self, key: Any) -> Any:
        try:
            return self._load_data(self._name_of(key))
        except OSError:
            return None

    def _name_of(self, key: Any) -> str:
        digest = hashlib.sha256(repr((key, self._source_stamp, numba.__version__)).encode())
        return str(self._data_name(int.from_bytes(digest.digest()[:8])))
