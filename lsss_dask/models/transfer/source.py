"""What the source teaches: leaves and features that all sites share, with values for each site."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.intervals import Intervals
from lsss_dask.models.transfer.learners.features import Features, product
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin, weighted_sum
from lsss_dask.models.transfer.priors import Priors
from lsss_dask.models.transfer.sites import UnfoldedTrees, with_site_column
from lsss_dask.models.transfer.training import Effort
from lsss_dask.models.trees import CompiledTrees, Trees
from lsss_dask.tasks.likelihood import Likelihood

_POOLED_WEIGHT = 0.3  # in the first guess
_WORTH_MORE_ROWS = 0.01  # of the loss


@dataclass(frozen=True)
class Heads:
    """For each site, a linear model on a network's last layer or on wide data's own columns."""

    features: Features
    weights: Floats  # ranks x features x outputs; the last serves all smaller sites too
    bias: Floats  # ranks x outputs
    topics: Floats  # features x topics: the directions in which wide data varies most

    def of(self, ranks: Ints) -> Ints:
        """Return the head that serves each rank."""
        return np.minimum(ranks, len(self.weights) - 1)

    def margins(self, X: Matrix, ranks: Ints) -> Floats:
        heads, margins = self.of(ranks), np.empty((len(ranks), self.bias.shape[1]))
        for head in np.flatnonzero(np.bincount(heads)):
            rows = np.flatnonzero(heads == head)
            own = Margin(self.bias[head], maps=(LinearMap(self.features, self.weights[head]),))
            margins[rows] = own(X[rows])
        return margins


@dataclass(frozen=True)
class SourceModel:
    """The model of the sources. Sites are ranked by size; small and unseen ones share the last."""

    likelihood: Likelihood
    categorical: tuple[int, ...]
    effort: Effort
    n_rows: int
    sites: Ints  # the code of each rank but the last
    shares: Floats  # of the largest sites, in a first guess at a new one
    level: Floats  # the best constant margin
    bias: Floats
    trees: Trees | None  # whose last column is the rank
    unfolded: UnfoldedTrees | None
    heads: Heads | None
    priors: Priors  # of how far another site lies from the first guess
    pooled: Margin | None = None  # one model for all sites
    intervals: Intervals | None = None  # for a site that was left out
    dispersion: float = 1.0  # this and `loss` are of rows that were held out
    loss: float = 0.0
    training_loss: float = 0.0

    @cached_property
    def first_guess(self) -> Margin:
        """The margin at a new site."""
        mixture = self.mixture(self.shares[:, None])
        if not self.pooled:
            return mixture
        return weighted_sum([(1 - _POOLED_WEIGHT, mixture), (_POOLED_WEIGHT, self.pooled)])

    @property
    def more_rows_would_help(self) -> bool:
        """Whether unseen rows fit clearly worse; with endless rows the losses would meet."""
        return self.loss - self.training_loss > 2 * _WORTH_MORE_ROWS * self.loss

    def margins(self, X: Matrix, ranks: Ints) -> Floats:
        """Rows x outputs, each row at the site of its own rank."""
        margins = np.tile(self.bias, (len(ranks), 1))
        if self.trees:
            margins += self._own_site.sums(with_site_column(X, ranks))
        if self.heads:
            margins += self.heads.margins(X, ranks)
        return margins

    def mixture(self, weights: Floats) -> Margin:
        """The margins of the largest sites, times `weights` (sites x outputs), added up."""
        weights = np.broadcast_to(weights, (len(self.shares), len(self.bias)))
        margin = Margin(self.bias * weights.sum(axis=0))
        if self.unfolded:
            trees = self.unfolded.trees
            values = trees.values * (self.unfolded.applies @ weights)
            margin = replace(margin, trees=(replace(trees, values=values),))
        if self.heads:
            heads = self.heads.of(np.arange(len(weights)))
            mixed = np.einsum("sfo,so->fo", self.heads.weights[heads], weights)
            bias = margin.bias + (self.heads.bias[heads] * weights).sum(axis=0)
            margin = replace(margin, bias=bias, maps=(LinearMap(self.heads.features, mixed),))
        return margin

    def leaves(self, X: Matrix) -> Matrix:
        """CSR, rows x unfolded leaves: whether each row reaches each."""
        assert self.unfolded
        reached = self._any_site.leaves(X)
        starts = np.arange(len(reached) + 1) * reached.shape[1]
        shape = len(reached), self.unfolded.trees.n_leaves
        return sp.csr_matrix((np.ones(reached.size), reached.ravel(), starts), shape)

    def site_margins(self, X: Matrix) -> Floats:
        """Largest sites x rows x outputs: each row as if it were at each site."""
        margins = np.tile(self.bias, (len(self.shares), X.shape[0], 1))
        if self.unfolded:
            leaves, values = self.leaves(X), self.unfolded.trees.values
            for site, applies in enumerate(self.unfolded.applies.T):
                margins[site] += leaves @ (values * applies[:, None])
        if self.heads:
            features = self.heads.features.transform(X)
            for site, head in enumerate(self.heads.of(np.arange(len(margins)))):
                margins[site] += product(features, self.heads.weights[head]) + self.heads.bias[head]
        return margins

    @cached_property
    def _own_site(self) -> CompiledTrees:
        assert self.trees
        return CompiledTrees(self.trees)

    @cached_property
    def _any_site(self) -> CompiledTrees:
        assert self.unfolded
        return CompiledTrees(self.unfolded.trees)


def ranks_of(sites: Ints, ranked: Ints) -> Ints:
    """Each site's place in `ranked`, or the place after the last."""
    ranks = np.full(ranked.max() + 2, len(ranked))
    ranks[ranked] = np.arange(len(ranked))
    return ranks[np.clip(sites, -1, len(ranks) - 1)]
