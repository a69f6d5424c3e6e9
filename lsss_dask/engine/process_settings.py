"""What is set for the whole process while any job runs in it, and put back after the last."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_BLAME = "`sklearn.utils.parallel.delayed` should be used with"
_ALL = slice(None)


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


@_Shared
def one_blas_thread(libraries: ThreadpoolController) -> Any:
    """Tasks already fill the cores."""
    return libraries.select(user_api="blas").limit(limits=1)


@_Shared
@contextmanager
def filters_kept() -> Iterator[None]:
    """scikit-learn empties and refills the warning filters around each tree or fold. Two threads
    that do so at once can lose the user's, which it then takes for a misuse of joblib."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _BLAME)  # it also blames a user who has no filters
        warnings.filters = _LastingFilters(warnings.filters)
        yield


class _LastingFilters(list[Any]):
    """Filters can be added and removed, but not all cleared. So it is with each copy."""

    def __getitem__(self, where: Any) -> Any:
        return _LastingFilters(self) if where == _ALL else super().__getitem__(where)

    def __setitem__(self, where: Any, filters: Any) -> None:
        if where != _ALL or filters:
            super().__setitem__(where, filters)

    def __delitem__(self, where: Any) -> None:
        if where != _ALL:
            super().__delitem__(where)
