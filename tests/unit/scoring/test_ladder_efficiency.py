"""The efficient renditions of a ladder are its Pareto front in MOS and bitrate, given ties."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vqa_rmu
from vqa_rmu.output.terminal import ASCII_BARS, render_comparison
from vqa_rmu.scoring.ladder import Comparison

MIN_MOS = 3
ladders = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6)), min_size=1, max_size=6)
"""Lists of (MOS, bitrate)."""


def create_comparison(renditions, scale=(1, 5)):
    scores = [
        vqa_rmu.Score(str(index), "ok", mos, video_kbps=bitrate, scale=scale)
        for index, (mos, bitrate) in enumerate(renditions)
    ]
    return Comparison.from_scores(scores, MIN_MOS)


def is_dominated(rendition, renditions):
    mos, bitrate = rendition
    others = set(renditions) - {rendition}
    return any(other_mos > mos and other_bitrate <= bitrate for other_mos, other_bitrate in others)


@given(ladders)
def test_a_rendition_is_efficient_unless_it_is_dominated(renditions):
    ranking = create_comparison(renditions).ranking
    efficient = {(score.mos, score.video_kbps) for score in ranking if score.columns["efficient"]}
    assert efficient == {item for item in renditions if not is_dominated(item, renditions)}


@given(ladders)
def test_the_choice_has_the_lowest_bitrate_that_reaches_min_mos(renditions):
    choice = create_comparison(renditions).choice
    expected_bitrate = min((bitrate for mos, bitrate in renditions if mos >= MIN_MOS), default=None)
    assert (choice.video_kbps if choice else None) == expected_bitrate


def get_column(renditions, name, scale=(1, 5)):
    """Return the column `name` in the order of `renditions`."""
    ranking = create_comparison(renditions, scale).ranking
    return [score.columns[name] for score in sorted(ranking, key=lambda score: score.path)]


@pytest.mark.parametrize(
    ("cheaper_mos", "expected"), [(3.0, None), (3.05, None), (3.11, None), (3.12, "0")]
)
def test_a_cheaper_version_must_lead_by_more_than_the_tie_margin(cheaper_mos, expected):
    assert get_column([(cheaper_mos, 100), (3.0, 200)], "matched_by") == [None, expected]


def test_ties_are_not_transitive():
    renditions = [(3.2, 100), (3.1, 200), (3.0, 300)]
    assert get_column(renditions, "tied_with") == [["1"], ["0", "2"], ["1"]]
    assert get_column(renditions, "efficient") == [True, True, False]


def test_the_tie_margin_is_proportional_to_the_scale():
    renditions = [(62.5, 100), (60, 200), (57, 300)]
    assert get_column(renditions, "tied_with", (0, 100)) == [["1"], ["0"], []]


def test_a_tie_does_not_reach_min_mos():
    assert create_comparison([(2.95, 100), (3.0, 200)]).choice.video_kbps == 200


def test_the_terminal_shows_ties():
    comparison = create_comparison([(3.05, 100), (3.0, 200), (2.0, 50)])
    rows = [line.plain for line in render_comparison(comparison, ASCII_BARS)][1:4]
    assert [row.split()[-2] for row in rows] == ["#2", "#1", "50"]
