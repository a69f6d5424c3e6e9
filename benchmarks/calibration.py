"""How often the set test rejects a source that was drawn from the target's own distribution.

python benchmarks/calibration.py [--draws 300]
"""

import argparse

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lsss_dask

LEVELS = (0.05, 0.2)
N_TARGET = 100
WAYS = {
    "default forest": {},
    "default forest, rank-sum": {"method": "ranksum"},
    "default forest, `holdout=0.5`": {"holdout": 0.5},
    "logistic regression, 10 folds": {
        "scorer": make_pipeline(StandardScaler(), LogisticRegression())
    },
}


def rejection_rates(X: np.ndarray, y: np.ndarray, draws: int, settings: dict) -> str:
    p_values = []
    for seed in range(draws):
        halves = np.split(np.random.default_rng(seed).permutation(len(y)), [N_TARGET])
        target, source = ((X[rows], y[rows]) for rows in halves)
        result = lsss_dask.select(target, source, "lsss", seed=seed, progress=False, **settings)
        p_values.append(result.p_value)
    return ", ".join(f"{np.mean(np.array(p_values) < level):.3f}" for level in LEVELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300)
    draws = parser.parse_args().draws
    populations = [load(return_X_y=True) for load in (load_breast_cancer, load_digits)]
    print(f"| rejected at levels {LEVELS} | breast cancer | digits |\n|---|---|---|")
    for name, settings in WAYS.items():
        rates = (rejection_rates(X, y, draws, settings) for X, y in populations)
        print(f"| {name} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
