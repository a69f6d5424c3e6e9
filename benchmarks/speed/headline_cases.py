"""The main jobs as commands, three times each, beside what people run today."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import lsss_dask
import timing
from command_cases import LARGE, recipe
from jobs import Job
from timing import Cost
from workloads import Workshop

TABLE_ROWS = 16_000_000
BY_SITE = {"label": "y", "group": "site"}


def jobs(workshop: Workshop, share: float = 1) -> dict[str, Job]:
    """By the names that the tables give them. Asking for them makes their inputs."""
    n_stored, n_rows = (workshop.scaled(share * n) for n in (LARGE, TABLE_ROWS))
    stored = workshop.target(), workshop.source(n_stored)
    tables, folder = workshop.parquet(n_rows), workshop.folder
    out, model = {"out": folder / "selection.zarr"}, folder / "model.zarr"
    return {
        "select from Zarr": Job("select", stored, out),
        "the same, rule lsss": Job("select", stored, {"rule": "lsss", **out}),
        "the same, a source that differs": Job(
            "select", (stored[0], workshop.misleading_source(n_stored)), out
        ),
        "select from Parquet": Job("select", tables, BY_SITE | out),
        "the same, sites that differ": Job(
            "select", workshop.parquet(n_rows, misleading=True), BY_SITE | out
        ),
        "fit from Parquet": Job("fit", tables, {**BY_SITE, "out": model}),
        "predict from Parquet": Job("predict", (model, tables[1]), {"to": folder / "p.parquet"}),
        "fit, 300 + 5,000 rows of CSV": Job(
            "fit", workshop.small_csvs(), {"label": "y", "out": folder / "small.zarr"}
        ),
    }


def prepare(workshop: Workshop) -> None:
    """Make the inputs, and compile the kernels on small ones."""
    jobs(workshop)
    for job in jobs(workshop, share=0.002).values():
        job.as_command()


def _peers(workshop: Workshop, ours: list[Job]) -> Iterator[tuple[str, Cost]]:
    """One for each job. A forest takes as long to score rows whatever their labels."""
    stored, tables, small = (ours[place].inputs for place in (0, 3, -1))
    booster, scratch = workshop.folder / "booster", workshop.folder / "peer"
    timing.warm(*stored)
    yield from [("Dask, scores only", recipe("score_zarr", *stored, f"{scratch}.zarr"))] * 3
    timing.warm(*tables)
    yield from [("Dask, scores only", recipe("score_parquet", *tables, scratch))] * 2
    yield "LightGBM on all rows", recipe("boost_everything", *tables, booster)
    timing.warm(*tables)
    yield "Dask and LightGBM", recipe("boosted_predictions", booster, tables[1], scratch)
    yield "CatBoost", sorted(recipe("catboost_csv", *small, f"{scratch}.cbm") for _ in range(3))[1]


def _spread(values: list[float]) -> str:
    return f"{median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def _aucs(workshop: Workshop, model: Path) -> tuple[float, float]:
    X, y = workshop.new_rows(50_000)
    booster = lightgbm.Booster(model_file=workshop.folder / "booster")
    beliefs = lsss_dask.open_result(model).predict_proba(pd.DataFrame(X).add_prefix("x"))[:, 1]
    return roc_auc_score(y, beliefs), roc_auc_score(y, booster.predict(np.c_[X, 0 * y]))


def report(workshop: Workshop) -> None:
    ours = jobs(workshop)
    runs = []
    for job in ours.values():
        timing.warm(*job.inputs)
        runs.append([job.as_command() for _ in range(3)])
    timing.versus_header()
    peers = _peers(workshop, list(ours.values()))
    for name, costs, (peer, theirs) in zip(ours, runs, peers, strict=True):
        seconds, peak = [cost.seconds for cost in costs], max(cost.mib for cost in costs)
        ratios = [theirs.seconds / each for each in seconds]
        own = name, _spread(seconds), f"{peak:,.0f}"
        timing.row(*own, peer, f"{theirs.seconds:.1f}", f"{theirs.mib:,.0f}", _spread(ratios))
    aucs = _aucs(workshop, ours["fit from Parquet"].options["out"])
    print("\nAUC on new rows: {:.3f} by fit, and {:.3f} by LightGBM on all rows.".format(*aucs))
