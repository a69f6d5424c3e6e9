"""Sources that share two classes, each with a cluster of its own where the other class belongs."""

import numpy as np


def quirky_sources(sizes, n_features=4, share=0.1, seed=0):
    """The (X, y) pairs, and for each which rows are its quirk."""
    rng, sources, quirks = np.random.default_rng(seed), [], []
    for number, n_rows in enumerate(sizes):
        y = rng.integers(0, 2, n_rows)
        X = rng.normal(size=(n_rows, n_features))
        X[:, 0] += 3 * y
        odd = rng.random(n_rows) < share
        y[odd] = number % 2
        X[odd] *= 0.4
        X[odd, 0] = 5 - 7 * (number % 2) + 0.4 * rng.normal(size=odd.sum())
        X[odd, 1] += (3 + number) * (-1) ** (number // 2)
        sources.append((X.astype(np.float32), y))
        quirks.append(odd)
    return sources, quirks


def stacked(sources):
    """X, y and groups."""
    X, y = (np.concatenate(column) for column in zip(*sources, strict=True))
    return X, y, np.repeat(np.arange(len(sources)), [len(labels) for _, labels in sources])


def f1(result, quirks):
    removed, odd = ~np.asarray(result.mask), np.concatenate(quirks)
    return 2 * (removed & odd).sum() / (removed.sum() + odd.sum())


def assert_same_clipping(a, b):
    for name in ("masks", "spuriousness", "orders"):
        for ours, theirs in zip(getattr(a, name), getattr(b, name), strict=True):
            np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs))
    for name in ("class_removed", "pairs_before", "pairs_after", "curve_divergence"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
