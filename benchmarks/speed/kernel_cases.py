"""Scoring with a 100-tree forest on one core, beside other forest predictors."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import RandomForestClassifier

import timing
from lsss_dask.models.trees import CompiledForest
from workloads import Pair, Workshop, dense, split, text, with_nan

N_ROWS = 65_536


def shapes(workshop: Workshop) -> Iterator[tuple[str, Pair, int]]:
    usual = dense(170_000)
    for n_target in (50, 1_000, 10_000, 100_000):
        yield f"{n_target:,} target rows", usual, n_target
    yield "5 features", dense(70_000, 5), 1000
    yield "2,000 features", dense(20_000, 2000), 1000
    yield "50 classes", dense(70_000, n_classes=50), 1000
    yield "15% NaN", with_nan(usual), 1000
    yield "float64", (usual[0].astype(float), usual[1]), 1000
    yield "sparse text, 30,000 words", text(30_000), 1000
    if workshop.public_data:
        with np.load(workshop.public_data / "weather_aus.npz") as weather:
            yield "real: Australian weather", (weather["X"], weather["y"]), 3000


def onnx_runtime(forest: RandomForestClassifier, target: Pair, X: np.ndarray) -> Callable:
    import onnxruntime
    from skl2onnx import to_onnx

    model = to_onnx(forest, np.zeros((1, X.shape[1]), np.float32), options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(["probabilities"], {"X": X.astype(np.float32, copy=False)})


def one_dal(forest: RandomForestClassifier, target: Pair, X: np.ndarray) -> Callable:
    """oneDAL predicts only with forests that it grew, so this is one with the same settings."""
    from sklearnex.ensemble import RandomForestClassifier as DalForest

    own = DalForest(100, n_jobs=-1, random_state=0).fit(*target).set_params(n_jobs=1)
    return lambda: own.predict_proba(X)


def report(workshop: Workshop) -> None:
    timing.header("shape", "ns a row", "scikit-learn", "oneDAL", "ONNX Runtime", "times the best")
    for name, pair, n_target in shapes(workshop):
        target, (X, y) = split(pair, n_target, N_ROWS)
        forest = RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(*target)
        compiled, codes = CompiledForest(forest.set_params(n_jobs=1)), y.astype(np.int32)
        expected = 1 - forest.predict_proba(X[:999])[np.arange(999), y[:999]]
        np.testing.assert_allclose(compiled.scores(X[:999], codes[:999])[0], expected, atol=1e-12)

        works = [partial(compiled.scores, X, codes), partial(forest.predict_proba, X)]
        if not sp.issparse(X):  # the others take no sparse input
            works += [peer(forest, target, X) for peer in (one_dal, onnx_runtime)]
        ours, *theirs = (timing.of_function(work).seconds * 1e9 / N_ROWS for work in works)
        cells = [f"{each:,.0f}" for each in (ours, *theirs)] + [""] * (3 - len(theirs))
        timing.row(name, *cells, f"{min(theirs) / ours:.1f}")
