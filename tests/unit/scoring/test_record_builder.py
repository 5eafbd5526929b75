"""Building records: whole videos, shots, errors, resumed records and merged stream windows."""

from dataclasses import replace

import numpy as np
import pytest
from constructed_analyses import MeanPredictor, create_analysis, list_cause_names, score_qualities

from vqa_rmu import ReadOptions, VideoError
from vqa_rmu.model.calibration import Calibration
from vqa_rmu.scoring.builder import RecordContext, build_record, score_analysis, update_record
from vqa_rmu.scoring.gates import Gates
from vqa_rmu.scoring.record import Cause, GateFailure
from vqa_rmu.scoring.segments import score_segments
from vqa_rmu.scoring.summary import summarize_video
from vqa_rmu.scoring.windows import merge_windows, summarize_blank_window
from vqa_rmu.video.options import ReadSpec

PER_SHOT = RecordContext("a.mp4", ReadSpec(per_shot=True), Gates.parse("mos>=3", ()), {"id": 7})


def summarize_qualities(qualities):
    return summarize_video(score_segments(create_analysis(qualities), MeanPredictor()))


def test_bitrate_uses_the_duration_of_the_whole_file():
    assert score_qualities([4.0], size_bytes=250_000, file_duration_s=8).bitrate_kbps == 250


def test_motion_is_displacement_per_second():
    displacements = np.array([[0.5, 0.1], [1.5, 0.3]])
    assert score_qualities([4.0] * 4, {"displacements": displacements}).motion == 0.1


def test_damage_makes_the_record_partial():
    score = score_qualities([4.0] * 4, {"frozen": ((1, 2),)}, damage="truncated")
    assert score.status == "partial"
    assert score.message == "truncated; frozen for 1.0 s, at 0:01-0:02"


def test_the_prediction_interval_is_clipped_to_the_scale():
    calibration = Calibration(0.75, np.zeros((2, 2)), np.array([1.0, 5.0]))
    predictor = MeanPredictor(calibration=calibration)
    (score,) = score_analysis(create_analysis([4.5]), predictor, RecordContext("a.mp4"))
    assert score.mos_low == 3.75
    assert score.mos_high == 5
    assert score.percentile == 87.5


def test_each_shot_is_scored_and_gated_alone():
    analysis = create_analysis([4.0] * 3 + [2.0] * 2, {"cuts_s": (3.0,)})
    first, second = score_analysis(analysis, MeanPredictor(), PER_SHOT)
    assert first.mos == 4
    assert first.failed == ()
    assert second.mos == 2
    assert second.failed == ("mos>=3: is 2, 1 under",)
    assert second.columns == {"start_s": 3, "end_s": 5, "shot": 2, "id": 7}
    assert second.interval_s == (3, 5)
    assert list_cause_names(second) == ["blur"]
    assert [point.appraisal for point in second.timeline] == [2, 2]


def test_a_blank_shot_has_the_lowest_score_even_if_it_is_exempt():
    score = score_qualities([4.0] * 10, {"blank": ((8, 10),), "cuts_s": (8.0,)})
    assert score.mos == 4
    assert [shot.mos for shot in score.shots] == [4, 1]
    assert list_cause_names(score.shots[1]) == ["blank picture"]


def test_an_error_record_has_the_columns_and_gates_of_the_request():
    (score,) = score_analysis(VideoError("no such file"), MeanPredictor(), PER_SHOT)
    assert score.status == "error"
    assert score.message == "no such file"
    assert score.columns == {"start_s": None, "end_s": None, "shot": None, "id": 7}
    assert score.failed == ("mos>=3: not measured",)


def test_a_failure_of_the_whole_stream_replaces_its_alarm():
    alarms = [GateFailure("mos>=3", "at 0:01"), GateFailure("no noise", "at 0:02")]
    score = build_record(summarize_qualities([2.0]), MeanPredictor().model, PER_SHOT, alarms=alarms)
    assert score.failed == ("mos>=3: is 2, 1 under", "no noise: at 0:02")


def test_a_resumed_record_takes_new_gates_and_keeps_the_detail_of_a_cause():
    stored = replace(
        score_qualities([2.0]),
        causes=(Cause("blur", None),),
        failures=(GateFailure("mos>4", "is 2"), GateFailure("no blur", "found with confidence 1")),
    )
    context = RecordContext("b.mp4", ReadSpec(ReadOptions(fast=True)), Gates.parse("mos>3", "blur"))
    score = update_record(stored, context)
    assert score.path == "a.mp4"
    assert score.read == "fast"
    assert score.failed == ("mos>3: is 2, 1 under", "no blur: found with confidence 1")


def test_windows_are_weighted_by_duration():
    earlier, later = summarize_qualities([2.0]), summarize_qualities([4.0] * 3)
    merged = merge_windows(earlier, later, MeanPredictor().model)
    assert merged["mos"] == 3.5
    assert merged["duration_s"] == 4
    assert merged["worst"] == earlier["worst"]
    assert merged["shot_count"] == 1


@pytest.mark.parametrize("blank_window_count", [1, 2])
def test_blank_windows_at_the_start_of_a_stream_have_the_lowest_score(blank_window_count):
    model = MeanPredictor().model
    summary = blank = summarize_blank_window(2 / blank_window_count, model)
    if blank_window_count == 2:
        summary = merge_windows(summary, blank, model)
    summary = merge_windows(summary, summarize_qualities([4.0] * 2), model)
    score = build_record(summary, model, RecordContext(""))
    assert score.mos == 2.5
    assert score.blank_s == 2
    assert list_cause_names(score) == ["blank picture"]
