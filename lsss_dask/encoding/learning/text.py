"""Topics of a text column, and cross-fitted predictions of the label from text or a code."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from lsss_dask.arrays import Floats, Ints
from lsss_dask.encoding.learning.pool import Pool
from lsss_dask.encoding.text.columns import Code, Text
from lsss_dask.encoding.text.folds import N_FOLDS
from lsss_dask.encoding.text.hashing import LETTERS, N_BUCKETS, lengths, term_matrix, value_hashes

N_TOPICS = 16
_FEWEST_ROWS = 2  # that must share a term or a code
_MOST_TERMS, _MOST_WEIGHTS = 1 << 17, 1 << 21
_MOST_BYTES = 1 << 22  # of text that is learnt from, with up to four outcomes
_LETTERS_WEIGHT = 0.3  # runs of letters outnumber words eight to one
_PENALTY, _MOST_STEPS, _TOLERANCE = 1.0, 20, 1e-3
_PRIOR_ROWS = (1, 4, 16, 64)  # the penalties that are tried for a code
_MOST_CODE_OUTCOMES = 8
_LEAST_Z, _LEAST_EXPLAINED = 3.5, 0.002


class Fitted(NamedTuple):
    column: Text | Code
    explained: float  # the share of the held-out labels' variance; 0 if it has no score


def fit_text(name: str, text: Any, pool: Pool, n_topics: int) -> Fitted | None:
    """Fit a `Text` to the column's folded cells in the pool; None if it gives no feature."""
    n_outcomes = max(pool.outcomes.shape[1], 1)
    sizes = lengths(text)
    order = np.random.default_rng(0).permutation(np.flatnonzero(sizes))
    rows = np.sort(order[np.cumsum(sizes[order]) <= _MOST_BYTES * min((4 / n_outcomes) ** 0.5, 1)])
    some = text.take(pa.array(rows))
    column = _vocabulary(name, some, min(_MOST_TERMS, _MOST_WEIGHTS // n_outcomes))
    if not len(column.hashes):
        return None
    design = column.design(some)
    topics = _topics(design, n_topics)
    column = replace(column, weights=topics.astype(np.float16), n_topics=topics.shape[1])

    folds, fold = pool.folds_for(text)
    _, places, teaching = np.intersect1d(rows, pool.teaching, True, return_indices=True)
    X, Y, fold = design[places], pool.outcomes[teaching], fold[teaching]
    weights, held_out = _ridge(X, Y, fold)
    if explained := _explained(held_out, Y):
        both = np.hstack([topics, weights.mean(0)]).astype(np.float16)
        column = replace(column, weights=both, folds=folds, fold_weights=weights.astype(np.float16))
    return Fitted(column, explained) if column.parts else None


def fit_code(name: str, text: Any, pool: Pool, numeric: bool) -> Fitted | None:
    """Each value's mean outcome, shrunk towards 0; or None if that predicts nothing."""
    folds, fold = pool.folds_for(text)
    known = text.is_valid().to_numpy(zero_copy_only=False)[pool.teaching]
    Y, fold = pool.outcomes[known, :_MOST_CODE_OUTCOMES], fold[known]
    hashes, levels = np.unique(value_hashes(text)[pool.teaching[known]], return_inverse=True)

    def without_each_fold(values: Any) -> Floats:
        sums = np.bincount(fold * len(hashes) + levels, values, N_FOLDS * len(hashes))
        sums = sums.reshape(N_FOLDS, len(hashes)).astype(np.float32)
        return np.asarray(sums.sum(0) - sums)

    if not Y.size:
        return None
    counts = without_each_fold(None)[..., None]
    sums = np.stack([without_each_fold(y) for y in Y.T], axis=-1) * (counts >= _FEWEST_ROWS)
    own_sums, own_counts = sums[fold, levels], counts[fold, levels]
    prior = min(_PRIOR_ROWS, key=lambda rows: ((own_sums / (own_counts + rows) - Y) ** 2).sum())
    if not (explained := _explained(own_sums / (own_counts + prior), Y)):
        return None
    used = (counts >= _FEWEST_ROWS).any(axis=(0, 2))
    effects = sums[:, used] / (counts[:, used] + prior)
    mean, by_fold = (each.astype(np.float16) for each in (effects.mean(0), effects))
    return Fitted(Code(name, hashes[used], mean, 0, folds, by_fold, numeric), explained)


def _vocabulary(name: str, text: Any, most: int) -> Text:
    """A column of the commonest terms, with no features yet."""
    every = term_matrix(text, np.arange(N_BUCKETS, dtype=np.int32), np.ones(N_BUCKETS, np.float32))
    counts = np.bincount(every.indices)
    buckets = np.flatnonzero(counts >= _FEWEST_ROWS)
    buckets = np.sort(buckets[np.argsort(-counts[buckets], kind="stable")[:most]])
    idf = np.log((1 + len(text)) / (1 + counts[buckets])) + 1
    idf[buckets % 4 == LETTERS] *= _LETTERS_WEIGHT
    none = np.empty((len(buckets), 0), np.float16)
    return Text(name, buckets.astype(np.int32), none, 0, None, None, idf.astype(np.float32))


def _topics(X: Any, n_topics: int) -> Floats:
    """Terms x topics: the first principal axes, by a randomised SVD."""
    if not n_topics:
        return np.empty((X.shape[1], 0), np.float32)
    # Centred columns of the basis stand for a centred X, which would not be sparse.
    basis = np.random.default_rng(0).standard_normal((X.shape[0], n_topics + 4), np.float32)
    for _ in range(3):
        basis = X @ (X.T @ (basis - basis.mean(0)))
        basis = np.linalg.qr(basis - basis.mean(0))[0]
    axes = X.T @ (basis - basis.mean(0))
    variances, rotation = np.linalg.eigh(axes.T @ axes)
    largest = np.flatnonzero(variances > 1e-4 * max(variances[-1], 1))[::-1][:n_topics]
    return np.asarray(axes @ rotation[:, largest] / np.sqrt(variances[largest]))


def _ridge(X: Any, Y: Floats, fold: Ints) -> tuple[Floats, Floats]:
    """Folds x terms x outcomes, each fitted without its fold; and every row's own prediction.

    Conjugate gradients on the dual problem solve all folds and outcomes in the same products.
    """
    n_outcomes = Y.shape[1]
    trains = np.repeat(fold[:, None] != np.arange(N_FOLDS), n_outcomes, axis=1)
    residual = np.tile(Y, N_FOLDS) * trains
    dual, direction = np.zeros_like(residual), residual.copy()
    norms = first_norms = (residual**2).sum(0)
    for _ in range(_MOST_STEPS):
        if (norms <= _TOLERANCE * first_norms).all():
            break
        product = X @ (X.T @ direction) * trains + _PENALTY * direction
        step = norms / ((direction * product).sum(0) + 1e-20)
        dual += step * direction
        residual -= step * product
        norms, earlier = (residual**2).sum(0), norms
        direction = residual + norms / (earlier + 1e-20) * direction
    weights = X.T @ dual
    held_out = (X @ weights).reshape(len(Y), N_FOLDS, n_outcomes)[np.arange(len(Y)), fold]
    return weights.reshape(X.shape[1], N_FOLDS, n_outcomes).swapaxes(0, 1), held_out


def _explained(held_out: Floats, Y: Floats) -> float:
    """The squared correlation of predictions and outcomes, or 0 if it is slight or by chance."""
    agreement = (held_out.astype(np.float64) * Y).sum(1)
    if agreement.sum() <= _LEAST_Z * np.sqrt((agreement**2).sum()):
        return 0.0
    explained = float(agreement.sum() ** 2 / ((held_out**2).sum() * (Y**2).sum()))
    return explained if explained > _LEAST_EXPLAINED else 0.0
