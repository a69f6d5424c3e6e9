"""What scikit-learn does not tell an estimator, and does not promise to keep."""

import inspect
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple


class Fold(NamedTuple):
    fit_params: Mapping[str, Any]  # for all the rows, not only the fold's
    test: Any  # row numbers


def called_by_scikit_learn(package: str) -> bool:
    """Whether a pipeline, a search or the like called the code of `package` that is running."""
    return any(_callers(package))


def enclosing_folds(package: str) -> Iterator[Fold]:
    """The folds that cross-validation is fitting the estimator of `package` for.

    No public means shows them: a fit is given its training rows alone, and a score is given
    nothing but X and y unless the user has turned on metadata routing.
    """
    for caller in _callers(package):
        job = caller.f_locals.get("kwargs", {})  # of the joblib job that fits and scores a fold
        if "fit_params" in job and "test" in job:
            yield Fold(job["fit_params"] or {}, job["test"])


def _callers(package: str) -> Iterator[FrameType]:
    """The unbroken run of scikit-learn's frames that led into `package`."""
    frame = inspect.currentframe()
    while frame and _module(frame).startswith((__name__, package)):
        frame = frame.f_back
    while frame and _module(frame).startswith("sklearn."):
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))
