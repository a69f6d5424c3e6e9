"""Of the rows that stand out by the paper's divergence, those that contradict the consensus.

A row does if the consensus is wrong about it and, on the whole, about its neighbours in its own
site, or if it is a badly predicted neighbour of such a row. One mislabelled row does not qualify,
and neither does a region that only one site has but the consensus gets right.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from lsss_dask.arrays import Bools, Floats, Ints, Matrix, rows_by_value
from lsss_dask.clipping.consensus import Panels, outcomes
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.models.transfer import Effort

_NEIGHBOURS, _MOST_TIED = 10, 200
_FEWEST_ROWS = 8  # of a cluster
_DISTINCT = 1.5  # times the threshold, for its typical row; sound sites have many fainter ones
_EVIDENT = 0.03  # of all rows, in distinct clusters
_WIDEST = 0.25  # of a site; a wider fault is left to the search for regions
_FEW_ROWS = 2_000  # with which trees alone extrapolate badly, and full effort is quick
_SLIGHT_LEAD = 0.3  # in probability: a label that leads by less is not clearly right
_DISTANCES_AT_A_TIME = 1 << 20


def find_clusters(sample: ScoredSample, panels: Panels) -> Bools:
    """Mark the references in contradicting clusters, by the consensus of the ordinary rows."""
    odd = sample.standing_out
    effort: Effort = "full" if len(odd) <= _FEW_ROWS else "light"
    model = panels.fit(sample, ~odd, effort) if odd.any() else None
    if model is None:
        return np.zeros_like(odd)
    consensus, y = model.predict(sample.rows.X), panels.labels(sample.rows.y)
    plain = _marked(sample, consensus, y, _DISTINCT, 1)
    if sample.references.weights @ plain < _EVIDENT * sample.references.sizes.sum():
        return plain
    # Some clusters left in can tilt a model more than all of them did, so fainter ones count too.
    return plain | _marked(sample, consensus, y, 1, 0.5)


def _marked(
    sample: ScoredSample, consensus: Floats, y: Floats, least_standing: float, least_wrong: float
) -> Bools:
    """Mark the clusters whose median row stands out by so many times its site's threshold."""
    points, sites, odd = sample.references.points, sample.references.sources, sample.standing_out
    standing = odd * sample.greedy.spuriousness / sample.greedy.thresholds[sites]
    found, weights = np.zeros(len(y), bool), sample.weights
    for own in rows_by_value(sites).values():
        own = own[weights[own] > 0]
        for wrong in _errors(consensus[own], y[own]) if odd[own].any() else ():
            for rows in _clusters(points[own], wrong / least_wrong, weights[own], odd[own]):
                found[own[rows]] |= np.median(standing[own[rows]]) >= least_standing
        found[own] &= found[own] @ weights[own] <= _WIDEST * weights[own].sum()
    return found


def _errors(consensus: Floats, y: Floats) -> list[Floats]:
    """Return each row's error in each direction that it may take. Above 1 it is wrong."""
    if consensus.shape[1] == 1:
        errors = y - consensus[:, 0]
        errors -= np.median(errors)  # a site whose labels are all higher contradicts nothing
        return [errors, -errors]
    is_label = outcomes(consensus, y) > 0
    lead = consensus[is_label] - np.where(is_label, 0, consensus).max(axis=1)
    return [1 - lead / _SLIGHT_LEAD]


def _clusters(points: Floats, wrong: Floats, weights: Floats, odd: Bools) -> Iterator[Ints]:
    """Yield one site's clusters, among its `odd` rows."""
    suspects = np.flatnonzero(odd)
    near = _neighbours(points, suspects)
    inside = (wrong[suspects] > 0) & (near @ (wrong * weights) > near @ weights)
    among, half = near[:, suspects], near @ np.full(len(points), 0.5)
    links = among + among.T
    # The last few rows of a far cluster would tilt a linear model almost as much as all of it, so
    # a row joins if it is a wrong neighbour, or if most of its neighbours have joined.
    while True:
        joining = ((wrong[suspects] > 1) & (links @ inside > 0)) | (among @ inside >= half)
        if not (joining & ~inside).any():
            break
        inside |= joining
    cluster_of = connected_components(links[inside][:, inside], directed=False)[1]
    for places in rows_by_value(cluster_of).values():
        rows = suspects[inside][places]
        if len(rows) >= _FEWEST_ROWS:
            yield rows


def _neighbours(points: Floats, wanted: Ints) -> Matrix:
    """Return a sparse row for each wanted point, with 1 at its nearest, itself among them."""
    k, parts = min(_NEIGHBOURS, len(points)), [sp.csr_matrix((0, len(points)))]
    step = max(_DISTANCES_AT_A_TIME // len(points), 1)
    for first in range(0, len(wanted), step):
        squares = cdist(points[wanted[first : first + step]], points, "sqeuclidean")
        # Ties count too, so that a row with many copies is not judged by a chance few.
        near = squares <= np.partition(squares, k - 1)[:, [k - 1]]
        parts.append(sp.csr_matrix(near & (near.cumsum(axis=1) <= _MOST_TIED), dtype=float))
    return sp.vstack(parts, "csr")
