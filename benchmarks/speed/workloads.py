"""Seeded inputs of any shape, in memory and on disk."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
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


@dataclass(frozen=True)
class Workshop:
    """Makes each file once."""

    folder: Path
    public_data: Path | None
    seed: int = 11  # of the target and the sources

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

    def _split(self) -> tuple[Pair, Pair]:
        return split(dense(_DRAWN_ROWS, seed=self.seed), 1000)

    def parquet(self, n_rows: int, n_sites: int = 20) -> tuple[Path, Path]:
        """A target, and a folder of Parquet files in which the sites' rows are mixed."""
        (target, (X, y)), rng = self._split(), np.random.default_rng(0)

        def table(X: np.ndarray, y: np.ndarray) -> pa.Table:
            return pa.table({**{f"x{j}": X[:, j] for j in range(X.shape[1])}, "y": y})

        def write(path: Path) -> None:
            path.mkdir()
            names = pa.array([f"site {i}" for i in range(n_sites)])
            for part, start in enumerate(range(0, n_rows, len(y))):
                n = min(len(y), n_rows - start)
                rows = table(X[:n] + rng.random((n, X.shape[1]), np.float32) / 10, y[:n])
                rows = rows.append_column("site", names.take(rng.integers(n_sites, size=n)))
                pyarrow.parquet.write_table(
                    rows, path / f"{part}.parquet", 125_000, use_dictionary=["site"]
                )

        return (
            self._made(
                "target.parquet", lambda path: pyarrow.parquet.write_table(table(*target), path)
            ),
            self._made(f"sites-{n_rows}-{n_sites}", write),
        )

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
