"""The outcomes of pairs, and the variance of their mean."""

import numpy as np
import pytest

from vqa_rmu.evaluation.preferences import compute_mean_variance, compute_outcomes


def test_tie_counts_half():
    assert compute_outcomes(np.array([[2.0, 1], [1, 1], [1, 2]])).tolist() == [1, 0.5, 0]


@pytest.mark.parametrize("seed", range(5))
def test_variance_sums_over_the_pairs_that_share_a_group(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(12, size=(60, 2))
    values = rng.normal(size=12)[groups].sum(axis=1)
    residuals = values - values.mean()
    is_dependent = np.array([[bool({*one} & {*other}) for one in groups] for other in groups])
    expected = residuals @ is_dependent @ residuals / len(values) ** 2
    assert compute_mean_variance(values, groups) == pytest.approx(expected)


def test_repeating_every_vote_does_not_reduce_the_variance():
    values, groups = np.array([1.0, 1, 0, 1, 0]), np.arange(10).reshape(5, 2)
    repeated = compute_mean_variance(values.repeat(20), groups.repeat(20, axis=0))
    assert repeated == pytest.approx(compute_mean_variance(values, groups))
