"""The stored forms of `Score`."""

import json
from dataclasses import replace

import pytest
from constructed_analyses import score_qualities

from vqa_rmu import ReadOptions, Score
from vqa_rmu.scoring.record import FLAT_FIELDS, GateFailure, get_rating_word
from vqa_rmu.video.options import ReadSpec

RELEASED_FLAT_COLUMNS = (
    "path,status,mos,duration_s,width,height,fps,model,message,mos_low,mos_high,word,percentile,"
    "looked_at_s,size_bytes,causes,worst_quality,motion,blank_s,frozen_s,shot_count,flicker,"
    "scale_low,scale_high,read,fingerprint,failed,bitrate_kbps,video_kbps,worst_at_s,best_at_s"
)


@pytest.fixture(scope="module")
def score():
    events = {"frozen": ((1, 2),), "blank": ((0, 0.5),), "cuts_s": (3.0,)}
    return replace(
        score_qualities([4.0, 4.0, 4.0, 2.0, 4.0], events),
        read_spec=ReadSpec(ReadOptions(start_s=1 / 3, display=720)),
        failures=(GateFailure("mos>=4", "is 3, 1 under"),),
    )


def test_json_round_trip_ignores_unknown_keys(score):
    record = json.loads(json.dumps(score.to_dict()))
    assert Score.from_dict(record | {"added_later": 1}) == score


@pytest.mark.parametrize("serialize", [Score.to_dict, Score.to_flat_dict])
def test_read_options_and_failures_are_stored_as_text(score, serialize):
    record = serialize(score)
    assert record["read"] == "start 0.3333333333 display 720"
    assert record["failed"] == ["mos>=4: is 3, 1 under"]


def test_the_flat_schema_starts_with_the_released_columns():
    assert ",".join(FLAT_FIELDS).startswith(RELEASED_FLAT_COLUMNS)


def test_flat_values_have_the_types_of_the_schema(score):
    for name, value in score.to_flat_dict().items():
        assert isinstance(value, FLAT_FIELDS[name] | None), name


def test_downsampling_keeps_the_worst_point_of_each_group(score):
    assert [point.t for point in score.downsample_timeline(2).timeline] == [1, 3]


@pytest.mark.parametrize(
    ("mos", "expected"),
    [(0.5, "bad"), (1.79, "bad"), (1.81, "poor"), (3, "fair"), (4.19, "good"), (5, "excellent")],
)
def test_each_rating_word_covers_a_fifth_of_the_scale(mos, expected):
    assert get_rating_word(mos, (1, 5)) == expected
