"""Wall time and peak memory of a function or a command, and tables of them."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

MIB = 1 << 20


class Cost(NamedTuple):
    seconds: float
    mib: float


def _watched(work: Callable[[], object], resident: Callable[[], int]) -> Cost:
    peak, over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not over.wait(0.1):
            with suppress(psutil.Error):
                peak = max(peak, resident())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        work()
        return Cost(time.perf_counter() - start, peak / MIB)
    finally:
        over.set()
        watcher.join()


def of_call(work: Callable[[], object]) -> Cost:
    """One call. Memory is what it adds to this process."""
    me = psutil.Process()
    before = me.memory_info().rss
    return _watched(work, lambda: me.memory_info().rss - before)


def of_function(work: Callable[[], object]) -> Cost:
    """The median of three calls, or one call if it takes 3 s."""
    costs = [of_call(work)]
    if costs[0].seconds <= 3:
        costs += [of_call(work), of_call(work)]
    return Cost(median(cost.seconds for cost in costs), max(cost.mib for cost in costs))


def of_command(*words: object) -> Cost:
    """One run, start-up included. Memory is the peak of its largest process."""
    program, *arguments = map(str, words)
    command = [Path(sys.executable).with_name(program), *arguments]
    others = set(psutil.Process().children(True))

    def run() -> None:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)

    def largest() -> int:
        own = set(psutil.Process().children(True)) - others
        return max((each.memory_info().rss for each in own), default=0)

    return _watched(run, largest)


def warm(*paths: Path | None) -> None:
    """Read files and folders into the page cache, so that a run does not time the disk."""
    for path in filter(None, paths):
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            file.read_bytes()


def header(*names: str) -> None:
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def versus_header() -> None:
    header("job", "seconds", "MiB", "peer", "its seconds", "its MiB", "times")


def versus(name: str, ours: Cost, peers: dict[str, Cost]) -> None:
    """A row for each peer, the fastest first."""
    own = [name, f"{ours.seconds:.2f}", f"{ours.mib:,.0f}"]
    if not peers:
        row(*own, "", "", "", "")
    for peer, cost in sorted(peers.items(), key=lambda item: item[1].seconds):
        ratio = cost.seconds / ours.seconds
        row(*own, peer, f"{cost.seconds:.2f}", f"{cost.mib:,.0f}", f"{ratio:.1f}")
        own = [""] * 3
