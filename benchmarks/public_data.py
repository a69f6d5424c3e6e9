"""Public data sets kept as .npz files, and the transfer tasks of the LSSS paper on them.

A file holds `X`, or a CSR matrix as `data`, `indices`, `indptr` and `shape`; each row's class `y`
and `group`; and `group_names`. docs/reproduction.md credits the data.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

Pair = tuple[Any, np.ndarray]

NEWSGROUP_TASKS = ("comp vs sci", "comp vs talk", "rec vs sci", "rec vs talk", "sci vs talk")
REUTERS_TASKS = ("orgs vs people", "orgs vs places", "people vs places")

# The paper does not say which newsgroups are the source. These give sizes near its Table 2.
SOURCE_NEWSGROUPS = {
    "comp vs sci": "comp.sys comp.windows sci.med sci.space",
    "comp vs talk": "comp.os comp.sys.ibm talk.politics.guns talk.politics.misc",
    "rec vs sci": "rec.motorcycles rec.sport.hockey sci.crypt sci.electronics",
    "rec vs talk": "rec.sport talk.politics.mideast talk.religion",
    "sci vs talk": "sci.crypt sci.space talk.politics.guns talk.politics.mideast",
}


@dataclass(frozen=True)
class Grouped:
    X: Any
    y: np.ndarray
    group: np.ndarray
    group_names: list[str]

    def rows_of(self, groups: Any) -> Pair:
        """The rows in any of these groups, which are numbered from 0."""
        chosen = np.isin(self.group, groups)
        return self.X[chosen], self.y[chosen]


@dataclass(frozen=True)
class Task:
    family: str
    name: str
    target: Pair
    source: Pair
    n_train: int  # target rows to learn from; the others test


def load(folder: Path, name: str) -> Grouped:
    with np.load(Path(folder) / f"{name}.npz") as file:
        if "X" in file:
            X = file["X"]
        else:
            parts = (file["data"], file["indices"], file["indptr"])
            X = sp.csr_matrix(parts, shape=tuple(file["shape"]))
        return Grouped(X, file["y"], file["group"], file["group_names"].tolist())


def landmine(folder: Path) -> Iterator[Task]:
    """Fields 26 to 29 are the target, and each five of the others a source."""
    data = load(folder, "landmine")
    data = replace(data, X=scale(data.X.astype(np.float64)))
    target = data.rows_of(range(25, 29))
    for number in range(5):
        source = data.rows_of(range(5 * number, 5 * number + 5))
        yield Task("Landmine", f"S{number + 1}", target, source, round(len(target[1]) / 10))


def newsgroups(folder: Path) -> Iterator[Task]:
    """Two top categories to tell apart, with different newsgroups in the target and the source."""
    data = load(folder, "newsgroups20")
    for name in NEWSGROUP_TASKS:
        first, second = name.split(" vs ")
        groups = _starting_with(data, f"{first}. {second}.")
        in_source = _starting_with(data, SOURCE_NEWSGROUPS[name])
        rows = np.isin(data.group, groups)
        is_first = np.isin(data.group[rows], _starting_with(data, f"{first}."))
        pair = Grouped(_weighted_terms(data.X[rows]), is_first.astype(int), data.group[rows], [])
        target = pair.rows_of(np.setdiff1d(groups, in_source))
        yield Task("20 Newsgroups", name, target, pair.rows_of(in_source), 50)


def reuters(folder: Path) -> Iterator[Task]:
    """The files come split into a source, group 0, and a target."""
    for name in REUTERS_TASKS:
        data = load(folder, f"reuters_{name.replace(' vs ', '_')}")
        data = replace(data, X=TfidfTransformer().fit_transform(data.X))
        yield Task("Reuters-21578", name, data.rows_of(1), data.rows_of(0), 50)


def paper_tasks(folder: Path) -> Iterator[Task]:
    for family in (landmine, newsgroups, reuters):
        yield from family(folder)


def _starting_with(data: Grouped, prefixes: str) -> np.ndarray:
    return np.flatnonzero([name.startswith(tuple(prefixes.split())) for name in data.group_names])


def _weighted_terms(counts: Any) -> Any:
    """TF-IDF of the words that are in at least one message in 500."""
    common = counts.getnnz(axis=0) >= counts.shape[0] / 500
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, common])
