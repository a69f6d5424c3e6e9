"""Small data sets for trying things out, with nothing to download."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

Pair = tuple[Any, Any]


class Example(NamedTuple):
    target: Pair
    sources: dict[str, Pair]
    test: Pair  # more of the target's kind, for measuring a model


class Labs(NamedTuple):
    sources: dict[str, Pair]
    faulty: dict[str, Any]  # for each source, True for the rows that clipping should find
    test: Pair  # from a lab with no fault


def digits(seed: int = 0) -> Example:
    """Forty handwritten digits as the target, a source that helps and one that misleads.

    Both sources are more digits of the same kind, but the second one's labels were typed one key
    to the right: 2 for 1, 3 for 2, and so on.
    """
    X, y = load_digits(return_X_y=True)
    X, X_target, y, y_target = train_test_split(X, y, test_size=40, stratify=y, random_state=seed)
    helpful, misleading, test = np.array_split(np.arange(len(y)), 3)
    sources = {
        "careful": (X[helpful], y[helpful]),
        "mistyped": (X[misleading], (y[misleading] + 1) % 10),
    }
    return Example((X_target, y_target), sources, (X[test], y[test]))


def digit_tables(seed: int = 0) -> tuple[Any, Any, Any]:
    """Return `digits` as DataFrames: the target, the sources with a `writer`, and new rows."""
    import pandas as pd

    def table(X: Any, y: Any) -> Any:
        return pd.DataFrame(X).add_prefix("pixel_").assign(digit=y)

    example = digits(seed)
    sources = [table(*pair).assign(writer=name) for name, pair in example.sources.items()]
    return table(*example.target), pd.concat(sources, ignore_index=True), table(*example.test)


def labs(seed: int = 0) -> Labs:
    """Simulated measurements of two classes from three labs, two of which have a faulty batch.

    A faulty batch is all of one class and reads far off, in a way of its own in each lab.
    """
    rng = np.random.default_rng(seed)

    def measure(n_rows: int) -> Pair:
        y = rng.integers(0, 2, n_rows)
        return rng.normal(size=(n_rows, 4)) + np.outer(2 * y - 1, [1, 0.5, 0, 0]), y

    sources = {name: measure(600) for name in ("north", "south", "harbour")}
    faulty = {name: np.zeros(600, bool) for name in sources}
    for name, label, error in (("north", 1, [-6, 3, 0, 0]), ("south", 0, [6, -3, 2, 0])):
        X, y = sources[name]
        faulty[name][np.flatnonzero(y == label)[:70]] = True
        X[faulty[name]] += error
    return Labs(sources, faulty, measure(2000))
