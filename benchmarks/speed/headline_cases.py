"""The main jobs on large inputs: three runs, each on data that is drawn and written afresh."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.metrics import roc_auc_score

import lsss_dask
import timing
from command_cases import LARGE, ours, recipe, select_words
from timing import Cost
from workloads import Workshop

SEEDS, TABLE_ROWS = (21, 22, 23), 16_000_000


def _runs(workshop: Workshop, boosted: list[Cost]) -> Iterator[tuple[str, Cost, str, Cost]]:
    """LightGBM takes minutes, and always grows as many leaves, so `boosted` keeps its costs."""
    folder, store = workshop.folder, workshop.source(LARGE)
    usual = recipe("parallel_post_fit", workshop.target(), store, folder / "scores.zarr")
    words = select_words(workshop, store)
    yield "select, 30M x 32 from Zarr", ours(*words), "dask-ml, scores only", usual
    yield "the same, rule lsss", ours(*words, "--rule", "lsss"), "dask-ml, scores only", usual

    target, table = workshop.parquet(TABLE_ROWS)
    inputs = ["--target", target, "--source", table, "--label", "y", "--group", "site"]
    usual = recipe("score_parquet", target, table, folder / "scores")
    selected = ours("select", *inputs, "--out", folder / "selection")
    yield "select, 16M x 32 in 20 sites from Parquet", selected, "Dask, scores only", usual
    fitted = ours("fit", *inputs, "--out", folder / "model")
    predicted = ours("predict", folder / "model", table, "--to", folder / "predictions.parquet")
    if not boosted:
        boosted.append(recipe("boost_everything", target, table, folder / "booster"))
        boosted.append(recipe("boosted_predictions", folder / "booster", table, folder / "beliefs"))
        print("AUC of fit and of LightGBM on new rows:", np.round(_aucs(workshop), 4), "\n")
    yield "fit, the same", fitted, "LightGBM on all rows", boosted[0]
    yield "predict, the same", predicted, "Dask and LightGBM", boosted[1]


def _aucs(workshop: Workshop) -> tuple[float, float]:
    X, y = workshop.new_rows(50_000)
    booster = lightgbm.Booster(model_file=workshop.folder / "booster")
    beliefs = lsss_dask.open_result(workshop.folder / "model").predict_proba(X)[:, 1]
    return roc_auc_score(y, beliefs), roc_auc_score(y, booster.predict(np.c_[X, 0 * y]))


def _spread(values: list[float]) -> str:
    return f"{np.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def report(workshop: Workshop) -> None:
    target, table = workshop.parquet(3_000)
    small = ["--target", target, "--source", table, "--label", "y", "--group", "site"]
    ours("fit", *small, "--out", workshop.folder / "compiled", "--overwrite")
    runs, boosted = [], []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory(dir=workshop.folder) as folder:
            runs.append(list(_runs(Workshop(Path(folder), None, seed), boosted)))
    timing.header("job", "seconds", "MiB", "peer", "its seconds", "its MiB", "times")
    for same in zip(*runs, strict=True):
        [name, *_], own, [peer, *_], theirs = zip(*same, strict=True)
        ratios = [b.seconds / a.seconds for a, b in zip(own, theirs, strict=True)]
        peaks = (f"{max(cost.mib for cost in costs):,.0f}" for costs in (own, theirs))
        seconds = (_spread([cost.seconds for cost in costs]) for costs in (own, theirs))
        timing.row(
            name, next(seconds), next(peaks), peer, next(seconds), next(peaks), _spread(ratios)
        )
