"""Which members a target gets, how much each is trusted at first, and their blend."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.models.transfer.learners.boosting import suits_trees
from lsss_dask.models.transfer.learners.forest import Forest
from lsss_dask.models.transfer.learners.margin import Margin, side_by_side, weighted_sum
from lsss_dask.models.transfer.learners.stacking import stack
from lsss_dask.models.transfer.members import Members
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.training import LARGE, is_wide

_PRIOR_SD = 0.3
_WEIGHT_WITHOUT_SOURCE = 0.4
_FEWEST_TO_HEDGE, _FEWEST_TO_BOOST = 12, 40
_HALF_HEDGED = 10  # rows, with which the target's own trees get half their weight
_ALIKE_RELIEF = 0.3  # the share of that weight which a target that is like the sites does without
_FULLY_TRUSTED = 40  # rows, from which the linear members get all of their weight
_SEPARATE_SITES = 8


class Member(NamedTuple):
    model: Margin | Forest
    held_out: Floats
    prior_mean: float  # of its weight
    prior_sd: float = _PRIOR_SD


class Blend(NamedTuple):
    margin: Margin  # and after its outputs, those that guide a forest
    forests: tuple[tuple[float, Forest], ...]
    level: Floats
    held_out: Floats


def blend_for_table(source: SourceModel | None, members: Members, most_rows: int) -> Blend:
    """The corrected source model, hedged by trees of the target's own."""
    n_rows, training = len(members.rows), members.training
    correction = members.correction(source, most_rows)
    weight, prior_sd = _WEIGHT_WITHOUT_SOURCE, _PRIOR_SD
    if source:
        caution = n_rows / (n_rows + _HALF_HEDGED) * (1 - _ALIKE_RELIEF * correction.chance_alike)
        weight = caution * training.tuning.target_only_weight
        prior_sd = caution * training.tuning.blend_sd
    guide = _guide(source) if source and training.effort == "full" else None
    others = list(hedges(members, guide, weight, prior_sd).values())
    if members.holdout:
        others.append(Member(*members.boosted((correction.margin, correction.held_out)), 0.3))
    margins = correction.held_out[members.test_rows]
    first = Member(correction.margin, margins, 1 - sum(m.prior_mean for m in others), prior_sd)
    return _blend([first, *others], members, np.average(margins, 0, members.test.weights), guide)


def hedges(
    members: Members, guide: Margin | None, weight: float, prior_sd: float
) -> dict[str, Member]:
    """The target's own trees, by name, as far as it has the rows for them."""
    n_rows, training, found = len(members.rows), members.training, {}
    if n_rows >= max(_FEWEST_TO_HEDGE, 2 * training.likelihood.n_classes):
        found["forest"] = Member(*members.forest(), weight, prior_sd)
        if guide:
            found["guided forest"] = Member(*members.forest(guide), 1.5 * weight, prior_sd)
    if training.effort == "full" and _FEWEST_TO_BOOST <= n_rows < LARGE:
        found["boosted trees"] = Member(*members.boosted(), weight / 2, prior_sd)
    return found


def blend_of_linear(source: SourceModel | None, members: Members) -> Blend:
    """Blend linear members, for wide data or very many classes, where a process would not do.

    On text a few rows can already tell the classes apart, so their own model may count for much.
    """
    n_rows = len(members.rows)
    caution = min(n_rows / _FULLY_TRUSTED, 1) if source else 1
    found = (
        [] if source and n_rows < _FEWEST_TO_HEDGE else list(_target_only_members(source, members))
    )
    if source:
        sites = np.eye(len(source.shares))[: _SEPARATE_SITES if len(source.shares) > 1 else 0]
        found += [Member(*members.fixed(source.mixture(site[:, None])), 0) for site in sites]
    found = [
        Member(m.model, m.held_out, caution * m.prior_mean, caution * m.prior_sd) for m in found
    ]
    if source:
        found.append(Member(*members.fixed(source.first_guess), 1 - 0.3 * caution, 0.8 * caution))
    return _blend(found, members, _level(source, members))


def _target_only_members(source: SourceModel | None, members: Members) -> Iterator[Member]:
    """Ridge regressions on the columns and on what the source made of them, and some trees."""
    rows, training = members.rows, members.training
    weight = 1.2 if training.likelihood.n_classes and is_wide(rows) else 0.4
    yield Member(*members.linear(), weight, weight)
    if source and (heads := source.heads):
        topics = heads.topics if heads.topics.size else None
        yield Member(*members.linear(heads.features, topics), 0.4, 0.4)
    if suits_trees(rows) and not training.has_many_classes:
        yield Member(*members.boosted(), 0.2, 0.4)
    elif not is_wide(rows) and len(rows) >= 2 * training.likelihood.n_classes:
        yield Member(*members.forest(), 0.2, 0.4)


def _level(source: SourceModel | None, members: Members) -> Floats:
    """The target's mean margin; for a class with few rows, nearer to the source's."""
    rows, training = members.test, members.training
    if not source or training.likelihood.has_dispersion:
        return training.level(members.rows)
    outputs = training.outputs(rows)
    margins = np.tile(source.level, (len(rows), 1)) if is_wide(rows) else source.first_guess(rows.X)
    information = rows.weights @ training.likelihood.derivatives(margins, outputs)[1]
    shift = training.likelihood.shift(margins, outputs, rows.weights)
    return np.asarray(margins.mean(axis=0) + shift * information / (information + 1))


def _guide(source: SourceModel) -> Margin:
    """The source's margin without its level, which float32 trees might round everything to."""
    return weighted_sum([(1, source.first_guess), (-1, Margin(source.level))])


def _blend(
    found: list[Member], members: Members, level: Floats, guide: Margin | None = None
) -> Blend:
    test = members.test
    models, margins, prior_means, prior_sds = zip(*found, strict=True)
    likelihood = members.training.likelihood
    weights, bias = stack(margins, test, likelihood, prior_means, prior_sds, level)
    kept = [(float(w), model) for w, model in zip(weights, models, strict=True) if w > 0]
    margin = weighted_sum([(1, Margin(bias)), *((w, m) for w, m in kept if isinstance(m, Margin))])
    forests = tuple((w, m) for w, m in kept if isinstance(m, Forest))
    if guide and any(forest.is_guided(test.X) for _, forest in forests):
        margin = side_by_side(margin, guide)
    return Blend(margin, forests, level, np.tensordot(weights, margins, 1) + bias)
