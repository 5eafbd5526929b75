"""What blanks, freezes and judder cost, on videos of constant quality."""

import numpy as np
import pytest
from constructed_analyses import MeanPredictor, create_analysis, list_cause_names, score_qualities

from vqa_rmu.scoring.penalties import compute_penalty
from vqa_rmu.scoring.segments import compute_mos, score_segments

QUALITIES = [4.0] * 20


def approx_mos(penalized_s, scored_s, weight=1.6):
    """The weighted mean of quality 4 over the scored time and of 1 over the penalized time."""
    expected = np.average([4, 1], weights=[scored_s, weight * penalized_s])
    return pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("events", "penalized_s", "scored_s"),
    [
        pytest.param({}, 0, 20, id="no events"),
        pytest.param({"frozen": ((8, 10),)}, 2, 18, id="freeze"),
        pytest.param({"frozen": ((8, 8.2),)}, 0.6, 19.8, id="short freeze counts 0.6 s"),
        pytest.param({"frozen": ((0, 2),)}, 2, 18, id="opening freeze"),
        pytest.param({"static": ((8, 12),)}, 0, 20, id="static content"),
        pytest.param({"blank": ((0, 5),)}, 0, 15, id="opening blank"),
        pytest.param({"blank": ((0, 7),)}, 2, 13, id="long opening blank"),
        pytest.param({"blank": ((15, 20),)}, 0, 15, id="closing blank"),
        pytest.param({"blank": ((13, 20),)}, 2, 13, id="long closing blank"),
        pytest.param({"blank": ((8, 10),)}, 0, 18, id="cut to black"),
        pytest.param({"blank": ((8, 11),)}, 3, 17, id="long interior blank"),
        pytest.param({"blank": ((8, 9), (10, 11))}, 2, 18, id="repeated blanks"),
        pytest.param({"blank": ((8, 9),), "tinted": ((8, 9),)}, 1, 19, id="tinted blank"),
        pytest.param(
            {"blank": ((8, 9), (10, 11)), "fades": ((9, 10),)}, 0, 17, id="blanks with a fade"
        ),
        pytest.param({"blank": ((0, 11),)}, 11, 9, id="mostly blank has no allowance"),
        pytest.param({"judder": ((4, 14),)}, 1.5, 18.5, id="judder"),
        pytest.param({"partial_freezes": np.array([[4, 8, 0.5]])}, 2, 18, id="partial freeze"),
        pytest.param(
            {"judder": ((4, 8),), "partial_freezes": np.array([[4, 8, 0.5]])},
            2,
            18,
            id="overlapping severities do not add",
        ),
        pytest.param({"audio_after_s": 5.0}, 0, 20, id="trailing audio"),
        pytest.param({"audio_after_s": 8.0}, 3, 20, id="long trailing audio"),
        pytest.param({"audio_before_s": 8.0}, 3, 20, id="long leading audio"),
    ],
)
def test_mos_is_the_weighted_mean_of_scored_and_penalized_time(events, penalized_s, scored_s):
    assert score_qualities(QUALITIES, events).mos == approx_mos(penalized_s, scored_s)


def test_a_half_frozen_video_of_perfect_quality_scores_under_2_6():
    assert score_qualities([5.0] * 20, {"frozen": ((5, 15),)}).mos < 2.6


def test_a_title_card_is_exempt():
    assert score_qualities([2.0] * 4 + [4.0] * 16, {"cards": ((0, 4),)}).mos == 4


def test_a_title_card_is_scored_when_it_is_most_of_the_video():
    assert score_qualities([2.0] * 9 + [4.0], {"cards": ((0, 9),)}).mos == 2.2


def test_a_blank_at_the_end_of_a_running_stream_is_not_a_closing_blank():
    analysis = create_analysis(QUALITIES, {"blank": ((16, 20),)})
    assert compute_penalty(analysis, analysis.events).blank == ()
    assert compute_penalty(analysis, analysis.events, has_ended=False).blank == ((16, 20),)


def test_a_sample_represents_its_whole_part():
    score = score_qualities(
        [4.0] * 4,
        {"analyzed": ((5, 6), (15, 16), (25, 26), (35, 36)), "frozen": ((15, 16),)},
        times_s=np.array([5.0, 15, 25, 35]),
        duration_s=40.0,
        is_sampled=True,
    )
    assert score.mos == approx_mos(penalized_s=10, scored_s=30)
    assert score.frozen_s == 10
    assert score.looked_at_s == 4
    assert [point.t for point in score.timeline] == [5, 15, 25, 35]
    assert score.shots == ()


def test_model_format_1_penalizes_only_blank_time_past_its_allowance():
    analysis = create_analysis(QUALITIES, {"frozen": ((2, 4),)}, blanks=((8, 13),))
    segments = score_segments(analysis, MeanPredictor(uses_playback_events=False))
    assert compute_mos(segments) == approx_mos(penalized_s=3, scored_s=15, weight=1)


@pytest.mark.parametrize(
    ("events", "expected_cause"),
    [
        ({"frozen": ((8, 11),)}, "judder or freezing"),
        ({"blank": ((8, 11),)}, "blank picture"),
        ({"partial_freezes": np.array([[8, 11, 0.5]])}, "judder or freezing"),
    ],
)
def test_a_penalized_interval_names_its_cause(events, expected_cause):
    assert list_cause_names(score_qualities(QUALITIES, events).worst) == [expected_cause]


@pytest.mark.parametrize(
    ("events", "expected_message"),
    [
        ({"blank": ((0, 5),)}, ""),
        ({"blank": ((8, 11),)}, "blank (black or flat) for 3.0 s, at 0:08-0:11"),
        (
            {"frozen": ((1, 2), (3, 4), (5, 6), (7, 8))},
            "frozen for 4.0 s, at 0:01-0:02, 0:03-0:04, 0:05-0:06 and 1 more",
        ),
        ({"audio_after_s": 8.0}, "the picture ends at 0:20, but the sound runs on to 0:28"),
    ],
)
def test_the_message_describes_only_penalized_time(events, expected_message):
    assert score_qualities(QUALITIES, events).message == expected_message
