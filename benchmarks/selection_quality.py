"""Does the selection give a better model of the target? The figures in docs/auto.md.

    python benchmarks/selection_quality.py --data FOLDER

For each task, a model is trained on a few target rows plus what a rule selects, and its AUC on the
other target rows is set against that of a model trained on the few rows alone.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import lsss_dask
from lsss_dask.arrays import stack_rows
from lsss_dask.models import defaults, training
from lsss_dask.models.linear import LinearFeatures
from lsss_dask.tasks.classification import Classification
from public_data import Grouped, Pair, load, paper_tasks

ESTIMATORS = {
    "linear": defaults.linear(Classification(classes=()).linear()),
    "boosting": HistGradientBoostingClassifier(max_iter=30, max_depth=3, min_samples_leaf=5),
    "neighbours": make_pipeline(LinearFeatures(), KNeighborsClassifier(15)),
}


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    target: Pair
    sources: list[Pair]
    n_train: int


def from_the_paper(folder: Path) -> Iterator[Case]:
    for task in paper_tasks(folder):
        name = f"{task.family} {task.name}"
        yield Case("the paper's", name, task.target, [task.source], task.n_train)


def related(folder: Path) -> Iterator[Case]:
    """Real sources that differ from the target. Tables keep their units and missing values."""
    wine, heart = load(folder, "wine_quality"), load(folder, "heart_disease")
    weather, images = load(folder, "weather_aus"), load(folder, "office_caltech_surf")
    reviews = _reviews(folder)
    for name, data, target, source, n_train in [
        ("wine, white to red", wine, "red", ["white"], 60),
        ("wine, red to white", wine, "white", ["red"], 100),
        ("heart, to Cleveland", heart, "cleveland", ["hungarian", "switzerland", "va"], 40),
        ("heart, to Hungary", heart, "hungarian", ["cleveland", "switzerland"], 40),
        ("rain, Perth to Cairns", weather, "Cairns", ["Perth"], 100),
        ("rain, Darwin to Hobart", weather, "Hobart", ["Darwin"], 1000),
        ("reviews, DVDs to electronics", reviews, "electronics", ["dvd"], 100),
        ("images, webcam to Caltech", images, "caltech", ["webcam"], 80),
    ]:
        yield Case("related", name, _named(data, [target]), [_named(data, source)], n_train)


def same_distribution(folder: Path) -> Iterator[Case]:
    """One data set, split at random."""
    wine, weather = load(folder, "wine_quality"), load(folder, "weather_aus")
    for name, (X, y), n_train in [
        ("wine", (wine.X, wine.y), 60),
        ("rain", (weather.X, weather.y), 300),
        ("reviews", _named(_reviews(folder), ["kitchen"]), 100),
        ("digits", load_digits(return_X_y=True), 50),
        ("breast cancer", load_breast_cancer(return_X_y=True), 20),
    ]:
        size = min(len(y) // 2, 3000)
        X_target, X_source, y_target, y_source = train_test_split(
            X, y, train_size=size, stratify=y, random_state=0
        )
        yield Case("same distribution", name, (X_target, y_target), [(X_source, y_source)], n_train)


def several(folder: Path) -> Iterator[Case]:
    for name, data, target, n_train in [
        ("heart, 3 hospitals", load(folder, "heart_disease"), 3, 50),
        ("rain, 12 stations", load(folder, "weather_aus"), 12, 100),
        ("landmines, 12 fields", load(folder, "landmine"), 8, 200),
    ]:
        others = [g for g in np.unique(data.group) if g != target]
        sources = [data.rows_of(g) for g in others[:: max(len(others) // 12, 1)][:12]]
        yield Case("several sources", name, data.rows_of(target), sources, n_train)


def _named(data: Grouped, names: list[str]) -> Pair:
    return data.rows_of([data.group_names.index(name) for name in names])


def _reviews(folder: Path) -> Grouped:
    data = load(folder, "amazon_reviews")
    return replace(data, X=TfidfTransformer().fit_transform(data.X))


def with_random_labels(case: Case, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    return replace(case, sources=[(X, rng.permutation(y)) for X, y in case.sources])


def held_out_auc(estimator: Any, parts: list[Pair], weights: list[Any], test: Pair) -> float:
    X, y = stack_rows([X for X, _ in parts]), np.concatenate([y for _, y in parts])
    weight = np.concatenate([np.ones(len(y)) * w for (_, y), w in zip(parts, weights, strict=True)])
    kept = weight > 0
    model = training.fit(estimator, X[kept], y[kept], weight[kept])
    beliefs = getattr(model, "decision_function", None) or model.predict_proba
    values = beliefs(test[0])
    if values.ndim == 1:
        return roc_auc_score(test[1], values)
    return roc_auc_score(test[1][:, None] == model.classes_, values)


def gains(case: Case, estimator: Any, seed: int) -> list[float]:
    """Of pooling, of the paper's rule, and of auto; then auto's own estimate of its gain."""
    X, X_test, y, y_test = train_test_split(
        *case.target, train_size=case.n_train, stratify=case.target[1], random_state=seed
    )
    auto = lsss_dask.select((X, y), case.sources, estimator=estimator, seed=seed, progress=False)
    paper = lsss_dask.recut(auto, "lsss", progress=False)
    choices = [[0] * len(auto), [1] * len(auto), *([s.weights for s in r] for r in (paper, auto))]
    alone, *others = (
        held_out_auc(estimator, [(X, y), *case.sources], [1, *weights], (X_test, y_test))
        for weights in choices
    )
    estimates = auto[0].auto.together or auto[0].auto.estimates
    return [*(each - alone for each in others), estimates.chosen.gain]


def print_row(name: str, values: Any) -> None:
    print(f"| {name} | {' | '.join(f'{value:+.3f}' for value in values)} |", flush=True)


def main() -> None:
    families = {
        each.__name__: each for each in (from_the_paper, related, same_distribution, several)
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of .npz files")
    parser.add_argument("--seeds", type=int, default=5, help="draws of each task's target rows")
    parser.add_argument("--estimator", choices=ESTIMATORS, default="linear")
    parser.add_argument("--families", nargs="+", choices=families, default=list(families))
    parser.add_argument("--match", default="", help="only the tasks whose name holds this")
    parser.add_argument("--random-labels", action="store_true", help="shuffle the sources' labels")
    given = parser.parse_args()

    print("| task | pooling | lsss | auto | auto's estimate |\n|---|---|---|---|---|")
    by_family = defaultdict(list)
    for case in (case for name in given.families for case in families[name](given.data)):
        if given.match in case.name:
            draws = [
                gains(drawn, ESTIMATORS[given.estimator], seed)
                for seed in range(1000, 1000 + given.seeds)
                for drawn in [with_random_labels(case, seed) if given.random_labels else case]
            ]
            by_family[case.family].append(np.mean(draws, axis=0))
            print_row(case.name, by_family[case.family][-1])
    for family, rows in by_family.items():
        print_row(f"{family}: mean", np.mean(rows, axis=0))
        print_row(f"{family}: worst", np.min(rows, axis=0))


if __name__ == "__main__":
    main()
