"""Threshold selection, its cross-validated error rates, and their intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vqa_rmu import DataError
from vqa_rmu.evaluation.proportions import estimate_auc, estimate_rate
from vqa_rmu.evaluation.thresholds import Example, calibrate_gate, select_threshold

SCORE_LISTS = st.lists(st.integers(2990, 3010).map(lambda units: units / 1000), min_size=1)


def create_examples(accepted, rejected):
    labeled = [*((score, True) for score in accepted), *((score, False) for score in rejected)]
    return [
        Example(f"v{index}", round(float(score), 3), is_accepted)
        for index, (score, is_accepted) in enumerate(labeled)
    ]


def select_from_classes(accepted, rejected, max_false_reject=None):
    scores = np.array([*accepted, *rejected])
    return select_threshold(scores, np.arange(len(scores)) < len(accepted), max_false_reject)


@given(SCORE_LISTS, SCORE_LISTS)
def test_threshold_minimizes_the_sum_of_the_error_rates(accepted, rejected):
    def sum_error_rates(threshold):
        return np.mean(np.array(accepted) < threshold) + np.mean(np.array(rejected) >= threshold)

    expected = min(map(sum_error_rates, [*accepted, *rejected]))
    assert sum_error_rates(select_from_classes(accepted, rejected)) == pytest.approx(expected)


@given(SCORE_LISTS, SCORE_LISTS, st.floats(0, 0.99))
def test_false_rejects_are_within_the_limit(accepted, rejected, limit):
    assert np.mean(np.array(accepted) < select_from_classes(accepted, rejected, limit)) <= limit


def test_threshold_separates_adjacent_scores():
    assert select_from_classes([3.001], [3.0]) == 3.001


def test_limit_holds_on_new_videos_on_average():
    rng = np.random.default_rng(0)
    thresholds = [
        select_from_classes(rng.normal(3.5, 0.5, 30), rng.normal(3, 0.5, 300), 0.1)
        for _ in range(300)
    ]
    assert 0.06 < stats.norm.cdf(thresholds, 3.5, 0.5).mean() <= 0.1


def test_error_rates_are_not_optimistic_for_random_labels():
    rng = np.random.default_rng(0)
    results = [calibrate_gate(create_examples(*rng.normal(3, 0.5, (2, 15)))) for _ in range(30)]
    sums = [each.false_accept_rate.value + each.false_reject_rate.value for each in results]
    assert np.mean(sums) == pytest.approx(1, abs=0.1)


def test_mistakes_are_sorted_by_distance_from_the_threshold():
    examples = create_examples([1.0, *[4.0] * 5], [*[2.0] * 5, 4.5])
    assert [example.mos for example in calibrate_gate(examples).list_mistakes()] == [1.0, 4.5]


@pytest.mark.parametrize(
    ("accepted", "rejected", "limit", "expected"),
    [
        ([4] * 30, [2] * 9, None, "too few examples"),
        ([4] * 18, [2] * 18, 0.05, "at least 19, got 18"),
        ([2] * 20, [4] * 20, None, "better than chance"),
    ],
)
def test_unreliable_threshold_has_a_warning(accepted, rejected, limit, expected):
    (warning,) = calibrate_gate(create_examples(accepted, rejected), limit).iter_warnings()
    assert expected in warning


def test_sufficient_examples_have_no_warning():
    assert list(calibrate_gate(create_examples([4] * 19, [2] * 10), 0.05).iter_warnings()) == []


def test_single_example_of_a_class_is_rejected():
    with pytest.raises(DataError, match="got 3 and 1"):
        calibrate_gate(create_examples([4, 4, 4], [2]))


@given(SCORE_LISTS, SCORE_LISTS)
def test_auc_matches_the_mann_whitney_statistic(accepted, rejected):
    expected = np.mean(np.sign(np.subtract.outer(accepted, rejected))) / 2 + 0.5
    assert estimate_auc(np.array(accepted), np.array(rejected)).value == pytest.approx(expected)


@pytest.mark.parametrize("error_count", [0, 3, 16])
def test_rate_interval_matches_scipy(error_count):
    estimate = estimate_rate(error_count / 16, 16)
    expected = stats.binomtest(error_count, 16).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=2e-4)


def test_intervals_cover_the_true_error_rate():
    rng, is_covered = np.random.default_rng(2), []
    for _ in range(60):
        result = calibrate_gate(create_examples(rng.normal(3.5, 0.5, 20), rng.normal(3, 0.5, 20)))
        rate = result.false_reject_rate
        is_covered.append(rate.low <= stats.norm.cdf(result.threshold, 3.5, 0.5) <= rate.high)
    assert np.mean(is_covered) >= 0.9
