"""Interval arithmetic, compared with the same operations on masks of sampled times."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu import intervals

INTERVALS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20))).map(
    intervals.merge_intervals
)
MIDPOINTS_S = np.arange(21) + 0.5


@given(INTERVALS, INTERVALS)
def test_subtraction_equals_set_difference(first, second):
    difference = intervals.subtract_intervals(first, second)
    expected = intervals.is_within(first, MIDPOINTS_S) & ~intervals.is_within(second, MIDPOINTS_S)
    np.testing.assert_array_equal(intervals.is_within(difference, MIDPOINTS_S), expected)
    assert intervals.sum_durations(difference) == expected.sum()


@given(INTERVALS)
def test_find_intervals_inverts_is_within(expected):
    mask = intervals.is_within(expected, MIDPOINTS_S)
    assert intervals.find_intervals(mask, np.arange(22.0)) == expected


def test_coverage_is_the_covered_fraction_of_each_second():
    coverage = intervals.compute_coverage([(0.5, 1.25), (3, 5)], np.arange(4.0))
    assert coverage.tolist() == [0.5, 0.25, 0, 1]
