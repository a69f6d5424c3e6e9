"""How often explanations find a planted difference, and how often they see one that is not there.

    python benchmarks/explanations.py FOLDER [--draws 4] [--target-rows 300]

The folder holds Parquet tables, and an index.json that gives each one's task, label and group.
A target and a source are drawn at random from one table, and then the source is changed.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import LABEL, Terms

SOURCE_ROWS = 3000


@dataclass
class Draw:
    target: Rows
    source: Rows
    terms: Terms
    rng: np.random.Generator

    def continuous(self) -> list[int]:
        numeric = [j for j in range(self.source.X.shape[1]) if not self.terms.categories(j)]
        X = self.source.X
        return [j for j in numeric if np.unique(X[:, j], return_counts=True)[1].max() < len(X) / 5]

    def any_continuous(self) -> int:
        return int(self.rng.choice(self.continuous()))

    def some_rows(self, share: float) -> np.ndarray:
        return self.rng.random(len(self.source)) < share


def tables(folder: Path) -> Iterator[tuple[Rows, Terms]]:
    for name, about in json.loads((folder / "index.json").read_text()).items():
        frame = pd.read_parquet(folder / f"{name}.parquet")
        groups = pd.factorize(frame.pop(about["group"]))[0]
        y, classes, categories = frame.pop(about["label"]), None, {}
        if about["task"] == "classification":
            y, classes = pd.factorize(y, sort=True)
            classes = classes.tolist()
        for j, column in enumerate(frame):
            if not pd.api.types.is_numeric_dtype(frame[column]):
                codes, words = pd.factorize(frame[column], sort=True)
                frame[column] = np.where(codes < 0, np.nan, codes)
                categories[j] = tuple(map(str, words))
        schema = Schema(frame.shape[1], feature_names=tuple(frame), categories=categories)
        yield (
            Rows(frame.to_numpy(float), np.asarray(y), {"group": groups}),
            Terms(schema, classes, about["label"]),
        )


def other_units(draw: Draw) -> int:
    column = draw.any_continuous()
    draw.source.X[:, column] *= draw.rng.choice([0.001, 0.01, 1 / 2.54, 2.20462, 60, 1000])
    return column


def offset(draw: Draw) -> int:
    column = draw.any_continuous()
    draw.source.X[:, column] += 3 * np.nanstd(draw.source.X[:, column])
    return column


def placeholder(draw: Draw) -> int:
    column = draw.any_continuous()
    draw.source.X[draw.some_rows(0.2), column] = draw.rng.choice([0, -999])
    return column


def missing(draw: Draw) -> int:
    column = draw.any_continuous()
    draw.source.X[draw.some_rows(0.2), column] = np.nan
    return column


def respelt(draw: Draw) -> int | None:
    categories = dict(draw.terms.schema.categories)
    if not categories:
        return None
    column = int(draw.rng.choice(list(categories)))
    values, words = draw.source.X[:, column], categories[column]
    commonest = int(pd.Series(values).mode()[0])
    values[values == commonest] = len(words)
    categories[column] = (*words, "_".join(words[commonest]) + "_")
    draw.terms = replace(draw.terms, schema=replace(draw.terms.schema, categories=categories))
    return column


def biased_sample(draw: Draw) -> int:
    column = draw.any_continuous()
    ranks = pd.Series(draw.source.X[:, column]).rank(pct=True).fillna(0.5).to_numpy()
    draw.source = draw.source[draw.rng.random(len(ranks)) < ranks**2]
    return column


def wrong_labels(draw: Draw) -> int:
    """Where a column is in its top 30%, classes change places and numbers are mirrored."""
    column, y = draw.any_continuous(), draw.source.y
    wrong = draw.source.X[:, column] > np.nanquantile(draw.source.X[:, column], 0.7)
    classes = draw.terms.classes
    y[wrong] = (y[wrong] + 1) % len(classes) if classes else 2 * np.median(y) - y[wrong]
    return column


def other_balance(draw: Draw) -> int:
    y = draw.source.y
    if draw.terms.classes:
        draw.source = draw.source[(y != np.bincount(y).argmax()) | draw.some_rows(0.3)]
    else:
        draw.source = replace(draw.source, y=y + y.std())
    return LABEL


PLANTS: dict[Callable[[Draw], int | None], tuple[str, ...]] = {
    other_units: ("units",),
    offset: ("offset",),
    placeholder: ("placeholder",),
    missing: ("missing",),
    respelt: ("categories",),
    biased_sample: ("shift",),
    wrong_labels: ("relation",),
    other_balance: ("label", "offset"),
}


def differences(target: Rows, source: Rows, terms: Terms) -> tuple[Difference, ...]:
    return differences_of_each(target, [source], terms)[0]


def drawn(rows: Rows, terms: Terms, n_target: int, rng: np.random.Generator) -> Draw:
    order = rng.permutation(len(rows))
    return Draw(rows[order[:n_target]], rows[order[n_target:][:SOURCE_ROWS]], terms, rng)


def real_sites(rows: Rows, n_target: int, rng: np.random.Generator) -> Iterator[tuple[Rows, Rows]]:
    """Each of the largest sites as the target, and the others as its source."""
    rows = rows[rng.permutation(len(rows))]
    for site in np.argsort(-np.bincount(rows.groups))[:6]:
        yield rows[rows.groups == site][:n_target], rows[rows.groups != site][:SOURCE_ROWS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--target-rows", type=int, default=300)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    first, of_kind, alarms = defaultdict(list), defaultdict(list), defaultdict(list)
    for rows, terms in tables(options.folder):
        for _ in range(5 * options.draws):
            draw = drawn(rows, terms, options.target_rows, rng)
            alarms["a difference"].append(bool(differences(draw.target, draw.source, terms)))
            alarms["a rule"].append(bool(rules(draw.source, draw.some_rows(0.2), terms)))
            alarms["a leak"].append(bool(leaks([draw.target, draw.source], terms)))
        for plant, kinds in [*PLANTS.items()] * options.draws:
            draw = drawn(rows, terms, options.target_rows, rng)
            if (column := plant(draw)) is not None:
                top = differences(draw.target, draw.source, draw.terms)[:1]
                named = [each for each in top if each.column == terms.name(column)]
                first[plant.__name__].append(bool(named))
                of_kind[plant.__name__].append(any(each.kind in kinds for each in named))
        for target, source in real_sites(rows, options.target_rows, rng):
            found = differences(target, source, terms)
            alarms["a fault between real sites"].append(any(each.is_fault for each in found))
            alarms["a leak at real sites"].append(bool(leaks([target, source], terms)))
    print("| planted | trials | ranked first | and of the right kind |\n|---|---|---|---|")
    for name, hits in first.items():
        print(f"| {name} | {len(hits)} | {np.mean(hits):.0%} | {np.mean(of_kind[name]):.0%} |")
    for name, raised in alarms.items():
        print(f"With nothing planted, {name} in {sum(raised)} of {len(raised)} trials")


if __name__ == "__main__":
    main()
