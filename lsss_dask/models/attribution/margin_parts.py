"""A margin split among the columns: Shapley values for its trees, and rescaling for the rest."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, to_dense
from lsss_dask.models.attribution.rescaling import secant
from lsss_dask.models.attribution.tree_shap import TreeShap
from lsss_dask.models.transfer.learners.features import product
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin


class MarginParts:
    """Splits a margin by column, from the `typical` rows' mean or else the training rows'."""

    def __init__(self, margin: Margin, owners: Ints, typical: Floats | None) -> None:
        self._terms: list[TreeShap | _MapParts] = [TreeShap(each, owners) for each in margin.trees]
        self._terms += [_MapParts(each, owners, typical) for each in margin.maps]
        self._width, self._means = owners.max() + 1, None
        #: By output: what the parts are added to.
        self.expected: Floats = margin.bias + sum(term.expected for term in self._terms)
        if typical is not None:
            outputs = (np.tile(each, (len(typical), 1)) for each in np.eye(len(margin.bias)))
            self._means = np.array([self(typical, slopes).mean(axis=0) for slopes in outputs])
            self.expected = self.expected + self._means.sum(axis=1)

    def __call__(self, X: Floats, slopes: Floats) -> Floats:
        """Return rows x columns, for each row's own weighted sum (`slopes`) of the outputs."""
        parts = sum((term(X, slopes) for term in self._terms), np.zeros((len(X), self._width)))
        return parts if self._means is None else parts - product(slopes, self._means)


class _MapParts:
    """Splits a linear map by column. Each input is of one column, so only layers mix them."""

    def __init__(self, linear: LinearMap, owners: Ints, typical: Floats | None) -> None:
        self._layers, self._weights = linear.features.layers, linear.weights
        self._features = replace(linear.features, layers=())
        columns = owners[self._features.columns]
        entries = np.ones(len(columns)), (np.arange(len(columns)), columns)
        self._to_columns = sp.csr_matrix(entries, (len(columns), owners.max() + 1))
        inputs = np.zeros((1, len(columns))) if typical is None else self._inputs(typical)
        self._reference = inputs.mean(axis=0, keepdims=True)
        *self._reference_sums, last = self._forward(self._reference)
        self.expected: Floats = product(last, self._weights)[0]

    def __call__(self, X: Floats, slopes: Floats) -> Floats:
        inputs, slopes = self._inputs(X), product(slopes, self._weights.T)
        steps = zip(self._layers, self._forward(inputs), self._reference_sums, strict=False)
        for layer, sums, reference in reversed(list(steps)):
            slopes = product(slopes * secant(_rectified, sums, reference), layer.weights.T)
        return np.asarray((slopes * (inputs - self._reference)) @ self._to_columns)

    def _inputs(self, X: Floats) -> Floats:
        inputs = self._features.transform(X)
        return np.asarray(to_dense(inputs), np.float64)

    def _forward(self, values: Floats) -> list[Floats]:
        """Return each layer's sums before they are rectified, and then the last one's values."""
        sums = []
        for layer in self._layers:
            sums.append(product(values, layer.weights) + layer.bias)
            values = _rectified(sums[-1])
        return [*sums, values]


def _rectified(values: Floats) -> Floats:
    return np.maximum(values, 0)
