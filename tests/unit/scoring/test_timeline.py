"""The per-second timeline, and the intervals of low quality."""

import numpy as np
import pytest
from constructed_analyses import (
    MeanPredictor,
    create_analysis,
    create_row,
    list_cause_names,
    score_qualities,
)

from vqa_rmu.scoring.segments import score_segments
from vqa_rmu.scoring.timeline import compute_timeline


def list_qualities(score):
    return [point.quality for point in score.timeline]


def test_segments_end_at_every_row_event_and_cut():
    analysis = create_analysis([4.0] * 3, {"frozen": ((0.5, 1.25),), "cuts_s": (2.5,)})
    partition = score_segments(analysis, MeanPredictor()).partition
    assert partition.starts_s.tolist() == [0, 0.5, 1, 1.25, 2, 2.5]
    assert partition.second_indices.tolist() == [0, 0, 1, 1, 2, 2]
    assert partition.scored_s.tolist() == [0.5, 0, 0, 0.75, 0.5, 0.5]
    assert partition.penalized_s.tolist() == [0, 0.5, 0.25, 0, 0, 0]


def test_each_second_has_its_own_quality_and_the_running_appraisal():
    score = score_qualities([4.0, 2.0, 3.0])
    assert list_qualities(score) == [4, 2, 3]
    assert [point.appraisal for point in score.timeline] == [4, 3, 3]


def test_subsecond_rows_replace_their_second_in_proportion_to_their_duration():
    subsecond_rows = ((1.02, create_row(4.0)), (1.75, create_row(2.0)))
    score = score_qualities([4.0, 5.0, 4.0], subsecond_rows=subsecond_rows)
    assert list_qualities(score) == [4, 3.5, 4]
    assert score.worst_at_s == 1.875
    assert list_cause_names(score.worst) == ["blur"]


def test_a_partly_frozen_second_averages_in_the_lowest_score():
    assert list_qualities(score_qualities([5.0] * 3, {"frozen": ((1.25, 2),)})) == [5, 2, 5]


def test_an_exempt_second_repeats_the_previous_one_or_else_the_first_known():
    qualities = [1.5, 3.0, 3.0, 3.0, 4.0, 1.5, 5.0, 5.0]
    score = score_qualities(qualities, {"blank": ((0, 1), (5, 6))})
    assert list_qualities(score) == [3, 3, 3, 3, 4, 4, 5, 5]


def test_a_stall_that_fills_the_horizon_gives_the_lowest_appraisal():
    analysis = create_analysis([4.0] * 60, {"frozen": ((50, 54),)})
    timeline = compute_timeline(score_segments(analysis, MeanPredictor(horizon_steps=4)), 60)
    assert timeline.appraisal[49] == 4
    assert timeline.appraisal[53] == pytest.approx(1)
    assert timeline.appraisal[59] == pytest.approx(np.average([4, 1], weights=[56, 1.6 * 4]))


def test_bad_intervals_are_listed_worst_first():
    score = score_qualities([4.0, 4.0, 3.0, 4.0, 4.0, 2.0, 2.2, 4.0, 4.0, 4.0])
    assert [interval.time_range for interval in score.bad_stretches] == ["0:05-0:07", "0:02-0:03"]
    assert score.worst == score.bad_stretches[0]
    assert score.worst.quality == 2.1
    assert score.worst_quality == 2
    assert list_cause_names(score) == ["blur"]


@pytest.mark.parametrize(("quality", "expected_count"), [(3.57, 0), (3.55, 1)])
def test_a_bad_second_is_0_44_below_the_typical_one(quality, expected_count):
    assert len(score_qualities([4.0, 4.0, quality, 4.0, 4.0]).bad_stretches) == expected_count


def test_a_mostly_bad_video_is_compared_with_its_best_second():
    (interval,) = score_qualities([4.0] + [2.0] * 19).bad_stretches
    assert interval.time_range == "0:01-0:20"


def test_only_the_first_hour_of_a_gap_between_frames_is_listed():
    score = score_qualities(
        [4.0, 4.0], {"analyzed": ((0, 5001),)}, times_s=np.array([0, 5000.0]), duration_s=5001.0
    )
    assert [point.t for point in score.timeline] == [*range(3600), 5000]
