"""What is set for the whole process while any job runs in it, and put back after the last."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_SKLEARN_WARNING = "`sklearn.utils.parallel.delayed` should be used with"


class _Shared:
    """A context that the first of its overlapping users enters, and the last one leaves."""

    def __init__(self, setting: Callable[..., AbstractContextManager[Any]]) -> None:
        self._setting, self._undo = setting, ExitStack()
        self._lock, self._n_users = threading.Lock(), 0

    @contextmanager
    def __call__(self, *arguments: Any) -> Iterator[None]:
        with self._lock:
            if self._n_users == 0:
                self._undo.enter_context(self._setting(*arguments))
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if self._n_users == 0:
                    self._undo.close()


def reuse_freed_buffers() -> None:
    """Have glibc keep a chunk's freed buffers for the next chunk. Elsewhere this does nothing.

    It returns blocks to the system until it has seen a larger one freed, of up to 32 MiB, and
    clearing their pages again and again would cost as much as decoding the chunks.
    """
    np.empty(31 << 20, np.uint8)


@_Shared
def one_blas_thread(libraries: ThreadpoolController) -> Any:
    """Limit BLAS to one thread, since tasks already fill the cores."""
    return libraries.select(user_api="blas").limit(limits=1)


@_Shared
@contextmanager
def filters_kept() -> Iterator[None]:
    """Put the user's warning filters back after the job.

    scikit-learn swaps them round each tree or fold, and threads that do so at once can lose them.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _SKLEARN_WARNING)  # a false alarm if there are no filters
        yield
