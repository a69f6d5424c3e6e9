"""A new site with few labels, against what a practised user would do. See docs/model.md.

    python benchmarks/sites.py model --data FOLDER     # the model of `fit`
    python benchmarks/sites.py advice --data FOLDER    # LightGBM on the weights of `select`

The rivals are LightGBM with its defaults, on the target alone, on everything pooled, and on
everything with a column for the site; and, for the model, CatBoost with that column.
FOLDER is as in site_tasks.py.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import lsss_dask
from site_tasks import LABEL, SITE, Task, site_tasks

LEVELS = (0.5, 0.8, 0.9)
OURS, ALONE, WITH_SITE = "lsss-dask", "target alone", "pooled, site column"


class Outcome(NamedTuple):
    predicted: np.ndarray  # numbers, or a column for each class
    claims: dict[str, float] | None = None


def trained(
    model: Any, task: Task, rows: pd.DataFrame, test: pd.DataFrame, **options: Any
) -> Outcome:
    model.fit(rows.drop(columns=LABEL), rows[LABEL], **options)
    predict = model.predict_proba if task.n_classes else model.predict
    return Outcome(predict(test.drop(columns=LABEL)))


def lightgbm(task: Task) -> Any:
    return (LGBMClassifier if task.n_classes else LGBMRegressor)(n_jobs=1, verbose=-1)


def weighted(task: Task, weights: Any) -> Outcome:
    rows = pd.concat([task.target, task.source.drop(columns=SITE)])
    weights = np.r_[np.ones(len(task.target)), np.broadcast_to(weights, len(task.source))]
    kept = weights > 0
    return trained(lightgbm(task), task, rows[kept], task.test, sample_weight=weights[kept])


def with_sites(task: Task) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows. LightGBM ignores rare categories, so a flag marks the target."""
    own = {SITE: task.site, "own": 1}
    rows = pd.concat(
        [task.test.assign(**own), task.target.assign(**own), task.source.assign(own=0)]
    )
    rows = rows.astype({SITE: "category"})
    return rows[len(task.test) :], rows[: len(task.test)]


def catboost(task: Task) -> Outcome:
    rows, test = with_sites(task)
    categories = list(rows.select_dtypes("category"))
    rows, test = (
        part.assign(**{c: part[c].cat.codes for c in categories}) for part in (rows, test)
    )
    kind = CatBoostClassifier if task.n_classes else CatBoostRegressor
    model = kind(iterations=500, thread_count=1, verbose=False, allow_writing_files=False)
    return trained(model, task, rows, test, cat_features=categories)


def model(task: Task) -> Outcome:
    fitted = lsss_dask.fit(task.target, task.sources, label=LABEL, task=task.kind)
    X, y = task.test.drop(columns=LABEL), task.test[LABEL].to_numpy()
    if task.n_classes:
        return Outcome(np.asarray(fitted.predict_proba(X)))
    claims = {}
    for level in LEVELS:
        low, high = np.asarray(fitted.predict_interval(X, level=level)).T
        claims[f"covered at {level}"] = np.mean((low <= y) & (y <= high))
    return Outcome(np.asarray(fitted.predict(X)), claims)


def advice(task: Task) -> Outcome:
    result = lsss_dask.select(task.target, task.sources, label=LABEL, task=task.kind)
    weights = np.zeros(len(task.source))
    for site in task.sources:
        weights[task.source[SITE] == site] = result[site].weights
    outcome = result[0].auto
    chosen = (outcome.together or outcome.estimates).chosen
    return Outcome(
        weighted(task, weights).predicted, {"stated": chosen.gain, "error": chosen.gain_error}
    )


RIVALS: dict[str, Callable[[Task], Outcome]] = {
    ALONE: lambda task: weighted(task, 0),
    "pooled": lambda task: weighted(task, 1),
    WITH_SITE: lambda task: trained(lightgbm(task), task, *with_sites(task)),
}
METHODS = {
    "model": RIVALS | {"CatBoost, site column": catboost, OURS: model},
    "advice": RIVALS | {OURS: advice},
}


def calibration_slope(y: pd.Series, predicted: np.ndarray) -> float:
    """Of the true log odds on the predicted ones. Below 1, the probabilities are too sure."""
    log_odds = logit(predicted[:, 1:].clip(1e-9, 1 - 1e-9))
    return LogisticRegression(C=np.inf).fit(log_odds, y).coef_.item()


def scores(task: Task, predicted: np.ndarray) -> dict[str, float]:
    y = task.test[LABEL]
    if not task.n_classes:
        return {"score": r2_score(y, predicted)}
    areas = [roc_auc_score(y == code, predicted[:, code]) for code in y.unique()]
    return {
        "score": np.mean(areas),
        "log loss": log_loss(y, predicted, labels=range(task.n_classes)),
        "slope": calibration_slope(y, predicted) if task.n_classes == 2 else np.nan,
    }


def measure(task: Task, methods: dict[str, Callable[[Task], Outcome]]) -> pd.DataFrame:
    """A row for each method."""
    outcomes = {name: method(task) for name, method in methods.items()}
    rows = pd.DataFrame(
        {"method": name, **scores(task, outcome.predicted), **(outcome.claims or {})}
        for name, outcome in outcomes.items()
    )
    score = rows.set_index("method").score
    source = "spoiled" if task.spoiled else "as is"
    figures = " ".join(f"{each:6.3f}" for each in score)
    print(
        f"{task.table:20} {task.site[:16]:16} {len(task.target):5} {source:8} {figures}", flush=True
    )
    return rows.assign(
        table=task.table,
        size=len(task.target),
        metric="AUC" if task.n_classes else "R²",
        source=source,
        gain=rows.score - score[ALONE],
        ours_ahead=score[OURS] > rows.score,
    )


def summarise(rows: pd.DataFrame) -> None:
    def show(title: str, table: Any) -> None:
        print(f"\n{title}\n{table.dropna(how='all').round(3).to_string()}")

    def by_method(values: str, how: str) -> pd.DataFrame:
        return rows.pivot_table(values, "method", ["metric", "source"], how, sort=False)

    show("Tasks", by_method("score", "count")[:1])
    show("Mean gain over the target alone", by_method("gain", "mean"))
    show("Worst gain", by_method("gain", "min"))
    show(f"Tasks in which {OURS} is ahead", by_method("ours_ahead", "sum").drop(OURS))
    if "log loss" in rows:
        show("Mean log loss", by_method("log loss", "mean"))
        few = rows[(rows["size"] <= 100) & (rows.source == "as is")]
        slopes = few.groupby("method", sort=False).slope.describe(percentiles=[0.1, 0.5, 0.9])
        show("Calibration slopes, with two classes and up to 100 labels", slopes)
    ours = rows[rows.method == OURS]
    if covered := list(ours.filter(like="covered")):
        show("Mean coverage of intervals", ours[covered].mean())
    if "stated" in ours:
        missed = ours.stated - ours.gain
        claims = pd.DataFrame({"bias": missed, "within two errors": abs(missed) <= 2 * ours.error})
        show("The stated gain against the true one", claims.groupby(ours.metric).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=list(METHODS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--to", type=Path, help="a CSV file for every task's figures")
    options = parser.parse_args()
    methods = METHODS[options.mode]
    print("Scores of:", "; ".join(methods))
    rows = pd.concat(
        [
            measure(task, methods)
            for seed in options.seeds
            for task in site_tasks(options.data, seed, options.tables)
        ],
        ignore_index=True,
    )
    if options.to:
        rows.to_csv(options.to, index=False)
    summarise(rows)


if __name__ == "__main__":
    main()
