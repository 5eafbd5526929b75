"""Train/test splits by content."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu.data.splits import split_by_variance, split_into_folds, split_randomly

group_indices = (
    st.lists(st.integers(0, 9), min_size=2, max_size=60)
    .filter(lambda contents: len(set(contents)) > 1)
    .map(lambda contents: np.unique(contents, return_inverse=True)[1])
)
seeds = st.integers(0, 99)


@given(group_indices, seeds)
def test_no_content_is_on_both_sides_of_a_split(groups, seed):
    for test_mask in (
        split_randomly(groups, 0.2, seed),
        split_by_variance(groups, groups * 1.0, seed),
        *split_into_folds(groups, 3, seed),
    ):
        assert 0 < test_mask.sum() < len(groups)
        assert set(groups[test_mask]).isdisjoint(groups[~test_mask])


@given(group_indices, seeds)
def test_every_item_is_in_exactly_one_fold(groups, seed):
    np.testing.assert_array_equal(np.sum(split_into_folds(groups, 3, seed), axis=0), 1)


def test_variance_split_selects_the_highest_20_percent():
    variances = np.array([1, 9, 2, 3, 4, 8, 5, 6, 7, 0.0])
    assert np.flatnonzero(split_by_variance(np.arange(10), variances, seed=0)).tolist() == [1, 5]
