"""Showing a job's progress: a bar in a terminal or notebook, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

from lsss_dask.store.journal import Status

Show: TypeAlias = Callable[[Status], None]

_QUIET_SECONDS = 1.0  # shorter jobs show nothing
_SECONDS_BETWEEN_LINES = 5.0


def status_of(stages: Mapping[str, int], done: Mapping[str, int]) -> Status:
    """A running job's status, from the tasks in each stage and those that are done."""
    finished = {stage: min(done.get(stage, 0), total) for stage, total in stages.items()}
    stage = next((name for name in stages if finished[name] < stages[name]), list(stages)[-1])
    share = sum(finished.values()) / sum(stages.values())
    return Status("running", stage, finished[stage], stages[stage], share)


@contextmanager
def showing(wanted: bool | None) -> Iterator[Show]:
    """Yield a function that shows a status; by default only in a terminal or notebook."""
    in_notebook = "ipykernel" in sys.modules and type(sys.stderr).__module__.startswith("ipykernel")
    if wanted is False or not (wanted or in_notebook or sys.stderr.isatty()):
        yield lambda _: None
        return
    display = _in_notebook if in_notebook else _in_terminal if sys.stderr.isatty() else _in_log
    start = time.monotonic()
    with display() as show:
        yield lambda status: show(status) if time.monotonic() - start > _QUIET_SECONDS else None


def describe(status: Status) -> str:
    return f"{status.stage} {status.done:,}/{status.total:,}" if status.total > 1 else status.stage


@contextmanager
def _in_terminal() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", visible=False)
        yield lambda status: bar.update(
            task, description=describe(status), completed=100 * status.progress, visible=True
        )


@contextmanager
def _in_notebook() -> Iterator[Show]:
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()
    shown = False

    def show(status: Status) -> None:
        nonlocal shown
        bar = f'<progress value="{status.progress:.3f}"></progress> {describe(status)}'
        draw, shown = handle.update if shown else handle.display, True
        draw({"text/html": bar, "text/plain": describe(status)}, raw=True)

    try:
        yield show
    finally:
        if shown:
            handle.update({"text/plain": ""}, raw=True)


@contextmanager
def _in_log() -> Iterator[Show]:
    last = time.monotonic()

    def show(status: Status) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{describe(status)} ({status.progress:.0%})", file=sys.stderr, flush=True)

    yield show
