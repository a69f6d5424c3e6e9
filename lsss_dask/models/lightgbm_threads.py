"""LightGBM keeps one thread count for the whole process, and can crash if it changes mid-call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_changed = threading.Condition()
_counts_in_use: list[int] = []  # one for each running call; all are equal


@contextmanager
def lightgbm_threads(count: int) -> Iterator[None]:
    """Wait until no call into LightGBM runs with another thread count, and keep such calls out.

    Hold it round every fit and prediction, and pass LightGBM the same count.
    """
    with _changed:
        _changed.wait_for(lambda: not _counts_in_use or _counts_in_use[0] == count)
        _counts_in_use.append(count)
    try:
        yield
    finally:
        with _changed:
            _counts_in_use.pop()
            _changed.notify_all()
