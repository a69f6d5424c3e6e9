"""The clipping paper's Figure 1 and Table 1, and clipping beside outlier detectors.

    python benchmarks/clipping.py figure --out docs/figures/clipping.png
    python benchmarks/clipping.py gating
    python benchmarks/clipping.py planted
    python benchmarks/clipping.py real --data FOLDER

The other methods are told the true share of spurious rows, or a tenth where there are none.
"""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.covariance import MinCovDet
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

import lsss_dask
from public_data import load


@dataclass(frozen=True)
class Data:
    X: np.ndarray
    y: np.ndarray
    source: np.ndarray
    spurious: np.ndarray

    def __getitem__(self, rows):
        return Data(*(column[rows] for column in vars(self).values()))

    def __add__(self, other):
        return Data(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


def artificial(rng, sizes, n_features=2, share=0.1):
    """Two Gaussian classes. Each source has a cluster that tilts the boundary, the same way."""
    source = np.repeat(np.arange(len(sizes)), sizes)
    y, spurious = rng.integers(0, 2, len(source)), rng.random(len(source)) < share
    X = rng.normal(size=(len(y), n_features))
    X[:, 0] += 2.6 * y - 1.3
    own = source[spurious]
    y[spurious] = own % 2
    angle = 2.1 + 0.45 * (own // 2 % 3) + np.pi * (1 - own % 2)
    X[spurious] = 0.45 * rng.normal(size=(len(own), n_features))
    X[spurious, :2] += (4.5 + own // 6)[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return Data(X, y, source, spurious)


def clipped(data, share=None, rule=None):
    return lsss_dask.clip((data.X, data.y), groups=data.source, rule=rule, progress=False).mask


def without_worst(oddness):
    """A method that removes the given share of rows, by a score for the rows of each class."""

    def method(data, share):
        scores = np.zeros(len(data.y))
        for label in np.unique(data.y):
            scores[data.y == label] = oddness(data[data.y == label])
        return scores.argsort().argsort() < (1 - share) * len(scores)

    return method


def source_certainty(data):
    forest = RandomForestClassifier(50, oob_score=True, random_state=0).fit(data.X, data.source)
    own = np.searchsorted(forest.classes_, data.source)
    return forest.oob_decision_function_[np.arange(len(own)), own]


def mahalanobis(data):
    fitted = MinCovDet(support_fraction=0.8, random_state=0).fit(data.X[:: 1 + len(data.y) // 500])
    return fitted.mahalanobis(data.X)


METHODS = {
    "clipping": clipped,
    "LocalOutlierFactor": without_worst(
        lambda data: -LocalOutlierFactor().fit(data.X).negative_outlier_factor_
    ),
    "robust Mahalanobis": without_worst(mahalanobis),
    "IsolationForest": without_worst(
        lambda data: (
            -IsolationForest(n_estimators=50, random_state=0).fit(data.X).score_samples(data.X)
        )
    ),
    "source classifier": without_worst(source_certainty),
}


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")


def accuracy(train, test):
    return LinearSVC().fit(train.X, train.y).score(test.X, test.y)


def figure(out, resamples=40):
    """Accuracy on the common distribution as rows are removed, one at a time."""
    rng, counts = np.random.default_rng(0), np.arange(0, 81, 4)
    data, test = artificial(rng, (250, 250)), artificial(rng, (20_000,), share=0)
    curves, oracles = [], []
    for _ in range(resamples):
        drawn = data[rng.integers(0, len(data.y), len(data.y))]
        result = lsss_dask.clip((drawn.X, drawn.y), groups=drawn.source, count=80, one_by_one=True)
        order = result.in_input_order("order")
        curves.append([accuracy(drawn[(order < 0) | (order >= n)], test) for n in counts])
        oracles.append(accuracy(drawn[~drawn.spurious], test))
    kept, mean = clipped(data), np.mean(curves, axis=0)
    draw_figure(out, data, kept, counts, np.array(curves), np.mean(oracles))
    print(
        f"baseline {mean[0]:.1%}, oracle {np.mean(oracles):.1%}, best {mean.max():.1%} at "
        f"{counts[mean.argmax()]} rows; {data.spurious.sum()} are spurious, "
        f"and the default removes {(~kept).sum()}"
    )


def draw_figure(out, data, kept, counts, curves, oracle):
    from matplotlib.figure import Figure

    picture = Figure(figsize=(10, 3.1), layout="constrained")
    *panels, chart = picture.subplots(1, 3, width_ratios=[1, 1, 1.4])
    for number, panel in enumerate(panels):
        own = data.source == number
        panel.scatter(*data.X[own].T, 7, np.array(["#0072b2", "#e69f00"])[data.y[own]])
        panel.scatter(*data.X[own & ~kept].T, 36, "none", edgecolors="black", linewidths=0.6)
        panel.set(title=f"Source {number + 1}, removed rows ringed", xlim=(-5, 5), ylim=(-5.5, 5.5))
    band = np.quantile(curves, [0.025, 0.975], axis=0)
    chart.fill_between(counts, *band, color="#0072b2", alpha=0.2, label="95% of resamples")
    chart.plot(counts, curves.mean(axis=0), color="#0072b2", label="clipped")
    chart.axhline(oracle, color="black", linestyle="--", label="oracle")
    chart.axhline(curves[:, 0].mean(), color="grey", linestyle=":", label="baseline")
    chart.axvline((~kept).sum(), color="#e69f00", label="where the default stops")
    chart.set(xlabel="rows removed", ylabel="accuracy of a linear SVM")
    chart.legend(loc="lower right", fontsize=8)
    picture.savefig(out, dpi=90)


def gating(repeats=10):
    """As in the paper, the first source has a quirk and only that source is clipped."""
    names, scores = ["M0, all rows", "M1, clipped", "M2, gated", *list(METHODS)[1:]], []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        train = artificial(rng, (1000, 1000), 4, 0.2)
        train = train[(train.source == 0) | ~train.spurious]
        gated = lsss_dask.GatedClassifier(LinearSVC(), max_share=0.25, protect=1)
        gated.fit(train.X, train.y, train.source)
        masks = [method(train, train.spurious.mean()) for method in list(METHODS.values())[1:]]
        others = [LinearSVC().fit(train.X[kept], train.y[kept]) for kept in masks]
        models = [gated.models_["all"], gated.models_["clipped"], gated, *others]
        tests = [artificial(rng, (1000,), 4, share) for share in (0.2, 0) for _ in range(5)]
        scores.append([[model.score(test.X, test.y) for test in tests] for model in models])
    means = np.reshape(scores, (repeats, len(names), 2, -1)).mean(axis=(0, 3))
    rows = [[name, *(f"{x:.1%}" for x in row)] for name, row in zip(names, means, strict=True)]
    print_table(["model", "sets like source 1", "sets like source 2"], rows)


def planted():
    """F1 on the clusters, and the share of rows that clipping takes when there are none."""
    rng, rows = np.random.default_rng(0), []
    for sizes, n_features, share in [
        ((500, 500), 2, 0.1),
        ((2000,) * 4, 8, 0.1),
        ((1000,) * 3, 32, 0.1),
        ((5000, 200), 8, 0.15),
        ((4000, 4000), 5, 0.02),
        ((300,) * 12, 16, 0.1),
    ]:
        data = artificial(rng, sizes, n_features, share)
        masks = (method(data, data.spurious.mean()) for method in METHODS.values())
        f1 = [f"{f1_score(data.spurious, ~kept):.2f}" for kept in masks]
        lost = 1 - clipped(artificial(rng, sizes, n_features, 0)).mean()
        shape = f"{len(sizes)} x {sizes[0]:,}" if len(set(sizes)) == 1 else "5,000 and 200"
        rows.append([shape, str(n_features), f"{share:.0%}", *f1, f"{lost:.2%}"])
    print_table(["rows", "features", "spurious", *METHODS, "clean rows clipped"], rows)


def real_data(folder):
    """Four sources from each of three data sets."""
    for name, source_of, step in [
        ("heart_disease", lambda group: group, 1),
        ("landmine", lambda group: np.where(group < 15, group % 4, -1), 2),
        ("weather_aus", lambda group: np.where(group % 12 == 5, group // 12, -1), 4),
    ]:
        file = load(folder, name)
        source = source_of(file.group.astype(int))
        data = Data(file.X, file.y, source, np.zeros(len(source), bool))[source >= 0][::step]
        yield name, Data(np.nan_to_num(scale(data.X.astype(float))), *list(vars(data).values())[1:])


def with_false_positives(data, rng):
    """Each source gains a tenth more rows: positives, around one of the surest negatives."""
    sureness = LogisticRegression().fit(data.X, data.y).decision_function(data.X)
    surest = np.argsort(sureness)[: len(sureness) // 5]
    for source, size in zip(*np.unique(data.source, return_counts=True), strict=True):
        n, width = size // 10, data.X.shape[1]
        centre = rng.normal(data.X[rng.choice(surest)], 0.7)
        ones = np.ones(n, int)
        data += Data(rng.normal(centre, 0.3, (n, width)), ones, source * ones, ones == 1)
    return data


def real(folder, draws=5):
    """AUC on a source that was left out, averaged over the sources and the draws of clusters."""
    rng, rows = np.random.default_rng(0), []
    methods = {"clipping": clipped, "the paper's rule": partial(clipped, rule="paper"), **METHODS}
    for name, data in real_data(folder):
        for state in ("as it is", "planted"):
            aucs = []
            for unseen in np.tile(np.unique(data.source), draws if state == "planted" else 1):
                train, test = data[data.source != unseen], data[data.source == unseen]
                train = with_false_positives(train, rng) if state == "planted" else train
                share = train.spurious.mean() or 0.1
                masks = [slice(None), *(method(train, share) for method in methods.values())]
                models = (LogisticRegression().fit(train.X[m], train.y[m]) for m in masks)
                scores = [roc_auc_score(test.y, m.decision_function(test.X)) for m in models]
                aucs.append([*scores, 1 - masks[1].mean()])
            *means, lost = np.mean(aucs, axis=0)
            rows.append([f"{name}, {state}", *(f"{auc:.3f}" for auc in means), f"{lost:.1%}"])
    print_table(["data", "all rows", *methods, "rows clipped"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["figure", "gating", "planted", "real"])
    parser.add_argument("--out", type=Path, default="clipping.png", help="where to draw the figure")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    given = parser.parse_args()
    if given.part == "real" and not given.data:
        parser.error(f"{given.part} needs --data")
    warnings.simplefilter("ignore")
    arguments = {"figure": [given.out], "gating": [], "planted": []}.get(given.part, [given.data])
    parts = {each.__name__: each for each in (figure, gating, planted, real)}
    parts[given.part](*arguments)
