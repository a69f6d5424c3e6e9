"""Clipping on real sites, as they are and with faults planted in a third of them.

    python benchmarks/faults.py FOLDER_OF_TABLES [--faults none reversed] [--sites 2]

Default LightGBM is trained on the rows that a method keeps, and tested on a site that was left out.
The share recovered is of what removing exactly the faulty rows would recover. Needs cleanlab.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.regression.rank import get_label_quality_scores
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import lsss_dask
from lsss_dask.seeding import derive_seed
from site_tasks import LABEL, SITE, site_tasks

FAULTS = ("none", "reversed", "whole", "shuffled", "constant", "shifted")


def faulty_rows(source, fault, rng):
    """Under half of the sites, with up to a third of the rows: all theirs, or half their space."""
    sizes = source[SITE].value_counts().sample(frac=1, random_state=rng)
    sizes = sizes[sizes <= len(source) / 3]
    sites = sizes.index[sizes.cumsum() <= len(source) / 3][: (source[SITE].nunique() - 1) // 2]
    ranks = source.drop(columns=LABEL).select_dtypes("number").rank(pct=True).fillna(0.5) - 0.5
    beyond_plane = ranks.to_numpy() @ rng.standard_normal(ranks.shape[1]) > 0
    return source[SITE].isin(sites).to_numpy() & (beyond_plane | (fault == "whole"))


def spoiled_labels(labels, fault, n_classes, rng):
    if fault == "shuffled":
        return rng.permutation(labels)
    if fault == "constant":  # the rarest class, or 0 for a number that was not recorded
        return np.full_like(labels, np.bincount(labels).argmin() if n_classes else 0)
    if fault == "shifted":
        return labels + 2 * labels.std()
    return (labels - 1) % n_classes if n_classes else labels - 2 * (labels - labels.mean())


def with_fault(task, fault, seed):
    if fault == "none":
        return task, np.zeros(len(task.source), bool)
    rng = np.random.default_rng(derive_seed(seed, f"{task.table} {task.site} {fault}"))
    labels = task.source[LABEL].to_numpy(int if task.n_classes else float)
    wrong = faulty_rows(task.source, fault, rng)
    labels = np.where(wrong, spoiled_labels(labels, fault, task.n_classes, rng), labels)
    return replace(task, source=task.source.assign(**{LABEL: labels})), wrong


def lightgbm(task):
    return (LGBMClassifier if task.n_classes else LGBMRegressor)(n_jobs=1, verbose=-1)


def on_new_site(task, kept):
    """R², or the mean AUC over the classes."""
    rows = task.source[kept]
    model = lightgbm(task).fit(rows.drop(columns=[LABEL, SITE]), rows[LABEL])
    X, y = task.test.drop(columns=LABEL), task.test[LABEL]
    if not task.n_classes:
        return r2_score(y, model.predict(X))
    beliefs = dict(zip(model.classes_, model.predict_proba(X).T, strict=True))
    return np.mean([roc_auc_score(y == c, beliefs[c]) if c in beliefs else 0.5 for c in set(y)])


def clipped(task, rule):
    options = {"label": LABEL, "group": SITE, "task": task.kind, "progress": False}
    return lsss_dask.clip(task.source, rule=rule, **options).mask


def cleanlab(task):
    """Its defaults for issues in labels, from LightGBM's cross-validated predictions."""
    X, y = task.source.drop(columns=[LABEL, SITE]), task.source[LABEL].to_numpy()
    folds = KFold(3, shuffle=True, random_state=0)
    if not task.n_classes:
        predicted = cross_val_predict(lightgbm(task), X, y, cv=folds)
        quality = get_label_quality_scores(y, predicted)
        return quality >= 0.05 * np.median(quality)  # the threshold of its Datalab
    y = np.unique(y, return_inverse=True)[1]
    beliefs = cross_val_predict(lightgbm(task), X, y, cv=folds, method="predict_proba")
    return ~find_label_issues(y, beliefs, n_jobs=1)


METHODS = {
    "auto": partial(clipped, rule="auto"),
    "paper": partial(clipped, rule="paper"),
    "cleanlab": cleanlab,
}


def sound_tasks(folder, seed, n_sites):
    """Up to `n_sites` left-out sites of each table that has three more."""
    taken, counts = set(), Counter()
    for task in site_tasks(folder, seed):
        is_usable = task.source[SITE].nunique() >= 3 and task.test[LABEL].nunique() > 1
        is_new = (task.table, task.site) not in taken and counts[task.table] < n_sites
        if is_usable and is_new and not task.spoiled:
            taken.add((task.table, task.site))
            counts[task.table] += 1
            yield task


def measure(tasks, faults, methods, seed):
    for sound in tasks:
        for fault in faults:
            if fault == "shifted" and sound.n_classes:
                continue
            task, wrong = with_fault(sound, fault, seed)
            if fault != "none" and wrong.mean() < 0.03:
                continue
            before = on_new_site(task, np.ones(len(wrong), bool))
            loss = on_new_site(task, ~wrong) - before if wrong.any() else 0
            for method in methods:
                kept = METHODS[method](task)
                change = 0 if kept.all() else on_new_site(task, kept) - before
                yield {
                    "table": task.table,
                    "task": task.kind,
                    "fault": fault,
                    "method": method,
                    "loss": loss,
                    "change": change,
                    "removed": 1 - kept.mean(),
                    "found": (wrong & ~kept).sum(),
                    "wrong": wrong.sum(),
                    "mistaken": (~wrong & ~kept).sum(),
                    "sound": (~wrong).sum(),
                }


def summarised(cases):
    """A loss or gain counts as at most 1, so that one wild R² does not decide."""
    loss, change = cases.loss.clip(-1, 1), cases.change.clip(-1, 1)
    return pd.Series(
        {
            "cases": len(cases),
            "clipped": np.count_nonzero(cases.removed),
            "loss": loss.mean(),
            "change": change.mean(),
            "worst": cases.change.min(),
            "recovered": change.sum() / loss.sum() if loss.any() else np.nan,
            "faulty removed": cases.found.sum() / max(cases.wrong.sum(), 1),
            "sound removed": cases.mistaken.sum() / cases.sound.sum(),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--sites", type=int, default=1, help="to leave out of each table, in turn")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--out", type=Path, help="a CSV file for every case")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    tasks = sound_tasks(given.folder, given.seed, given.sites)
    cases = pd.DataFrame(measure(tasks, given.faults, given.methods, given.seed))
    if given.out:
        cases.to_csv(given.out, index=False)
    print(cases.groupby(["task", "fault", "method"]).apply(summarised).round(3).to_string())
