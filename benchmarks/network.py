"""A network of sites: one `fit` for all of them, and then a new site's life. See docs/fitting.md.

    python benchmarks/network.py scores --data FOLDER    # FOLDER is as in site_tasks.py
    python benchmarks/network.py time

A fifth of each table's sites are kept out as new ones. The others give up to half of their rows to
train on. The rivals are LightGBM and CatBoost with a site column, trained afresh for each case.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import lsss_dask
from lsss_dask.seeding import derive_seed
from site_tasks import LABEL, MOST_SOURCE_ROWS, MOST_TEST_ROWS, SITE, read_table

LABELS = (20, 200)
FEWEST_TESTED, FEWEST_OF_A_CLASS = 200, 20
OURS, FROM_ROWS, RIVALS = "lsss-dask", "lsss-dask, from the rows", ("LightGBM", "CatBoost")


@dataclass(frozen=True)
class Network:
    kind: str
    train: pd.DataFrame
    test: pd.DataFrame  # of every site, new or not
    new_sites: list[str]
    labelled: pd.DataFrame  # more rows of the first new site

    @property
    def options(self) -> dict[str, str]:
        return {"label": LABEL, "task": self.kind}

    def score(self, rows: pd.DataFrame, predicted: pd.DataFrame) -> float:
        y, predicted = rows[LABEL], predicted.loc[rows.index]
        if self.kind == "regression":
            return r2_score(y, predicted)
        return np.mean([roc_auc_score(y == c, predicted.get(c, 0 * y)) for c in y.unique()])

    def predictions(self, model: Any, X: pd.DataFrame) -> pd.DataFrame:
        if self.kind == "regression":
            return pd.DataFrame(model.predict(X), X.index)
        return pd.DataFrame(model.predict_proba(X), X.index, model.classes_)

    def of_rival(self, name: str, train: pd.DataFrame) -> pd.DataFrame:
        import catboost
        import lightgbm

        X = pd.concat([train, self.test]).drop(columns=LABEL).astype({SITE: "category"})
        kind = "Regressor" if self.kind == "regression" else "Classifier"
        if name == "LightGBM":  # which would pool a site of under 100 rows with the rest
            model = getattr(lightgbm, f"LGBM{kind}")(n_jobs=1, verbose=-1)
            X["is_new"] = X[SITE] == self.new_sites[0]
        else:
            categories = list(X.select_dtypes("category"))
            X = X.assign(**{column: X[column].cat.codes for column in categories})
            quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
            model = getattr(catboost, f"CatBoost{kind}")(500, cat_features=categories, **quiet)
        return self.predictions(model.fit(X[: len(train)], train[LABEL]), X[len(train) :])


def networks(folder: Path, seed: int, names: list[str] | None) -> Iterator[tuple[str, Network]]:
    for name, entry in json.loads((folder / "index.json").read_text()).items():
        if names and name not in names:
            continue
        rng, kind = np.random.default_rng(derive_seed(seed, name)), entry["task"]
        table = read_table(folder / f"{name}.parquet", entry["label"], entry["group"], raw=False)
        table = table.sample(frac=1, random_state=rng, ignore_index=True)
        if kind == "classification":
            table[LABEL] = pd.factorize(table[LABEL], sort=True)[0]
        by_site = table.groupby(SITE)[LABEL]
        is_spare = by_site.cumcount() < by_site.transform("size") // 2
        test = table[~is_spare].groupby(SITE).head(MOST_TEST_ROWS)
        test = test.groupby(SITE).filter(_can_be_scored, kind=kind)
        new = list(rng.permutation(test[SITE].unique())[: max(by_site.ngroups // 5, 1)])
        train = table[is_spare & ~table[SITE].isin(new)][:MOST_SOURCE_ROWS]
        yield name, Network(kind, train, test, new, table[is_spare & (table[SITE] == new[0])])


def _can_be_scored(rows: pd.DataFrame, kind: str) -> bool:
    second = rows[LABEL].value_counts().iloc[1:2].sum()
    return len(rows) >= FEWEST_TESTED and (kind == "regression" or second >= FEWEST_OF_A_CLASS)


def measure(network: Network) -> Iterator[dict[str, Any]]:
    """A row for each site with the network's model, and for the first new one with its labels."""
    train, X = network.train, network.test.drop(columns=LABEL)
    everyone = lsss_dask.fit(None, train, group=SITE, **network.options)
    found = {name: network.of_rival(name, train) for name in RIVALS}
    found[OURS] = network.predictions(everyone, X)
    stated, new = {site.name: site.estimate for site in everyone.sites}, everyone.new_site
    for site, rows in network.test.groupby(SITE):
        row = {name: network.score(rows, predicted) for name, predicted in found.items()}
        if site in network.new_sites:
            row |= {"site": "new, 0 labels", "holds": new and new.low <= row[OURS] <= new.high}
        else:
            row["site"] = "own"
            if own := stated.get(site):  # the true score is measured on some rows too
                error = own.error * np.sqrt(1 + (train[SITE] == site).sum() / len(rows))
                missed = own.value - row[OURS]
                row |= {"stated minus true": missed, "holds": abs(missed) <= 2 * error}
        if network.kind == "regression":
            low, high = everyone.predict_interval(rows).T
            row["covered"] = np.mean((low <= rows[LABEL]) & (rows[LABEL] <= high))
        yield row

    rows = network.test[network.test[SITE] == network.new_sites[0]]
    for n_labels in LABELS:
        labelled = network.labelled[:n_labels]
        target = labelled[labelled[LABEL].isin(train[LABEL]) | (network.kind == "regression")]
        found = {name: network.of_rival(name, pd.concat([train, target])) for name in RIVALS}
        for name, source in ((OURS, everyone), (FROM_ROWS, train)):
            model = lsss_dask.fit(target, source, group=SITE, **network.options)
            found[name] = network.predictions(model, X.loc[rows.index])
        scores = {name: network.score(rows, predicted) for name, predicted in found.items()}
        yield {"site": f"new, {n_labels} labels", **scores}


def report_scores(options: argparse.Namespace) -> None:
    parts = []
    for seed in options.seeds:
        for name, network in networks(options.data, seed, options.tables):
            metric = "R²" if network.kind == "regression" else "AUC"
            parts.append(
                pd.DataFrame(measure(network)).assign(table=name, metric=metric, seed=seed)
            )
            means = parts[-1].groupby("site")[[*RIVALS, OURS, FROM_ROWS]].mean()
            print(f"{name}\n{means.round(3).to_string()}", flush=True)
    rows = pd.concat(parts).astype({"holds": float, "stated minus true": float})
    if options.to:
        rows.to_csv(options.to, index=False)
    for name in (*RIVALS, FROM_ROWS):  # one wild R² must not decide
        rows[f"lead over {name}"] = (rows[OURS] - rows[name]).clip(-0.3, 0.3)
    shown = rows.filter(regex="lead|stated|covered").columns
    by_table = rows.groupby(["metric", "site", "table"])[shown].mean()
    print("\nMeans over tables\n", by_table.groupby(["metric", "site"]).mean().round(3).to_string())
    print(
        "\nSites at which the stated score held\n", rows.groupby("site").holds.agg(["sum", "count"])
    )


def report_time() -> None:
    """Twenty sites against one, and a fit from the stored model, after a run that compiles."""

    def timed(name: str, *inputs: Any, **options: Any) -> Any:
        wall, cpu = time.perf_counter(), time.process_time()
        model = lsss_dask.fit(*inputs, label="y", group="site", progress=False, **options)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{name:40} {wall:6.1f} s {cpu:6.1f} s of CPU", flush=True)
        return model

    for n_rows in (2_000, 20_000, 200_000):
        rng = np.random.default_rng(0)
        X, sites = rng.normal(size=(n_rows, 16)), rng.integers(20, size=n_rows)
        margins = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=20)[sites]
        rows = pd.DataFrame(X).add_prefix("x").assign(site=sites)
        rows["y"] = margins + rng.logistic(size=n_rows) > 0
        lsss_dask.fit(None, rows[:500], label="y", group="site", progress=False)
        timed(f"{n_rows:,} rows, one site", None, rows, target_group=0)
        everyone = timed(f"{n_rows:,} rows, twenty sites", None, rows)
        timed("100 labels, from that model", rows[rows.site == 0][:100], everyone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=["scores", "time"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--to", type=Path, help="a CSV file for every site's figures")
    options = parser.parse_args()
    report_scores(options) if options.mode == "scores" else report_time()


if __name__ == "__main__":
    main()
