"""Each command as a user runs it, start-up included: on threads, on workers, and submitted."""

from collections.abc import Callable, Iterator
from pathlib import Path

import zarr

import timing
from lsss_dask.engine.cluster.connection import local_cluster
from timing import Cost
from workloads import Workshop

LARGE = 30_000_000


def ours(*words: object) -> Cost:
    return timing.of_command("lsss-dask", *words)


def recipe(*words: object) -> Cost:
    return timing.of_command("python", Path(__file__).with_name("recipes.py"), *words)


def select_words(workshop: Workshop, source: Path) -> list[object]:
    inputs = ["--target", workshop.target(), "--source", source]
    return ["select", *inputs, "--out", result_of(source), "--overwrite"]


def result_of(source: Path) -> Path:
    return source.with_suffix(".out")


def clip_words(sources: list[Path]) -> list[object]:
    return ["clip", *sources, "--out", result_of(sources[0]), "--overwrite"]


def usual(workshop: Workshop, source: Path) -> dict[str, Cost]:
    scores = workshop.folder / "scores.zarr"
    return {
        "Dask, scores only": recipe("score_zarr", workshop.target(), source, scores),
        "Dask, reading only": recipe("read_zarr", source),
    }


def report(workshop: Workshop) -> None:
    small, large, sources = (
        workshop.source(3_000),
        workshop.source(LARGE),
        workshop.quirky(2 * 10**6),
    )
    ours(*select_words(workshop, small)), ours(*clip_words(sources))  # so that all is compiled
    timing.versus_header()
    timing.versus("--help", ours("--help"), {})
    for name, source in [
        ("3,000 x 32", small),
        ("30M x 32", large),
        ("3M x 32, chunks of 500 rows", workshop.source(3 * 10**6, 500)),
        ("3M x 32, one chunk", workshop.source(3 * 10**6, 3 * 10**6)),
    ]:
        peers = usual(workshop, source)  # first, so that the files are in the page cache for both
        timing.versus(f"select, {name}", ours(*select_words(workshop, source)), peers)
    jobs = {"select, 30M x 32": select_words(workshop, large), "clip, 2M x 12": clip_words(sources)}
    reading = {"Dask, reading only": recipe("read_zarr", *sources)}
    timing.versus("clip, 2M x 12", ours(*clip_words(sources)), reading)
    for name, words in jobs.items():
        timing.versus(f"{name}, --workers 2", ours(*words, "--workers", 2), {})
    with local_cluster(2) as client:
        submit = ["submit", "--wait", "--scheduler", client.scheduler.address]
        ours(*submit, *select_words(workshop, small))  # a standing cluster has done its imports
        for name, words in jobs.items():
            timing.versus(f"{name}, submitted to 2 workers", ours(*submit, *words), {})
    _report_files(workshop)


def _report_files(workshop: Workshop) -> None:
    source, table = workshop.source(3 * 10**6), workshop.csv(10**7)
    ours(*select_words(workshop, source))
    peer = recipe("filter_to_parquet", source, result_of(source), workshop.folder / "kept")
    timing.versus("export, 3M x 32", _export(workshop, source), {"Dask DataFrame": peer})
    peers = {
        "Arrow, streaming it": recipe("read_csv", table),
        "Arrow, loading it whole": recipe("load_csv", table),
    }
    timing.versus("ingest, 10M x 12 CSV", _ingest(table), peers)
    timing.versus("report, 30M rows", ours("report", result_of(workshop.source(LARGE))), {})


def _export(workshop: Workshop, source: Path) -> Cost:
    return ours(
        "export", result_of(source), "--to", workshop.folder / "kept.parquet", "--overwrite"
    )


def _ingest(table: Path) -> Cost:
    return ours(
        "ingest", table, "--label", "label", "--out", table.with_suffix(".zarr"), "--overwrite"
    )


def _growing(workshop: Workshop) -> Iterator[tuple[str, int, Callable[[int], Cost]]]:
    """Each command, the fewer of its two row counts, and a run on any count. Order matters."""
    source, quirky = workshop.source, workshop.quirky
    again = ["--rule", "half", "--out", workshop.folder / "recut.out", "--overwrite"]
    yield "select", 3 * 10**6, lambda n: ours(*select_words(workshop, source(n)))
    yield "recut", 3 * 10**6, lambda n: ours("recut", result_of(source(n)), *again)
    yield "export", 3 * 10**6, lambda n: _export(workshop, source(n))
    yield "report", 3 * 10**6, lambda n: ours("report", result_of(source(n)))
    yield "clip", 10**6, lambda n: ours(*clip_words(quirky(n)))
    yield "gate", 250_000, lambda n: ours("gate", result_of(quirky(4 * n)[0]), quirky(4 * n)[1])
    yield "ingest", 10**6, lambda n: _ingest(workshop.csv(n))


def report_scaling(workshop: Workshop) -> None:
    timing.header("command", "rows", "seconds", "MiB", "at 10 times the rows", "MiB", "growth")
    for name, n_rows, run in _growing(workshop):
        few, many = run(n_rows), run(10 * n_rows)
        cells = [text for c in (few, many) for text in (f"{c.seconds:.1f}", f"{c.mib:,.0f}")]
        timing.row(name, f"{n_rows:,}", *cells, f"{many.seconds / few.seconds:.1f}")
    print()
    timing.header("submitted job", "seconds on 1 worker", "on 2", "speed-up")
    long_jobs = {
        "select, 30M x 32, three times over": [
            *select_words(workshop, workshop.source(LARGE)),
            *["--source", workshop.source(LARGE)] * 2,
        ],
        "clip, 10M x 12": clip_words(workshop.quirky(10**7)),
    }
    for name, words in long_jobs.items():
        one, two = (_on_workers(workshop, n_workers, words) for n_workers in (1, 2))
        timing.row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}")


def _on_workers(workshop: Workshop, n_workers: int, words: list[object]) -> float:
    with local_cluster(n_workers, threads=1) as client:
        submit = ["submit", "--wait", "--scheduler", client.scheduler.address]
        ours(*submit, *select_words(workshop, workshop.source(3 * 10**6)))
        return ours(*submit, *words).seconds


def report_planning(workshop: Workshop) -> None:
    """Planning reads no row of the source, so these stores hold none."""
    timing.header("source rows", "seconds", "client MiB", "tasks in the largest stage", "in all")
    for n_rows in (10**7, 10**10, 10**11):
        source, out = workshop.folder / "planned.zarr", workshop.folder / "planned.out"
        group = zarr.create_group(source, overwrite=True)
        group.create_array("X", shape=(n_rows, 32), chunks=(65_536, 32), dtype="f4")
        group.create_array("y", shape=(n_rows,), chunks=(65_536,), dtype="i8")
        cost = recipe("plan", workshop.target(), source, out)
        counts = (f"{int(count):,}" for count in Path(f"{out}.txt").read_text().split())
        timing.row(f"{n_rows:,}", f"{cost.seconds:.1f}", f"{cost.mib:,.0f}", *counts)
