"""How well each source row's label fits the target, beside how well it fits its own site."""

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.source import SourceModel, ranks_of
from lsss_dask.models.transfer.target import TargetModel


def likelihood_ratios(
    target: TargetModel,
    source: SourceModel,
    X: Matrix,
    y: Floats | Ints,
    sites: Ints | None = None,
    cap: float = 3.0,
    widest_miss: float = np.inf,
) -> Floats:
    """How much likelier each source row's label is at the target than at its own site.

    Both models are given the larger of their dispersions. A number that the target's model misses
    by over `widest_miss` gets 0, though the source's may miss it by more. Amounts keep their tail.
    """
    ranks = np.zeros(len(y), np.intp) if sites is None else ranks_of(sites, source.sites)
    likelihood, ours, dispersion = source.likelihood, target.margins(X), target.dispersion
    if type(target.likelihood) is not type(likelihood):  # negative labels, where sources had none
        ours = likelihood.link(likelihood.outputs(target.predict(X)[:, 0]))
        dispersion = source.dispersion
    outputs = likelihood.outputs(y)
    gains = (
        likelihood.losses(source.margins(X, ranks), outputs)[0]
        - likelihood.losses(ours, outputs)[0]
    )
    logs = gains / max(source.dispersion, dispersion)
    if likelihood.is_additive:
        logs[abs(ours - outputs)[:, 0] > widest_miss] = -np.inf
    return np.asarray(np.minimum(np.exp(np.minimum(logs, 700)), cap))
