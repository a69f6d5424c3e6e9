"""The greedy removal and the ranking, against plain loops that recompute everything."""

import numpy as np
import pytest

from lsss_dask.divergence import renyi
from lsss_dask.divergence.greedy import Limits, remove_greedily
from lsss_dask.divergence.pairs import Pairs
from lsss_dask.divergence.ranking import STAYS, SlotCounts, count_removals
from lsss_dask.divergence.references import References
from lsss_dask.divergence.spuriousness import STANDS_OUT, stratum_scorers
from quirky import quirky_sources, stacked


def references_of(sizes, **options):
    X, y, groups = stacked(quirky_sources(sizes, **options)[0])
    return References(X, 2 * groups + y, np.bincount(2 * groups + y).reshape(-1, 2))


def brute_spuriousness(row, points, scorer, kept):
    def log_reach(others, k):
        distances = np.sort(np.linalg.norm(points[others] - points[row], axis=1))
        mean = np.interp(k, np.arange(len(others) + 1), np.cumsum([0, *distances])) / k
        return np.log(mean + scorer.floor)

    def among_kept(others):
        return log_reach(others[kept[others]], scorer.mass * kept[others].sum())

    own = scorer.own
    within = log_reach(own[own != row], scorer.mass * (kept[own].sum() - 1))
    elsewhere = np.mean([among_kept(pool) for pool in scorer.pools])
    excess = (elsewhere - within - scorer.centre) / scorer.spread
    ours, theirs = scorer.other_classes
    shared = (among_kept(theirs) - log_reach(ours, scorer.mass * len(ours))) / scorer.spread
    return excess + max(excess - max(shared, 0), 0) * (excess > STANDS_OUT)


@pytest.mark.parametrize("sizes", [(70, 50), (60, 40, 50)])
def test_one_by_one_always_takes_the_most_spurious_row(sizes):
    references = references_of(sizes, share=0.2)
    scorers, limits = stratum_scorers(references, 0), Limits(np.array([7, 20, 0][: len(sizes)]), 18)
    removal = remove_greedily(references, scorers, limits, one_by_one=True)

    points, kept, room = references.points.astype(float), np.ones(sum(sizes), bool), limits.quotas
    assert len(removal.order) == 18
    for removed in removal.order:
        values = {
            row: brute_spuriousness(row, points, scorers[references.strata[row]], kept)
            for row in np.flatnonzero(kept & (room[references.sources] > 0))
        }
        assert removed == max(values, key=values.get)
        assert removal.spuriousness[removed] == pytest.approx(values[removed], abs=1e-3)
        kept[removed] = False
        room[references.sources[removed]] -= 1


def test_batches_remove_nearly_what_single_rows_do():
    references = references_of((400, 300, 300))
    given = (
        references,
        stratum_scorers(references, 0),
        Limits.of(references.sizes.sum(1), 0.2, [], None),
    )
    single, batched = (remove_greedily(*given, one_by_one).kept for one_by_one in (True, False))
    assert (~single).sum() > 80
    assert (single != batched).sum() <= 3


def test_chance_gives_a_standard_score():
    references = references_of((1500, 300, 800), share=0)
    limits = Limits(np.zeros(3, int))
    values = remove_greedily(references, stratum_scorers(references, 0), limits, False).spuriousness
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.2)


@pytest.mark.parametrize("seed", range(20))
def test_tallies_rank_rows_as_sorting_them_would(seed):
    rng, sizes = np.random.default_rng(seed), np.ones((3, 2), int)
    slots = np.where(rng.random(200) < 0.3, STAYS, rng.integers(0, 5 * sizes.size, 200))
    limits = Limits(rng.integers(0, 60, 3), [None, 0, 40][seed % 3])
    expected, room, taken = np.full(200, STAYS), limits.quotas.copy(), 0
    for row in np.argsort(slots, kind="stable"):
        if slots[row] != STAYS and room[source := slots[row] % 6 // 2] and taken != limits.count:
            expected[row], taken = taken, taken + 1
            room[source] -= 1

    blocks = np.split(slots, np.sort(rng.integers(0, 200, seed % 5)))
    removals, removed = count_removals([SlotCounts.of(block) for block in blocks], limits, sizes)
    places = [each.places(block) for each, block in zip(removals, blocks, strict=True)]
    np.testing.assert_array_equal(np.concatenate(places), expected)
    np.testing.assert_array_equal(removed.sum(axis=1), limits.quotas - room)


def test_pairs_add_up_to_the_estimator_however_they_are_shared():
    points = np.random.default_rng(0).normal(size=(1800, 2)).astype(np.float32)
    sources = np.arange(1800) // 600
    points[:, 0] += sources
    references = References(points, sources, np.full((3, 1), 600))
    pairs = Pairs(references, np.arange(0), np.array([0]), 600, dimension=2)
    whole, shared = (pairs.matrices([pairs.measure(i, n) for i in range(n)]) for n in (1, 40))
    np.testing.assert_array_equal(whole, shared)
    for i, j in [(0, 1), (2, 0), (1, 2)]:
        expected = renyi.renyi_divergence(points[sources == i], points[sources == j])
        assert whole[0, i, j] == pytest.approx(expected, rel=1e-4)
