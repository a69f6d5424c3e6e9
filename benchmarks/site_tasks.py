"""Tasks for a new site: a few of its rows, many from the other sites, and more of its own to test.

The folder holds Parquet tables and `index.json`, which maps each table's name to its `task`
("classification" or "regression"), its `label` column and its `group` column, which names the site.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from lsss_dask.seeding import derive_seed

LABEL, SITE = "label", "site"
TARGET_SIZES = (50, 100, 300, 1000)
MOST_SOURCE_ROWS, MOST_TEST_ROWS, SMALLEST_SITE = 10_000, 3_000, 600


@dataclass(frozen=True)
class Task:
    table: str
    site: str
    n_classes: int  # 0 for regression; labels are codes below it
    target: pd.DataFrame  # the features and LABEL
    source: pd.DataFrame  # and SITE
    test: pd.DataFrame
    spoiled: bool = False

    @property
    def kind(self) -> str:
        return "classification" if self.n_classes else "regression"

    @property
    def sources(self) -> dict[str, pd.DataFrame]:
        return {site: rows.drop(columns=SITE) for site, rows in self.source.groupby(SITE)}


def site_tasks(
    folder: Path,
    seed: int,
    names: list[str] | None = None,
    raw: bool = False,
    sizes: Sequence[int] = TARGET_SIZES,
) -> Iterator[Task]:
    """A target of each size from each table, and every second one again with a spoiled source.

    With `raw`, columns keep their names, and dates and text are not made categories.
    """
    for name, entry in json.loads((folder / "index.json").read_text()).items():
        if names and name not in names:
            continue
        rng = np.random.default_rng(derive_seed(seed, name))
        classes = entry["task"] == "classification"
        table = read_table(folder / f"{name}.parquet", entry["label"], entry["group"], raw)
        table = table.sample(frac=1, random_state=rng)
        sites = rng.permutation(_possible_targets(table, classes))
        for turn, size in enumerate(sizes):
            task = _split(name, table, sites[turn % len(sites)], size, classes)
            yield task
            if (turn + seed) % 2:
                yield _spoiled(task, rng)


def read_table(path: Path, label: str, site: str, raw: bool) -> pd.DataFrame:
    table = pd.read_parquet(path)
    features = table.drop(columns=[label, site])
    if not raw:
        numeric = features.select_dtypes(["number", "bool"]).columns
        features = features.astype({c: float if c in numeric else "category" for c in features})
        features.columns = [f"x{number}" for number in range(features.shape[1])]
    return features.assign(**{LABEL: table[label], SITE: table[site].astype(str)})


def _possible_targets(table: pd.DataFrame, classes: bool) -> list[str]:
    """Sites with rows enough to test on, which leave a source, and have no overwhelming class."""
    return [
        site
        for site, labels in table.groupby(SITE)[LABEL]
        if SMALLEST_SITE <= len(labels) <= 0.8 * len(table)
        and not (classes and labels.value_counts(normalize=True).max() > 0.88)
    ]


def _split(name: str, table: pd.DataFrame, site: str, size: int, classes: bool) -> Task:
    own, others = table[table[SITE] == site].drop(columns=SITE), table[table[SITE] != site]
    size = min(size, len(own) // 2)
    parts = [own[:size], others[:MOST_SOURCE_ROWS], own[size : size + MOST_TEST_ROWS]]
    known = []
    if classes:  # a class must be seen a few times to be validated
        counts = parts[0][LABEL].value_counts()
        known = sorted(counts.index[counts >= 3])
        codes = {label: code for code, label in enumerate(known)}
        parts = [part[part[LABEL].isin(known)] for part in parts]
        parts = [part.assign(**{LABEL: part[LABEL].map(codes).astype(int)}) for part in parts]
    return Task(name, site, len(known), *(part.reset_index(drop=True) for part in parts))


def _spoiled(task: Task, rng: np.random.Generator) -> Task:
    """Beyond a random plane, a quarter of the labels are reversed. A fifth of all are shuffled."""
    numbers = task.source.drop(columns=[LABEL, SITE]).select_dtypes("number")
    ranks = numbers.rank().fillna(len(numbers) / 2).to_numpy()
    furthest = np.argsort(ranks @ rng.standard_normal(ranks.shape[1]))[-len(ranks) // 4 :]
    labels = task.source[LABEL].to_numpy(int if task.n_classes else float, copy=True)
    if task.n_classes:
        labels[furthest] = (labels[furthest] - 1) % task.n_classes
    else:
        labels[furthest] -= 2 * (labels[furthest] - labels.mean())
    shuffled = rng.choice(len(labels), len(labels) // 5, replace=False)
    labels[shuffled] = labels[np.roll(shuffled, 1)]
    return replace(task, source=task.source.assign(**{LABEL: labels}), spoiled=True)
