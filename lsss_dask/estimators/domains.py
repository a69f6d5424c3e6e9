"""Telling the target's rows from the source's, in `fit` and in cross-validation."""

from collections.abc import Iterator
from inspect import currentframe
from traceback import walk_stack
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, indexable

from lsss_dask.arrays import Ints
from lsss_dask.errors import InputError
from lsss_dask.estimators.arguments import as_pandas, seed_of, texts_as_table
from lsss_dask.settings import require_whole
from lsss_dask.tasks.folds import make_folds
from lsss_dask.tasks.inference import kind_of_labels

Pair = tuple[Any, Any]


class TargetKFold(BaseCrossValidator):  # type: ignore[misc]
    """Folds of the target's rows, stratified by class. Every source row is in every training set.

    Pass `sample_domain` as `groups`. With scikit-learn's metadata routing it arrives by itself.
    """

    __metadata_request__split: ClassVar = {"groups": "sample_domain"}

    def __init__(self, n_splits: int = 5, *, random_state: int | None = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        if groups is None:
            raise InputError("TargetKFold needs to know the target's rows: groups=sample_domain")
        target = np.flatnonzero(_checked_domains(groups, len(y)) < 0)
        require_whole("n_splits", self.n_splits, 2)
        labels = np.ravel(y)[target]
        is_class = kind_of_labels(labels) == "classification"
        strata = np.unique(labels, return_inverse=True)[1] if is_class else None
        folds = make_folds(len(target), seed_of(self.random_state), self.n_splits, strata=strata)
        if len(folds) < self.n_splits:
            raise InputError(f"the target has too few rows for {self.n_splits} folds; use fewer")
        for fold in folds:
            yield np.delete(np.arange(len(y)), target[fold.test]), target[fold.test]


class ScoresTarget:
    """A mixin whose `score` leaves out source rows, where it is told which they are."""

    __metadata_request__score: ClassVar = {"sample_domain": True}

    def score(self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None) -> float:
        """Return accuracy or R²; given `sample_domain`, on the target's rows only."""
        if sample_domain is not None:
            is_target = _checked_domains(sample_domain, len(y)) < 0
            sample_weight = is_target * (1.0 if sample_weight is None else np.ravel(sample_weight))
        return float(super().score(X, y, sample_weight))  # type: ignore[misc]


def by_domain(X: Any, y: Any, Xt: Any, yt: Any, sample_domain: Any) -> tuple[Pair, dict[str, Pair]]:
    """The target and the named sources, from any of the ways to call `fit`."""
    if (Xt is None) != (yt is None):
        raise InputError("give both Xt and yt: selection needs the target's labels")
    if Xt is not None and sample_domain is not None:
        raise InputError("give either Xt and yt, or sample_domain, not both")
    if Xt is not None:
        return (Xt, yt), {"the source": (texts_as_table(X), y)}
    if sample_domain is None:
        return (X, y), {}
    X, y = indexable(X.tocsr() if sp.issparse(X) else as_pandas(X), np.asarray(y))
    domains = _checked_domains(sample_domain, len(y))

    def rows(chosen: Any) -> Pair:
        return _safe_indexing(X, chosen), _safe_indexing(y, chosen)

    sources = np.unique(domains[domains >= 0])
    return rows(domains < 0), {f"source {each:g}": rows(domains == each) for each in sources}


def _checked_domains(sample_domain: Any, n_rows: int) -> Any:
    domains = np.asarray(sample_domain)
    if domains.shape != (n_rows,) or domains.dtype.kind not in "iuf" or np.isnan(domains).any():
        raise InputError(f"sample_domain must be a number for each of the {n_rows:,} rows")
    if not (domains < 0).any():
        raise InputError("sample_domain marks no target row; the target's are the negative ones")
    return domains


def refuse_misuse(Xt: Any) -> None:
    """Refuse `Xt` inside a Pipeline or a search. Only the caller shows that it is in one."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    caller = next((name for name in modules if not name.startswith(__package__)), "")
    if Xt is not None and caller.startswith("sklearn."):
        raise InputError(
            "inside a Pipeline or a search, Xt would skip the transformers and the folds; stack "
            "it on X and pass sample_domain (negative for target rows), with cv=TargetKFold()"
        )
