"""Tables with text, dates and codes, against skrub and CatBoost. See docs/data.md.

    python benchmarks/raw_tables.py FOLDER [--seed 0] [--sizes 100 1000]

FOLDER is as in site_tasks.py, and a table's entry also lists its `text` columns. Both rivals train
on the target and all source rows, with a column for the site. The score is AUC, or for amounts the
share of Poisson deviance that is explained.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.metrics import d2_tweedie_score, roc_auc_score
from skrub import DatetimeEncoder, StringEncoder, TableVectorizer

import lsss_dask
from site_tasks import LABEL, SITE, Task, site_tasks
from sites import lightgbm, trained, with_sites

CATBOOST_ROUNDS = 300


def ours(task: Task) -> np.ndarray:
    model = lsss_dask.fit(task.target, task.source, label=LABEL, group=SITE, task=task.kind)
    return model.predict_proba(task.test) if task.n_classes else model.predict(task.test)


def vectorised(task: Task, vectoriser: TableVectorizer) -> list[pd.DataFrame]:
    """The training rows and the test rows."""
    parts = [rows.reset_index(drop=True) for rows in with_sites(task)]
    vectoriser.fit(parts[0].drop(columns=[LABEL, SITE]))
    found = [vectoriser.transform(rows.drop(columns=[LABEL, SITE])) for rows in parts]
    return [X.join(rows[[LABEL, SITE]]) for X, rows in zip(found, parts, strict=True)]


def calendar() -> DatetimeEncoder:
    return DatetimeEncoder(add_weekday=True, add_day_of_year=True)


def skrub(task: Task) -> np.ndarray:
    encoder = TableVectorizer(high_cardinality=StringEncoder(random_state=0), datetime=calendar())
    parts = vectorised(task, encoder)
    names = {name: f"x{j}" for j, name in enumerate(parts[0].columns[:-2])}
    return trained(lightgbm(task), task, *(rows.rename(columns=names) for rows in parts)).predicted


def catboost(task: Task, text: list[str]) -> np.ndarray:
    as_is = {"low_cardinality": "passthrough", "high_cardinality": "passthrough"}
    parts = vectorised(task, TableVectorizer(datetime=calendar(), **as_is))
    words = list(parts[0].drop(columns=LABEL).select_dtypes(exclude="number"))
    for rows in parts:
        rows[words] = rows[words].astype(object).fillna("")
        rows[[f"{name} as text" for name in text]] = rows[text].to_numpy()
    model = (CatBoostClassifier if task.n_classes else CatBoostRegressor)(
        iterations=CATBOOST_ROUNDS,
        cat_features=words,
        text_features=[f"{name} as text" for name in text],
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    return trained(model, task, *parts).predicted


def score(task: Task, predicted: np.ndarray) -> float:
    y = task.test[LABEL]
    if task.n_classes:
        return np.mean([roc_auc_score(y == code, predicted[:, code]) for code in np.unique(y)])
    # A rival may predict below zero, where the deviance is infinite.
    return d2_tweedie_score(y, np.maximum(predicted, task.target[LABEL].mean() / 50), power=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    options = parser.parse_args()
    index = json.loads((options.folder / "index.json").read_text())
    print("| table | target rows | skrub, LightGBM | CatBoost | `fit` |\n|---|---|---|---|---|")
    for task in site_tasks(options.folder, options.seed, raw=True, sizes=options.sizes):
        if not task.spoiled:
            predictions = skrub(task), catboost(task, index[task.table]["text"]), ours(task)
            scores = " | ".join(f"{score(task, np.asarray(each)):.3f}" for each in predictions)
            print(f"| {task.table} | {len(task.target):,} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
