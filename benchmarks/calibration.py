"""How often the set test rejects a source that comes from the target's own distribution.

python benchmarks/calibration.py [--draws N] [--match TEXT]
"""

import argparse

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lsss_dask

LEVELS, TARGET_ROWS, VISITS = (0.05, 0.2), 100, 4
POPULATIONS = {
    "breast cancer": (load_breast_cancer, "classification", LogisticRegression()),
    "digits": (load_digits, "classification", LogisticRegression()),
    "diabetes (regression)": (load_diabetes, "regression", Ridge()),
}
SETTINGS = {
    "default forest": {},
    "default forest, rank-sum": {"method": "ranksum"},
    "default forest, `holdout=0.5`": {"holdout": 0.5},
    f"default forest, {VISITS} near copies of each row": {"copies": VISITS},
    "linear model, cross-fitted": {"linear": True},
    "linear model, `folds=10`": {"linear": True, "folds": 10},
}


def p_value(X, y, seed, copies=1, **settings):
    rng = np.random.default_rng(seed)

    def observed(rows):
        rows = np.repeat(rows, copies)
        noise = rng.normal(size=X[rows].shape) * X.std(axis=0) / 50 * (copies > 1)
        return X[rows] + noise, y[rows]

    target, source = map(observed, np.split(rng.permutation(len(y)), [TARGET_ROWS // copies]))
    return lsss_dask.select(target, source, "peak", seed=seed, **settings).p_value


def rejected(population, draws, linear=False, **settings):
    load, task, model = population
    X, y = load(return_X_y=True)
    scorer = make_pipeline(StandardScaler(), model) if linear else None
    p = np.array([p_value(X, y, s, task=task, scorer=scorer, **settings) for s in range(draws)])
    return ", ".join(f"{np.mean(p < level):.3f}" for level in LEVELS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--match", default="", help="only the rows whose name has this")
    given = parser.parse_args()
    print(f"| rejected at levels {LEVELS[0]} and {LEVELS[1]} | {' | '.join(POPULATIONS)} |")
    print("|---" * (len(POPULATIONS) + 1) + "|")
    for name, settings in SETTINGS.items():
        if given.match in name:
            cells = (rejected(each, given.draws, **settings) for each in POPULATIONS.values())
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
