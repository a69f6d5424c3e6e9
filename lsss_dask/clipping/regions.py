"""The region of one site in which its labels are better explained by a fault than by consensus.

A site is a mixture of two experts, a sound model of its labels and a faulty one. A logistic gate on
the features says which applies where. Judging a region pools the evidence of all its rows, so a
label that is only unlikely is not enough.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from lsss_dask.arrays import Floats
from lsss_dask.clipping.label_models import LabelModel, starting_models
from lsss_dask.models.transfer.learners.features import product

_ROUNDS, _LABEL_STEPS, _GATE_STEPS = 8, 3, 6
_EARLY_ROUND = 2  # by which a real fault has gained something
_CERTAIN = 50.0  # log odds
_NEARNESS = 0.05  # nats for each row and each variance of the label
_BIAS_PRECISION = 0.04  # of its normal prior; that of the gate's other weights is 1


@dataclass(frozen=True)
class SiteRows:
    features: Floats  # for the gate
    consensus: Floats
    y: Floats
    weights: Floats  # which add up to the number of independent rows


@dataclass(frozen=True)
class Region:
    gate: Floats  # a weight for each feature
    bias: float
    sound: LabelModel
    faulty: LabelModel

    def everywhere(self) -> "Region":
        return replace(self, gate=np.zeros_like(self.gate), bias=_CERTAIN)

    def prior_log_odds(self, features: Floats) -> Floats:
        """Return the log odds that rows are in the region, whatever their labels."""
        return np.asarray(product(features, self.gate[:, None])[:, 0] + self.bias)

    def log_ratios(self, consensus: Floats, y: Floats) -> Floats:
        """Return how much better the fault explains each label."""
        return self.faulty.log_density(consensus, y) - self.sound.log_density(consensus, y)

    def log_odds(self, features: Floats, consensus: Floats, y: Floats) -> Floats:
        """Return the log odds that each row's label came through the fault."""
        return self.prior_log_odds(features) + self.log_ratios(consensus, y)


def fit_region(rows: SiteRows, n_classes: int, may_be_whole: bool = False) -> tuple[Region, float]:
    """Return the likeliest region, and the log Bayes factor for it against a sound site.

    If the fault `may_be_whole`, that simpler account is tried too.
    """
    (sound, *faults), labels = starting_models(n_classes), _labels(rows)
    without_fault, null = _for_all_rows(sound, rows)

    def fitted(start: Region, blame: Floats | None = None) -> Region:
        own = expit(start.log_odds(rows.features, *labels))
        return _fitted(start, own if blame is None else blame, rows, null)

    def merit(region: Region) -> float:
        """Return the log posterior, less a penalty for a sound model far from the consensus."""
        moves = np.square(region.sound.predict(rows.consensus) - rows.consensus).sum(axis=1)
        return _log_posterior(region, rows) - _NEARNESS * float(rows.weights @ moves)

    no_gate = np.zeros(rows.features.shape[1])
    best = max((fitted(Region(no_gate, -1.0, sound, fault)) for fault in faults), key=merit)
    if not n_classes and _log_posterior(best, rows) > null:  # two lines can trade places
        blame = 1 - expit(best.log_odds(rows.features, *labels))
        best = max(best, fitted(Region(-best.gate, -best.bias, sound, faults[0]), blame), key=merit)
    evidence = _log_posterior(best, rows) - _occam_cost(best, rows)
    if may_be_whole:
        faulty, of_whole = _for_all_rows(faults[0], rows)
        if (of_whole := of_whole - faulty.cost(*labels, rows.weights)) > evidence:
            best, evidence = Region(no_gate, _CERTAIN, without_fault, faulty), of_whole
    return best, evidence - null


def _for_all_rows(model: LabelModel, rows: SiteRows) -> tuple[LabelModel, float]:
    """Return the model fitted to the whole site, and its log likelihood."""
    for _ in range(_ROUNDS):
        model = model.stepped(*_labels(rows), rows.weights)
    return model, float(rows.weights @ model.log_density(*_labels(rows)))


def _fitted(region: Region, blame: Floats, rows: SiteRows, null: float) -> Region:
    """Alternate EM on the experts with quasi-Newton steps on the gate. `blame` is the posterior."""
    labels, sound, faulty = _labels(rows), region.sound, region.faulty
    for number in range(_ROUNDS):
        prior = region.prior_log_odds(rows.features)
        for _ in range(_LABEL_STEPS):
            faulty = faulty.stepped(*labels, rows.weights * blame)
            if number:  # until there is a gate, it would be drawn towards the faulty rows
                sound = sound.stepped(*labels, rows.weights * (1 - blame))
            log_ratios = faulty.log_density(*labels) - sound.log_density(*labels)
            blame = expit(prior + log_ratios)
        region = Region(*_improved_gate(region, log_ratios, rows), sound, faulty)
        blame = expit(region.prior_log_odds(rows.features) + log_ratios)
        if number == _EARLY_ROUND and _log_posterior(region, rows) < null:
            break
    return region


def _improved_gate(region: Region, log_ratios: Floats, rows: SiteRows) -> tuple[Floats, float]:
    features, weights = rows.features, rows.weights
    centre = features.mean(axis=0, dtype=float)  # parts the bias from the other weights

    def loss(values: Floats) -> tuple[float, Floats]:
        gate, level = values[1:], values[0]
        prior = features @ gate.astype(features.dtype) + (level - centre @ gate)
        gain = weights @ (log_expit(-prior) - log_expit(-prior - log_ratios))
        errors = weights * (expit(prior) - expit(prior + log_ratios))
        slopes = errors.astype(features.dtype) @ features - errors.sum() * centre + gate
        penalty = (gate @ gate + _BIAS_PRECISION * level**2) / 2
        return penalty - gain, np.append(errors.sum() + _BIAS_PRECISION * level, slopes)

    start = np.append(region.bias + centre @ region.gate, region.gate)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _GATE_STEPS}).x
    return found[1:], float(found[0] - centre @ found[1:])


def _log_posterior(region: Region, rows: SiteRows) -> float:
    prior, labels = region.prior_log_odds(rows.features), _labels(rows)
    densities = np.logaddexp(
        log_expit(prior) + region.faulty.log_density(*labels),
        log_expit(-prior) + region.sound.log_density(*labels),
    )
    return float(rows.weights @ densities - region.gate @ region.gate / 2)


def _occam_cost(region: Region, rows: SiteRows) -> float:
    """Return what fitting the region gains by chance; for the gate, by Laplace's approximation."""
    prior, labels = region.prior_log_odds(rows.features), _labels(rows)
    blame = expit(prior + region.log_ratios(*labels))
    centred = np.c_[np.ones(len(prior)), rows.features - rows.features.mean(axis=0)]
    scores = centred * ((blame - expit(prior)) * np.sqrt(rows.weights))[:, None]
    information = scores.T @ scores if len(scores) > scores.shape[1] else scores @ scores.T
    of_gate = np.linalg.slogdet(information + np.eye(len(information)))[1] / 2
    return float(of_gate) + region.faulty.cost(*labels, rows.weights * blame)


def _labels(rows: SiteRows) -> tuple[Floats, Floats]:
    return rows.consensus, rows.y
