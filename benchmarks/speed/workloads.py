"""Seeded inputs of any shape, in memory and on disk."""

import itertools
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import scipy.sparse as sp
import zarr
from sklearn.datasets import make_classification

Pair = tuple[Any, np.ndarray]

_DRAWN_ROWS = 1 << 18


def dense(n_rows: int, n_features: int = 32, n_classes: int = 2, seed: int = 11) -> Pair:
    informative = min(n_features, 12)
    X, y = make_classification(
        n_rows,
        n_features,
        n_informative=informative,
        n_redundant=0,
        n_classes=n_classes,
        flip_y=0.03,
        random_state=seed,
    )
    return np.ascontiguousarray(X, np.float32), y


def with_nan(pair: Pair) -> Pair:
    X, y = pair
    return np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.float32("nan"), X), y


def text(n_rows: int, n_words: int = 30_000) -> Pair:
    """Word counts that follow Zipf's law; each class has some words of its own."""
    rng = np.random.default_rng(0)
    y, words = rng.integers(0, 2, n_rows), (n_words ** rng.random((n_rows, 80))).astype(int) - 1
    topical = rng.random(words.shape) < 0.15
    words = np.where(topical, words // 2 * 2 + y[:, None], words)
    places = (np.repeat(np.arange(n_rows), 80), words.ravel())
    return sp.csr_matrix((np.ones(words.size, np.float32), places), (n_rows, n_words)), y


def split(pair: Pair, n_target: int, n_source: int | None = None) -> tuple[Pair, Pair]:
    """A target, and a source of the other rows, repeated as often as needed."""
    X, y = pair
    order = np.random.default_rng(0).permutation(len(y))
    target, source = order[:n_target], np.resize(order[n_target:], n_source or len(y) - n_target)
    return (X[target], y[target]), (X[source], y[source])


def quirky(n_sources: int, n_rows: int, n_features: int = 12) -> list[Pair]:
    """Sources that share two classes; a twentieth of each is a cluster of its own."""
    rng, sources = np.random.default_rng(0), []
    for _ in range(n_sources):
        X, y = rng.standard_normal((n_rows, n_features), np.float32), rng.integers(0, 2, n_rows)
        X[:, 0] += 2 * y
        X[::20] = 0.4 * X[::20] + 2 * rng.standard_normal(n_features, np.float32)
        sources.append((X, y))
    return sources


def tickets(n_rows: int) -> pd.DataFrame:
    """Rows whose label depends on their words and their hour."""
    rng = np.random.default_rng(n_rows)
    words = np.array(["".join(each) for each in itertools.product("bdklmnrst", "aeiou", repeat=2)])
    drawn = (len(words) ** rng.random((n_rows, 12))).astype(int)
    hours = rng.integers(2 * 365 * 24, size=n_rows)
    odds = (drawn % 7 == 0).sum(axis=1) - 1.3 + np.cos(hours * np.pi / 12)
    columns = {
        "subject": [" ".join(row) for row in words[drawn]],
        "opened": np.datetime64("2024-01-01T00:00") + hours.astype("m8[h]"),
        "product": [f"P{number:04}" for number in rng.zipf(1.3, n_rows) % 3000],
        "price": rng.lognormal(3, 1, n_rows).round(2),
        "site": rng.choice(list("ABCDEF"), n_rows),
        "y": (odds > rng.logistic(size=n_rows)).astype(int),
    }
    return pd.DataFrame(columns)


def _table(X: np.ndarray, y: np.ndarray) -> pa.Table:
    return pa.table({**{f"x{j}": X[:, j] for j in range(X.shape[1])}, "y": y})


def _is_misleading(X: np.ndarray) -> np.ndarray:
    return X[:, 0] > np.quantile(X[:, 0], 0.7)


@dataclass(frozen=True)
class Workshop:
    """Makes each file once."""

    folder: Path
    public_data: Path | None
    scale: float = 1  # of the large inputs

    def scaled(self, n_rows: float) -> int:
        return round(n_rows * self.scale)

    def _made(self, name: str, make: Callable[[Path], None]) -> Path:
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(exist_ok=True)
            make(path)
            os.sync()
        return path

    def stored(self, name: str, make: Callable[[], Pair], n_rows: int, chunk_rows: int) -> Path:
        """A store as another program would write it, of `make()` repeated with some noise."""

        def write(path: Path) -> None:
            (X, y), rng, group = make(), np.random.default_rng(0), zarr.create_group(path)
            lz4 = zarr.codecs.BloscCodec(cname="lz4")
            for array, values in (("X", X), ("y", y)):
                shape, chunks = (n_rows, *values.shape[1:]), (chunk_rows, *values.shape[1:])
                group.create_array(
                    array, shape=shape, chunks=chunks, dtype=values.dtype, compressors=lz4
                )
            step = max(_DRAWN_ROWS // chunk_rows, 1) * chunk_rows
            for start in range(0, n_rows, step):
                rows = np.arange(start, min(start + step, n_rows))
                noise = rng.random((len(rows), X.shape[1]), np.float32) / 10
                span = slice(start, start + len(rows))
                group["X"][span], group["y"][span] = X[rows % len(y)] + noise, y[rows % len(y)]

        return self._made(f"{name}-{n_rows}-{chunk_rows}.zarr", write)

    @staticmethod
    @cache
    def _split() -> tuple[Pair, Pair]:
        return split(dense(_DRAWN_ROWS), 1000)

    def parquet(
        self, n_rows: int, n_sites: int = 20, misleading: bool = False
    ) -> tuple[Path, Path]:
        """A target, and a folder of Parquet files in which the sites' rows are mixed.

        If `misleading`, every third site has the opposite labels in part of its space.
        """
        (target, (X, y)), rng = self._split(), np.random.default_rng(0)

        def write(path: Path) -> None:
            path.mkdir()
            names = pa.array([f"site {i}" for i in range(n_sites)])
            for part, start in enumerate(range(0, n_rows, len(y))):
                n = min(len(y), n_rows - start)
                sites, noise = rng.integers(n_sites, size=n), rng.random(X[:n].shape, np.float32)
                labels = y[:n] ^ (misleading & (sites % 3 == 0) & _is_misleading(X[:n]))
                rows = _table(X[:n] + noise / 10, labels).append_column("site", names.take(sites))
                pq.write_table(rows, path / f"{part}.parquet", 125_000, use_dictionary=["site"])

        return (
            self._made("target.parquet", partial(pq.write_table, _table(*target))),
            self._made(f"{'misleading-' * misleading}sites-{n_rows}-{n_sites}", write),
        )

    def small_csvs(self) -> tuple[Path, Path]:
        """A target of 300 rows and a source of 5,000."""
        (X, y), (others, their_labels) = self._split()
        target, source = _table(X[:300], y[:300]), _table(others[:5000], their_labels[:5000])
        return (
            self._made("ours.csv", partial(pyarrow.csv.write_csv, target)),
            self._made("theirs.csv", partial(pyarrow.csv.write_csv, source)),
        )

    def tickets(self, n_rows: int) -> tuple[Path, Path]:
        """A target of 500 rows and a source, as CSV files with free text, a time and a code."""

        def write(name: str, rows: pd.DataFrame) -> Path:
            return self._made(name, partial(rows.to_csv, index=False))

        target = write("our-tickets.csv", tickets(500).drop(columns="site"))
        return target, write(f"tickets-{n_rows}.csv", tickets(n_rows))

    def new_rows(self, n_rows: int) -> Pair:
        """More of the target's kind."""
        X, y = self._split()[1]
        return X[-n_rows:] + np.random.default_rng(1).random(
            (n_rows, X.shape[1]), np.float32
        ) / 10, y[-n_rows:]

    def target(self) -> Path:
        return self.stored("target", lambda: self._split()[0], 1000, 1000)

    def source(self, n_rows: int, chunk_rows: int = 50_000) -> Path:
        return self.stored("source", lambda: self._split()[1], n_rows, chunk_rows)

    def misleading_source(self, n_rows: int) -> Path:
        """The features of `source`, with the opposite labels in part of their space."""

        def write(path: Path) -> None:
            (X, y), alike = self._split()[1], self.source(n_rows)
            labels = np.resize(y ^ _is_misleading(X), n_rows)
            zarr.create_group(path).create_array("y", data=labels, chunks=(50_000,))
            shutil.copytree(alike / "X", path / "X", copy_function=os.link)

        return self._made(f"misleading-{n_rows}.zarr", write)

    def quirky(self, n_rows: int) -> list[Path]:
        return [
            self.stored(f"quirky{i}", lambda i=i: quirky(4, _DRAWN_ROWS)[i], n_rows // 4, 50_000)
            for i in range(4)
        ]

    def csv(self, n_rows: int) -> Path:
        """Ten numbers, a town and a label."""

        def write(path: Path) -> None:
            X, y = dense(min(n_rows, 100_000), 10)
            towns = np.random.default_rng(0).choice([f"town {i}" for i in range(30)], len(y))
            numbers = {f"x{i}": X[:, i].astype(float).round(4) for i in range(10)}
            table = pa.table({**numbers, "town": towns, "label": np.array(["no", "yes"])[y]})
            with pyarrow.csv.CSVWriter(str(path), table.schema) as writer:
                for _ in range(n_rows // len(y)):
                    writer.write(table)

        return self._made(f"table-{n_rows}.csv", write)
