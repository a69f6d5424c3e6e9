"""Small seeded data sets, and stores of them as another writer would leave them."""

import numpy as np
import zarr
from sklearn.ensemble import RandomForestClassifier


def blobs(n_rows, seed=0, n_features=6, n_classes=2, shift=0.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, n_classes, n_rows)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32) + shift
    X[np.arange(n_rows), y % n_features] += 2
    return X, y


def store(path, X, y, chunk_rows=1000, label_rows=None):
    group = zarr.create_group(path)
    group.create_array("X", data=X, chunks=(chunk_rows, X.shape[1]))
    if y is not None:
        group.create_array("y", data=y, chunks=(label_rows or chunk_rows,))
    return str(path)


def small_forest():
    """Half the default's trees, and half its time."""
    return RandomForestClassifier(50, random_state=0)


def assert_same_selection(a, b):
    assert (a.log_p_value, a.n_selected, a.class_kept) == (
        b.log_p_value,
        b.n_selected,
        b.class_kept,
    )
    for name in ("scores", "mask", "weights", "target_scores"):
        np.testing.assert_array_equal(np.asarray(getattr(a, name)), np.asarray(getattr(b, name)))
