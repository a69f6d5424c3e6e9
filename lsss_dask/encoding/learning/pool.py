"""The samples of a job's tables as one, with the labels that a feature may learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import chdtrc, ndtri

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.roles import NO_SUBJECT
from lsss_dask.encoding.cells import NotANumberError
from lsss_dask.encoding.kinds import Sample
from lsss_dask.encoding.strings import strings
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.encoding.text.folds import N_FOLDS, Folds, sites_of
from lsss_dask.encoding.text.hashing import folded, value_hashes
from lsss_dask.labels import factorise
from lsss_dask.settings import MANY_CLASSES

#: Shares of the target's values found in the sources, relative to what alike data would give.
_LEAST_SHARED, _HARDLY_SHARED = 0.25, 0.03
_PROBED_CELLS = 500
_MOST_TWINS = 3  # source rows with a target row's cells; among more, a copy has little say
_MOST_WHOLE_CLASSES = 20  # more whole numbers are an amount, unless the task says otherwise
_MOST_BINS, _ROWS_A_BIN = 16, 20
_SIGNIFICANCE, _LEAST_EXPLAINED, _LEAST_Z = 1e-3, 0.001, 2.3
_ROWS_OF_A_SUBJECT = 1.3  # with fewer on average, validation is much the same either way


@dataclass(frozen=True, eq=False)
class Pool:
    samples: Sequence[Sample]
    kinds: Mapping[str, str]
    compared: Sequence[str]  # the columns by which copies of the target's rows are known
    supervision: Supervision

    def stacked(self, name: str, read: Callable[[Sample], Any], absent: Any) -> list[Any]:
        """What `read` gives for each sample that has the column, or else `absent` in each row."""
        return [
            read(each) if name in each.columns else np.full(len(each.identity.rows), absent)
            for each in self.samples
        ]

    def text(self, name: str) -> Any:
        """The column as folded strings."""
        parts = self.stacked(name, lambda s: folded(strings(s.columns[name], s.cells)), None)
        return pa.concat_arrays([pa.array(each, pa.string()) for each in parts])

    def numbers(self, name: str) -> Floats:
        def read(sample: Sample) -> Any:
            try:
                return sample.cells.numbers(sample.columns[name]).to_numpy(zero_copy_only=False)
            except NotANumberError:  # which is reported, with its row, when the rows are read
                return np.full(len(sample.identity.rows), np.nan)

        return np.concatenate(self.stacked(name, read, np.nan))

    @cached_property
    def is_target(self) -> Bools:
        names, sites = self._sites
        return np.asarray((np.array(names) == self.supervision.target)[sites])

    @cached_property
    def teaching(self) -> Ints:
        """The rows whose labels are learnt from: not the target's, its copies or its subjects."""
        usable = ~self.is_target & self._is_labelled
        if self.is_target.any():
            usable &= ~(self._copies() | self._of_its_subjects())
        return np.flatnonzero(usable)

    @cached_property
    def outcomes(self) -> Floats:
        """The `teaching` rows' outcomes, as rows x outcomes."""
        return self._outcomes(self.teaching)

    def predicts(self, values: Floats, in_target: bool = False) -> bool:
        """Whether the sources' labels, or the target's, clearly vary with each row's value."""
        rows = np.flatnonzero(self.is_target & self._is_labelled) if in_target else self.teaching
        known = ~np.isnan(values := values[rows])
        values, Y = values[known], (self._outcomes(rows) if in_target else self.outcomes)[known]
        if not Y.any():
            return False
        n_bins = min(_MOST_BINS, len(Y) // _ROWS_A_BIN)
        edges = np.quantile(values, np.linspace(0, 1, n_bins + 1)[1:-1])
        bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
        sizes = np.maximum(np.bincount(bins), 1)
        between = sum((np.bincount(bins, y - y.mean()) ** 2 / sizes).sum() for y in Y.T)
        explained, rank = between / (Y**2).sum(), max(Y.shape[1] - 1, 1)
        p_value = chdtrc((len(np.unique(bins)) - 1) * rank, explained * len(Y) * rank)
        return bool(p_value < _SIGNIFICANCE and explained > _LEAST_EXPLAINED)

    def is_shared(self, name: str) -> bool:
        """Whether the target's values, or else the largest site's, mean the same at other sites."""
        text, sites = self.text(name), self._sites[1]
        ours = self.is_target if self.is_target.any() else sites == np.bincount(sites).argmax()
        n_found, n_expected = _found_elsewhere(text, ours)
        if not n_found or n_found < _LEAST_SHARED * n_expected:
            return False
        if pc.count_distinct(text.filter(ours)).as_py() * _ROWS_OF_A_SUBJECT > ours.sum():
            return True
        # Each site may number its own subjects from 1, so a value's labels must agree too.
        rows = np.flatnonzero(self._is_labelled & text.is_valid().to_numpy(zero_copy_only=False))
        levels = np.unique(value_hashes(text)[rows], return_inverse=True)[1]
        agreement = sum(
            np.bincount(levels, y * ours[rows]) * np.bincount(levels, y * ~ours[rows])
            for y in self._outcomes(rows).T
        )
        return bool(np.sum(agreement) > _LEAST_Z * np.linalg.norm(agreement))

    def folds_for(self, text: Any) -> tuple[Folds, Ints]:
        """Folds in which a source's rows are as new as the target's, and each teaching row's."""
        names, sites = self._sites
        if self.supervision.target is None and len(np.unique(sites)) > 1:
            by_size = np.argsort(-np.bincount(sites, minlength=len(names)), kind="stable")
            folds = Folds(
                "site", {names[site]: rank % N_FOLDS for rank, site in enumerate(by_size)}
            )
        else:
            n_found, n_expected = _found_elsewhere(text, self.is_target)
            folds = Folds("subject" if n_found >= int(_HARDLY_SHARED * n_expected) else "value")
        ends = np.cumsum([len(each.identity.rows) for each in self.samples]).tolist()
        parts = zip(self.samples, [0, *ends], ends, strict=False)
        found = [folds.of(each.identity, text[start:stop]) for each, start, stop in parts]
        return folds, np.concatenate(found)[self.teaching]

    def _outcomes(self, rows: Ints) -> Floats:
        """Rows x outcomes: the label's normal score or its classes, centred by site."""
        labels, numeric = self._labels
        _, places, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
        if numeric:
            Y = ndtri((np.cumsum(counts) - counts / 2) / len(rows))[places, None]
        else:
            commonest = np.argsort(-counts, kind="stable")[: MANY_CLASSES if len(counts) > 2 else 1]
            Y = (places[:, None] == commonest).astype(np.float32)
        sites = self._sites[1][rows]
        sizes = np.maximum(np.bincount(sites), 1)
        for y in Y.T:
            y -= (np.bincount(sites, y) / sizes)[sites]
        return np.asarray(Y / (np.sqrt((Y**2).sum() / max(Y.size, 1)) or 1), np.float32)

    @property
    def _is_labelled(self) -> Bools:
        return np.asarray(np.isfinite(self._labels[0]))

    @cached_property
    def _sites(self) -> tuple[list[str], Ints]:
        codes, places = dict[str, int](), []
        for names, own in (sites_of(each.identity) for each in self.samples):
            places.append(np.array([codes.setdefault(n, len(codes)) for n in names], np.intp)[own])
        return list(codes), np.concatenate(places)

    @cached_property
    def _labels(self) -> tuple[Floats, bool]:
        """A number for each row's label, or NaN; and whether those are amounts, not classes."""
        if self.supervision.blind:
            return np.full(len(self.is_target), np.nan), False
        ys = [np.full(len(s.identity.rows), np.nan) if s.y is None else s.y for s in self.samples]
        if all(isinstance(y, np.ndarray) and y.dtype.kind in "biuf" for y in ys):
            labels = np.concatenate(ys).astype(np.float64)
            many = len(np.unique(labels)) > _MOST_WHOLE_CLASSES
            task = self.supervision.task
            return labels, task == "regression" or (many and task is None)
        codes, parts = dict[str, int](), []
        for y in ys:
            names, places = _distinct(y)
            own = [codes.setdefault(str(name).casefold(), len(codes)) for name in names]
            parts.append(np.where([name is None for name in names], np.nan, own)[places])
        return np.concatenate(parts), False

    def _of_its_subjects(self) -> Bools:
        own = (each.identity for each in self.samples)
        subjects = np.concatenate(
            [np.zeros(len(i.rows), np.uint64) if i.subjects is None else i.subjects for i in own]
        )
        return np.asarray(np.isin(subjects, subjects[self.is_target]) & (subjects != NO_SUBJECT))

    def _copies(self) -> Bools:
        """Mark the rows that have a target row's cells, where few do."""
        row_hashes = np.zeros(len(self.is_target), np.int64)
        for name in self.compared:
            if not all(name in each.columns for each in self.samples):
                continue
            if self.kinds[name] == "numbers":  # in two digits, since a copy may be rounded
                fraction, exponent = np.frexp(np.nan_to_num(self.numbers(name), nan=np.pi))
                hashes = np.rint(np.nan_to_num(fraction) * 256).astype(np.int64) + 1024 * exponent
            else:
                hashes = value_hashes(self.text(name))
            row_hashes = row_hashes * 1_000_003 + hashes
        twins = np.flatnonzero(np.isin(row_hashes, row_hashes[self.is_target]) & ~self.is_target)
        _, places, counts = np.unique(row_hashes[twins], return_inverse=True, return_counts=True)
        return np.isin(np.arange(len(row_hashes)), twins[counts[places] <= _MOST_TWINS])


def _found_elsewhere(text: Any, ours: Bools) -> tuple[int, float]:
    """How many of our rows have a value of the others, and how many would if they were alike."""
    known, hashes = text.is_valid().to_numpy(zero_copy_only=False), value_hashes(text)
    own, others = hashes[known & ours], hashes[known & ~ours]
    counts = np.unique(others, return_counts=True)[1]
    repeated = counts[counts > 1].sum() / max(len(others), 1)
    return int(np.isin(own, others).sum()), float(repeated * len(own))


def share_matching(text: Any, pattern: str) -> float:
    """The share of some of the cells, missing ones aside, in which the pattern is found."""
    text = text.drop_null()
    some = text.take(np.arange(0, len(text), len(text) // _PROBED_CELLS + 1))
    return float(pc.match_substring_regex(some, pattern).true_count / max(len(some), 1))


def _distinct(y: Any) -> tuple[Sequence[Any], Ints]:
    return (y.values, y.places) if hasattr(y, "places") else factorise(y, "the data")
