"""Each rule against its definition, applied row by row."""

from fractions import Fraction

import numpy as np
import pytest

from lsss_dask.conformal import rules, summary
from lsss_dask.conformal.cut import Cut, weigh
from lsss_dask.conformal.summary import Bins

N_CLASSES, EPSILON = 3, 0.2


class Case:
    """Random scores on a grid of `steps`, or off any grid. Code 3 is an unknown class."""

    def __init__(self, seed, steps):
        rng = np.random.default_rng(seed)

        def draw(n_rows, top):
            scores = rng.random(n_rows) * top
            return np.round(scores * steps) / steps if steps else scores

        self.target = draw(rng.integers(3, 25), rng.uniform(0.3, 1))
        self.target_codes = np.arange(len(self.target)) % N_CLASSES
        self.codes = rng.integers(0, N_CLASSES + 1, rng.integers(1, 200)).astype(np.int16)
        self.known = self.codes < N_CLASSES
        self.scores = np.where(self.known, draw(len(self.codes), 1), 1)
        self.blocks = np.array_split(np.arange(len(self.codes)), min(4, len(self.codes)))
        self.bins = Bins.of(self.target, EPSILON)
        self.parts = [
            summary.summarise(
                s, s, self.codes[rows], 0 * rows, int(rows[0]), self.bins, (1, N_CLASSES)
            )[0]
            for rows in self.blocks
            for s in [self.scores[rows]]
        ]
        merged = summary.merge(self.parts)
        target_counts = self.bins.histogram(self.target, self.target_codes, N_CLASSES)
        self.evidence = rules.SourceCounts(
            self.bins, merged.counts[:-1], target_counts, True, merged.next_row
        )

    def weights(self, cut):
        """Block by block, checking that the counts foretold the outcome."""
        earlier, pieces = np.zeros(N_CLASSES, np.int64), []
        for rows, part in zip(self.blocks, self.parts, strict=True):
            pieces.append(weigh([cut], self.scores[rows], self.codes[rows], self.bins, earlier))
            earlier = earlier + cut.under_quota(part.counts[:-1])
        weights = np.concatenate(pieces)
        if cut.extra:
            weights[cut.extra.row] = cut.extra_weight
        foretold = cut.kept(self.evidence.counts, self.bins).sum(axis=1)
        assert np.bincount(self.codes[weights > 0], minlength=3).tolist() == foretold.tolist()
        return weights

    def mask(self, rule):
        return self.weights(rule(self.evidence)) > 0

    def best_first(self, code):
        rows = np.flatnonzero(self.codes == code)
        return rows[np.argsort(self.scores[rows], kind="stable")]


def cases(*grids):
    return [Case(seed, steps) for seed in range(40) for steps in grids]


def test_lsss_is_definition_4():
    for case in cases(10, 100, None):
        expected = (case.scores < case.target.max()) & case.known
        rest = np.flatnonzero(~expected & case.known)
        if len(rest):
            expected[rest[np.argmin(case.scores[rest])]] = True
        np.testing.assert_array_equal(case.mask(rules.lsss), expected)


def test_lsss_keeps_nothing_of_a_source_that_fails_the_test():
    case = Case(0, 10)
    failed = rules.SourceCounts(**vars(case.evidence) | {"relevant": False})
    assert not case.weights(rules.lsss(failed)).any()


def test_peak_and_instance_are_thresholds():
    for case in cases(10, None):
        best = case.scores <= case.target.min()
        np.testing.assert_array_equal(case.mask(rules.peak), best & case.known)
        own = (1 + (case.target >= case.scores[:, None]).sum(axis=1)) / (len(case.target) + 1)
        np.testing.assert_array_equal(case.mask(rules.instance), (own >= EPSILON) & case.known)


def test_half_is_the_longest_prefix_with_the_targets_mean():
    for case in cases(10, 100):
        expected = np.zeros(len(case.codes), bool)
        for code in range(N_CLASSES):
            target = np.round(100 * case.target[case.target_codes == code]).astype(int)
            rows = case.best_first(code)
            sums = np.cumsum(np.round(100 * case.scores[rows]).astype(int)).tolist()
            mean = Fraction(int(target.sum()), len(target))
            expected[rows[: sum(Fraction(s, n) <= mean for n, s in enumerate(sums, 1))]] = True
        np.testing.assert_array_equal(case.mask(rules.half), expected)


@pytest.mark.parametrize("rule", rules.RULES.values())
def test_a_budget_keeps_each_class_its_share_of_the_best_rows(rule):
    for case in cases(10):
        before = case.mask(rule)
        for budget in {1, max(before.sum() // 2, 1), max(before.sum() - 1, 1), 10**6}:
            cuts = rules.within_budget([rule(case.evidence)], [case.evidence], budget, thin=False)
            after = case.weights(cuts[0]) > 0
            assert after.sum() == min(budget, before.sum())
            assert not (after & ~before).any()
            for code in range(N_CLASSES):
                kept = after[case.best_first(code)]
                assert kept[: kept.sum()].all()
                share = before[case.codes == code].sum() * after.sum() / max(before.sum(), 1)
                assert abs(kept.sum() - share) < 1


def test_thinning_spreads_evenly_and_keeps_the_total_weight():
    for case in cases(10):
        cut = Cut(np.full(case.evidence.counts.shape, 0.01))
        budget = max(case.known.sum() // 3, 1)
        weights = case.weights(rules.within_budget([cut], [case.evidence], budget, thin=True)[0])
        assert np.count_nonzero(weights) == min(budget, case.known.sum())
        for code in range(N_CLASSES):
            own = weights[case.codes == code]
            if np.count_nonzero(own) > 2:
                assert np.ptp(np.diff(np.flatnonzero(own))) <= 1
                assert own.sum() == pytest.approx(0.01 * len(own), rel=1e-5)


def test_balancing_moves_weight_between_classes_and_keeps_the_total():
    for case in cases(10):
        cut = rules.lsss(case.evidence)
        kept = np.bincount(case.codes, case.weights(cut), 4)[:3]
        equal, by_rate = (
            np.bincount(case.codes, case.weights(rules.balanced(cut, case.evidence, how)), 4)[:3]
            for how in ("equal", "tpr")
        )
        np.testing.assert_allclose([equal.sum(), by_rate.sum()], kept.sum(), rtol=1e-5)
        if kept.all():
            np.testing.assert_allclose(equal, kept.mean(), rtol=1e-5)
            hits = np.bincount(case.target_codes, 1 - case.target)
            undone = by_rate / kept * (hits + 0.5) / (np.bincount(case.target_codes) + 1)
            np.testing.assert_allclose(undone, undone[0], rtol=1e-5)
