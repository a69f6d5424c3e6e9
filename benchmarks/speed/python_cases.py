"""Each feature called from Python on arrays in memory, on every core."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor

import lsss_dask
import timing
from workloads import Pair, Workshop, dense, quirky, split, text, with_nan

Case = tuple[str, Callable[[], object], dict[str, Callable[[], object]]]


def select(target: Pair, source: Any, **settings: Any) -> None:
    result = lsss_dask.select(target, source, **settings)
    for each in result if isinstance(source, list) else [result]:
        np.asarray(each.scores), np.asarray(each.mask)


def fit_and_predict(model: Any, target: Pair, source: Pair) -> dict[str, Callable[[], object]]:
    """The peer of a selection only scores: it has no test, validation or cut."""

    def work() -> None:
        fitted = clone(model).fit(*target)
        for start in range(0, len(source[1]), 1 << 17):
            fitted.predict_proba(source[0][start : start + (1 << 17)])

    return {"scikit-learn, scores only": work}


def selections() -> Iterator[Case]:
    forest, usual = RandomForestClassifier(100, n_jobs=-1), dense(300_000)
    target, source = split(usual, 1000, 4_000_000)
    yield (
        "select, 4M x 32",
        partial(select, target, source),
        fit_and_predict(forest, target, source),
    )
    for rule in ("lsss", "peak", "half", "instance"):
        yield f"the same, rule {rule}", partial(select, target, source, rule=rule), {}
    yield (
        "the same, lsss, rank-sum",
        partial(select, target, source, rule="lsss", method="ranksum"),
        {},
    )
    pieces = list(zip(*(np.array_split(array, 50) for array in source), strict=True))
    yield "the same, as 50 sources", partial(select, target, pieces), {}
    fewer = source[0][:1_000_000], source[1][:1_000_000]
    for model in (LogisticRegression(), HistGradientBoostingClassifier()):
        ours = partial(select, target, fewer, rule="lsss", scorer=model)
        yield f"1M x 32, lsss, {type(model).__name__}", ours, fit_and_predict(model, target, fewer)
    prefit = FrozenEstimator(HistGradientBoostingClassifier().fit(*dense(1000)))
    ours = partial(select, target, fewer, rule="lsss", scorer=prefit)
    yield "1M x 32, lsss, that model prefit", ours, fit_and_predict(prefit, target, fewer)
    for name, make, n_target, n_source in [
        ("3,000 x 32", lambda: usual, 200, 3_000),
        ("4M x 32, target of 50", lambda: usual, 50, 4_000_000),
        ("4M x 32, target of 20,000", lambda: usual, 20_000, 4_000_000),
        ("4M x 5", lambda: dense(300_000, 5), 1000, 4_000_000),
        ("300,000 x 2,000", lambda: dense(20_000, 2000), 1000, 300_000),
        ("1M x 32, 50 classes", lambda: dense(100_000, n_classes=50), 1000, 1_000_000),
        ("2M x 32, NaN", lambda: with_nan(usual), 1000, 2_000_000),
        ("1M sparse texts", lambda: text(50_000), 1000, 1_000_000),
    ]:
        pair = split(make(), n_target, n_source)
        yield f"select, {name}", partial(select, *pair), fit_and_predict(forest, *pair)
        yield "the same, rule lsss", partial(select, *pair, rule="lsss"), {}


def p_values() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    target, source = rng.binomial(100, 0.25, 1000) / 100, rng.binomial(100, 0.251, 10**7) / 100
    ranks = partial(stats.mannwhitneyu, source, target, alternative="greater")
    for method in ("convolution", "ranksum"):
        ours = partial(lsss_dask.p_value, target, source, method)
        yield f"p_value, {method}, 10M scores", ours, {"SciPy's rank-sum": ranks}


def neighbours(X: np.ndarray, Y: np.ndarray) -> dict[str, Callable[[], object]]:
    """The two searches that a divergence estimate needs."""
    import faiss

    return {
        "FAISS, neighbours only": lambda: [faiss.knn(X, each, 9) for each in (X, Y)],
        "SciPy's k-d tree": lambda: [KDTree(each).query(X, 9, workers=-1) for each in (X, Y)],
    }


def outlier_factors(sources: list[Pair]) -> dict[str, Callable[[], object]]:
    import faiss

    X, y = map(np.concatenate, zip(*sources, strict=True))
    classes = [X[y == label] for label in (0, 1)]
    return {
        "LocalOutlierFactor": lambda: [LocalOutlierFactor(n_jobs=-1).fit(c) for c in classes],
        "FAISS, neighbours only": lambda: [faiss.knn(c, c, 21) for c in classes],
    }


def divergences() -> Iterator[Case]:
    for n_features in (4, 16):
        (X, _), (Y, _) = quirky(2, 30_000, n_features)
        ours = partial(lsss_dask.renyi_divergence, X, Y)
        yield f"renyi_divergence, 30,000 x {n_features}", ours, neighbours(X, Y)
    for n_sources, n_rows, n_features in [(2, 50_000, 16), (50, 1_000, 16), (4, 3_000, 2000)]:
        sources = quirky(n_sources, n_rows, n_features)
        name = f"clip, {n_sources} x {n_rows:,} x {n_features:,}"
        yield name, partial(lsss_dask.clip, sources), outlier_factors(sources)
    *sources, (new, _) = quirky(4, 30_000, 16)
    training = np.concatenate([X for X, _ in sources])
    peers = {name: work for name, work in neighbours(new, training).items() if "FAISS" in name}
    yield "gate, 30,000 x 16", partial(lsss_dask.gate, lsss_dask.clip(sources), new), peers


def comparisons() -> Iterator[Case]:
    target, source = split(dense(3_500), 500)
    yield (
        "compare, 4 repeats, 3,000 x 32",
        partial(lsss_dask.compare, target, source, repeats=4),
        {},
    )


def report(workshop: Workshop) -> None:
    timing.versus_header()
    for cases in (selections, p_values, divergences, comparisons):
        for name, ours, peers in cases():
            costs = {peer: timing.of_function(work) for peer, work in peers.items()}
            timing.versus(name, timing.of_function(ours), costs)
