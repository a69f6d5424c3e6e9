import pytest

from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED, Scales


def test_a_source_that_fits_in_the_sample_is_tried_as_it_is():
    scales = Scales.of(target=100, target_used=100, sources=5000, sample=5000)
    tried = [scales.in_trials(each) for each in (ALONE, LOW, MIDDLE, FULL, POOLED)]
    assert tried == pytest.approx([0, 0.005, 0.1, 1, 1])
    assert tried == [scales.in_full(each) for each in (ALONE, LOW, MIDDLE, FULL, POOLED)]


def test_sources_that_get_no_weight_leave_the_low_total_to_the_others():
    assert 1000 * Scales.of(100, 100, 5000, 5000, trusted=0.2).in_full(LOW) == pytest.approx(25)


def test_a_billion_rows_get_the_total_that_was_tried_or_else_all_their_weight():
    scales = Scales.of(target=100, target_used=100, sources=1e9, sample=5000)
    assert 1e9 * scales.in_full(LOW) == pytest.approx(1e9 * scales.in_trials(LOW)) == 25
    assert 1e9 * scales.in_full(MIDDLE) == pytest.approx(500)
    assert scales.in_full(FULL) == scales.in_full(POOLED) == 1


def test_a_huge_source_outweighs_the_target_in_trials_too():
    scales = Scales.of(target=4000, target_used=4000, sources=1e9, sample=8000)
    assert 1e9 * scales.in_trials(POOLED) == pytest.approx(40_000)


def test_a_part_of_the_target_meets_as_small_a_part_of_the_source():
    scales = Scales.of(target=1e6, target_used=1e4, sources=2e6, sample=2e4)
    assert scales.in_trials(POOLED) == pytest.approx(0.01)
    assert scales.in_full(LOW) == pytest.approx(100 * scales.in_trials(LOW))
