"""Write the current format's layout, and samples of it with their inputs and what they gave.

    python tests/stored/write_samples.py

The samples are packed beside this script, since an archive keeps the inputs' times of change.
"""

import contextlib
import json
import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import zarr
from layout import layout

import lsss_dask
from lsss_dask.store.migration import FORMAT

WRITTEN_AT = 1_700_000_000


def table(n_rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(shift, 1, (2, n_rows)).round(2)
    return pd.DataFrame(
        {
            "id": [f"0{seed}{row:03}" for row in range(n_rows)],
            "a": a,
            "b": b,
            "kind": rng.choice(["oak", "ash"], n_rows),
            "y": np.where(a + b + rng.normal(0, 0.5, n_rows) > 2 * shift, "yes", "no"),
        }
    )


def write_inputs():
    Path("inputs/parts").mkdir(parents=True)
    table(40, 1).to_csv("inputs/target.csv", index=False)
    gappy = table(60, 2)
    gappy.loc[::9, "y"] = None
    gappy.iloc[:, ::-1].to_csv("inputs/source.csv", index=False, sep=";", decimal=",")
    sites = table(120, 3).assign(site=["north", "south", "west"] * 40)
    sites.loc[:14:3, "a"] += 9
    sites.to_csv("inputs/sites.csv", index=False)
    parted = table(60, 4)
    for part in range(12):
        parted[5 * part : 5 * part + 5].to_parquet(f"inputs/parts/part.{part}.parquet", index=False)
    rows, group = table(60, 5), zarr.create_group("inputs/foreign.zarr")
    group.create_array("X", data=rows[["a", "b"]].to_numpy(), chunks=(30, 2))
    group.create_array("y", data=(rows["y"] == "yes").to_numpy("i1"), chunks=(30,))
    np.savez("inputs/target.npz", X=group["X"][:40] + 0.25, y=group["y"][:40])
    lsss_dask.ingest("inputs/sites.csv", "inputs/ingested.zarr", label="y", group="site")
    for path in Path("inputs").rglob("*"):
        os.utime(path, (WRITTEN_AT, WRITTEN_AT))


def run_jobs():
    def select(name, target, source, rule="half", **options):
        lsss_dask.select(target, source, rule, out=f"results/{name}", label="y", **options)

    select("csv", "inputs/target.csv", "inputs/source.csv", "auto")
    select("groups", None, "inputs/sites.csv", group="site", target_group="south")
    select("parts", "inputs/target.csv", "inputs/parts")
    select("zarr", "inputs/target.npz", "inputs/foreign.zarr")
    select("ingested", "inputs/target.csv", "inputs/ingested.zarr", group="site")
    lsss_dask.clip("inputs/sites.csv", "results/clip-groups", label="y", group="site", count=5)
    sources = ["inputs/target.csv", "inputs/source.csv"]
    lsss_dask.clip(sources, "results/clip-unlabelled", label="y", count=5, ignore_labels=1)


def fit_models():
    """What each predicts for the target's rows is kept beside it."""
    jobs = {
        "amounts": ("inputs/target.csv", "inputs/parts", {"label": "a"}),
        "sites": (None, "inputs/target.csv", {"label": "y", "group": "kind"}),
    }
    for name, (target, source, options) in jobs.items():
        model = lsss_dask.fit(target, source, out=f"results/model-{name}", **options)
        new = pd.read_csv("inputs/target.csv")
        found = model.predict_interval(new) if name == "amounts" else model.predict_proba(new)
        Path(f"expected/model-{name}.json").write_text(json.dumps(found.tolist()))


def record_outcomes(name):
    """What this version exports from a result, and what it recuts or gates."""
    result, selection = lsss_dask.open_result(f"results/{name}"), not name.startswith("clip")
    result.export(f"expected/{name}.parquet", with_target=selection)
    result.export("rows.zarr", with_target=selection, overwrite=True)
    found = {"X": zarr.open_array("rows.zarr/X")[:].tolist()}
    if selection:
        found["recut_rows"] = (
            lsss_dask.recut(result, "instance").kept().read_all()["row"].to_pylist()
        )
    else:
        choice = lsss_dask.gate(result, "inputs/parts")
        found["gate"] = [choice.model, choice.divergence_all, choice.divergence_clipped]
    Path(f"expected/{name}.json").write_text(json.dumps(found))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    here = Path(__file__).resolve().parent
    (here / "layout.txt").write_text(layout())
    with tempfile.TemporaryDirectory(prefix="project-") as folder, contextlib.chdir(folder):
        write_inputs()
        run_jobs()
        for name in os.listdir("results"):
            record_outcomes(name)
        fit_models()
        with tarfile.open(here / f"format-{FORMAT}.tar.xz", "w:xz") as archive:
            for part in ("inputs", "results", "expected"):
                archive.add(part, filter=anonymous)


if __name__ == "__main__":
    main()
