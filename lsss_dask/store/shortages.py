"""Running out of memory or of disk space, in words that say what to do about it."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from lsss_dask.errors import JobError

Error = TypeVar("Error", bound=BaseException)

MORE_MEMORY = (
    "run it again with more memory or fewer threads for each worker, or with the source in "
    "smaller chunks, as `lsss-dask ingest` writes them"
)

# Arrow and LightGBM pass on the system's words in errors of their own.
_NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_NO_MEMORY = (os.strerror(errno.ENOMEM), "std::bad_alloc", "Out of Memory Error")


class ShortageError(JobError):
    pass


def explained(error: Error, unrelated: BaseException | None = None) -> Error | ShortageError:
    """A `ShortageError` if a shortage led to `error`, and otherwise `error` itself."""
    if isinstance(error, ShortageError) or not isinstance(error, Exception):
        return error
    for cause in _causes(error, unrelated):
        said = "" if isinstance(cause, ValueError | KeyError) else str(cause)  # these quote data
        detail = f" ({said})" if said else ""
        if any(words in said for words in _NO_SPACE):
            return ShortageError(
                f"the disk is full{detail}; free some space there, or choose an output or a "
                "TMPDIR on another disk, and run the job again"
            )
        if isinstance(cause, MemoryError) or any(words in said for words in _NO_MEMORY):
            return ShortageError(f"the job ran out of memory{detail}; {MORE_MEMORY}")
    return error


@contextmanager
def naming_shortages() -> Iterator[None]:
    """Turn an error that came of too little memory or disk space into a `ShortageError`."""
    being_handled = sys.exception()  # by our caller
    try:
        yield
    except Exception as error:
        if (named := explained(error, being_handled)) is error:
            raise
        raise named from error


def _causes(error: BaseException, unrelated: BaseException | None) -> Iterator[BaseException]:
    """Yield the chain of errors, earliest first, with those hidden by `raise ... from None`."""
    if (earlier := error.__context__) and earlier is not unrelated:
        yield from _causes(earlier, unrelated)
    yield error
