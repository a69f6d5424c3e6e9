"""Small data sets for trying things out, made from those that scikit-learn ships."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

Pair = tuple[Any, Any]


class Example(NamedTuple):
    target: Pair
    sources: dict[str, Pair]
    test: Pair  # more of the target's kind, for measuring a model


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
