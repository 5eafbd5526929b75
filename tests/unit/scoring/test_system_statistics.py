"""The statistics of a comparison of systems, on constructed records."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vqa_rmu import Score
from vqa_rmu.output.systems import render_systems
from vqa_rmu.scoring.systems import SystemComparison

mos_values = st.none() | st.integers(1000, 5000).map(lambda value: value / 1000)
mos_pairs = st.lists(st.tuples(mos_values, mos_values), min_size=1, max_size=8)


def create_comparison(**mos_by_system):
    """A MOS of None stands for an error."""
    scores = [
        Score("a", "ok" if mos else "error", mos, columns={"system": name, "clip": str(index)})
        for name, values in mos_by_system.items()
        for index, mos in enumerate(values)
    ]
    return SystemComparison.from_scores(list(mos_by_system), reversed(scores))


@pytest.mark.parametrize("clip_count", [2, 5, 40])
def test_the_interval_and_p_value_equal_scipys(clip_count):
    a, b = np.random.default_rng(clip_count).uniform(1, 5, (2, clip_count)).round(3).tolist()
    (pair,) = create_comparison(a=a, b=b).pairs
    expected = stats.ttest_rel(a, b)
    assert pair.p_value == pytest.approx(expected.pvalue, rel=1e-3)
    assert (pair.ci_low, pair.ci_high) == pytest.approx(expected.confidence_interval(), abs=1e-4)


@given(mos_pairs)
def test_swapping_the_systems_mirrors_the_result(rows):
    a, b = zip(*rows, strict=True)
    (forward,), (backward,) = create_comparison(a=a, b=b).pairs, create_comparison(b=b, a=a).pairs
    assert forward.p_value == backward.p_value
    assert (forward.wins, forward.ties) == (backward.losses, backward.ties)
    if forward.n:
        assert forward.mean_difference == -backward.mean_difference
        assert forward.win_rate + backward.win_rate == pytest.approx(1, abs=1e-4)


@given(mos_pairs)
def test_any_result_is_valid_json_and_renders(rows):
    a, b = zip(*rows, strict=True)
    comparison = create_comparison(a=a, b=b)
    document = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert document["pairs"][0]["n"] == sum(None not in row for row in rows)
    assert "None" not in "".join(line.plain for line in render_systems(comparison))


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([0.5, 0.6, 0.7], "a"),
        ([-0.5, -0.6, -0.7], "b"),
        ([0, 0, 0], "tie"),
        ([0.05, 0.051] * 20, "tie"),
        ([1.5, -0.5, 0.2], "inconclusive"),
        ([1.5], "inconclusive"),
    ],
)
def test_a_verdict_needs_a_significant_lead_beyond_the_tie_margin(differences, expected):
    comparison = create_comparison(a=[3 + each for each in differences], b=[3] * len(differences))
    assert comparison.pairs[0].verdict == expected


def test_a_tie_is_half_a_win_and_is_not_among_the_largest_differences():
    (pair,) = create_comparison(a=[3.5, 3.11, 2, 3.2], b=[3] * 4).pairs
    assert pair.win_rate == 2.5 / 4
    assert [each.clip for each in pair.largest_differences] == ["2", "0", "3"]


def test_the_verdict_is_corrected_for_the_number_of_pairs():
    a, b = [3.5, 3.7, 3.9], [3, 3, 3]
    assert create_comparison(a=a, b=b).pairs[0].verdict == "a"
    assert create_comparison(a=a, b=b, c=[2, 3, 4]).pairs[0].verdict == "inconclusive"


def test_means_are_over_the_same_clips_and_ignore_a_system_without_scores():
    comparison = create_comparison(a=[1, 3, 4], b=[None, 3, 4], c=[None] * 3)
    assert [system.mean for system in comparison.systems] == [3.5, 3.5, None]
    assert [system.incomplete_count for system in comparison.systems] == [0, 1, 3]
