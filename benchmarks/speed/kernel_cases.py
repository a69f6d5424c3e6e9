"""The tree kernel on one core, beside each library's own predict and the fastest other predictors.

python benchmarks/speed/kernel_cases.py [--compilers N] times the sums alone, in CPU time.
"""

import argparse
import importlib.util
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import scipy.sparse as sp
import xgboost
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from threadpoolctl import threadpool_limits

import timing
from lsss_dask.models.trees import CompiledForest, read_trees
from workloads import Pair, Workshop, dense, split, text, with_nan

N_ROWS = 65_536
FEW_ROWS = 8192  # for the slower predictors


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


def report_votes(workshop: Workshop) -> None:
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


def models() -> Iterator[tuple[str, object, np.ndarray]]:
    """Fitted models with rows to predict. Those that compile soonest come first."""
    (X, y), (rows, _) = split(dense(80_000), 10_000, N_ROWS)

    def light(n_trees: int = 250, n_leaves: int = 20) -> lightgbm.LGBMClassifier:
        settings = {"learning_rate": 0.05, "colsample_bytree": 0.5, "n_jobs": 1, "verbose": -1}
        return lightgbm.LGBMClassifier(n_estimators=n_trees, num_leaves=n_leaves, **settings)

    def with_categories(X: np.ndarray) -> np.ndarray:
        X = X.copy()
        X[:, :8] = np.floor(10 * X[:, :8]) % 50
        return with_nan((X, y))[0]

    usual = light().fit(X, y)
    yield "LightGBM, 250 trees of 20 leaves", usual, rows
    yield "the same, Fortran order", usual, np.asfortranarray(rows)
    yield "the same, float64", usual, rows.astype(float)
    mixed = light().fit(with_categories(X), y, categorical_feature=list(range(8)))
    yield "the same, 8 categories and 15% NaN", mixed, with_categories(rows)
    yield "LightGBM, 1,000 trees of 63 leaves", light(1000, 63).fit(X, y), rows
    yield "LightGBM, 10 classes, 50 rounds", light(50).fit(*dense(5000, n_classes=10)), rows
    yield "XGBoost, defaults", xgboost.XGBClassifier(n_jobs=1).fit(X, y), rows
    yield "HistGradientBoosting, defaults", HistGradientBoostingClassifier().fit(X, y), rows
    for n_target in (200, 3000):
        forest = RandomForestRegressor(max_features=0.3, random_state=0)
        forest.fit(X[:n_target], y[:n_target] + X[:n_target, :4].sum(axis=1))
        yield f"regression forest of {n_target:,} rows", forest, rows


def by_one_dal(model: object, X: np.ndarray, scratch: Path) -> Callable | None:
    import daal4py

    if isinstance(model, HistGradientBoostingClassifier):
        return None
    daal4py.daalinit(1)
    if isinstance(model, RandomForestRegressor):
        import treelite

        return daal4py.mb.convert_model(treelite.sklearn.import_model(model)).predict
    return daal4py.mb.convert_model(model).predict_proba


def by_onnx_runtime(model: object, X: np.ndarray, scratch: Path) -> Callable | None:
    import onnxmltools
    import onnxruntime
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("X", FloatTensorType([None, X.shape[1]]))]
    if isinstance(model, lightgbm.LGBMModel):
        graph = onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    elif isinstance(model, xgboost.XGBModel):
        graph = onnxmltools.convert_xgboost(model, initial_types=types)
    else:
        zipmap = {"zipmap": False} if hasattr(model, "predict_proba") else None
        graph = skl2onnx.to_onnx(model, X[:1].astype(np.float32), options=zipmap)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda X: session.run(None, {"X": np.ascontiguousarray(X, np.float32)})[-1]


def by_tl2cgen(model: object, X: np.ndarray, scratch: Path) -> Callable | None:
    import tl2cgen
    import treelite

    if isinstance(model, lightgbm.LGBMModel):
        trees = treelite.frontend.from_lightgbm(model.booster_)
    elif isinstance(model, xgboost.XGBModel):
        trees = treelite.frontend.from_xgboost(model.get_booster())
    else:
        trees = treelite.sklearn.import_model(model)
    library = scratch / f"{time.time_ns()}.so"
    tl2cgen.export_lib(trees, "gcc", library, {"quantize": 1, "parallel_comp": 8})
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda X: predictor.predict(tl2cgen.DMatrix(X))


def by_lleaves(model: object, X: np.ndarray, scratch: Path) -> Callable | None:
    import lleaves

    if not isinstance(model, lightgbm.LGBMModel):
        return None
    model.booster_.save_model(scratch / "model.txt")
    compiled = lleaves.Model(str(scratch / "model.txt"))
    compiled.compile()  # lleaves 1.3 fails here with the llvmlite that Numba now needs
    return partial(compiled.predict, n_jobs=1)


RIVALS = {  # by the module that has to be installed
    "daal4py": by_one_dal,
    "onnxmltools": by_onnx_runtime,
    "tl2cgen": by_tl2cgen,
    "lleaves": by_lleaves,
}
COMPILERS = ("tl2cgen", "lleaves")  # which take up to minutes a model


def nanoseconds(predict: Callable, X: np.ndarray) -> float:
    """CPU time a row: the median of three calls."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        predict(X)
        seconds.append(time.process_time() - start)
    return np.median(seconds) * 1e9 / len(X)


def time_rival(name: str, model: object, X: np.ndarray, expected: np.ndarray) -> float | str:
    """Its time, or why it has none. Rivals round in their own ways, so most rows must agree."""
    if not importlib.util.find_spec(name):
        return "absent"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            predict = RIVALS[name](model, X, Path(scratch))
        except Exception:
            return "fails"
        if predict is None:
            return ""
        theirs, ours = (np.reshape(each, (len(X), -1))[:, -1] for each in (predict(X), expected))
        return (
            nanoseconds(predict, X) if np.isclose(theirs, ours, 0, 1e-4).mean() > 0.95 else "wrong"
        )


@threadpool_limits.wrap(limits=1)
def report_sums(n_compiled: int = 1) -> None:
    rivals = "oneDAL", "ONNX Runtime", "TL2cgen", "lleaves"
    timing.header(
        "model", "ns a row", "its library", *rivals, "times the library", "times the best"
    )
    for index, (name, model, X) in enumerate(models()):
        own, compiled = getattr(model, "predict_proba", model.predict), read_trees(model, X)
        few = X[:FEW_ROWS].copy(order="K")
        expected = own(few)
        np.testing.assert_allclose(compiled.predict(few), expected, atol=1e-5)
        ours, library = nanoseconds(compiled.predict, X), nanoseconds(own, few)
        others = [
            ""
            if rival in COMPILERS and index >= n_compiled
            else time_rival(rival, model, few, expected)
            for rival in RIVALS
        ]
        best = min((each for each in others if isinstance(each, float)), default=None)
        cells = [
            each if isinstance(each, str) else f"{each:,.0f}" for each in (ours, library, *others)
        ]
        timing.row(name, *cells, f"{library / ours:.1f}", f"{best / ours:.1f}" if best else "")


def report(workshop: Workshop) -> None:
    report_votes(workshop)
    print()
    report_sums()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compilers", type=int, default=1, help="models for TL2cgen and lleaves")
    warnings.simplefilter("ignore")
    report_sums(parser.parse_args().compilers)
