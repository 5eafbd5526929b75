"""Reading part of a video with `start_s`, `duration_s` and `fast`."""

import pytest
from media import LOSSLESS, blur_frames, create_natural_frames, write_video
from video_helpers import score_video, score_with_minimal_model

from vqa_rmu import ReadOptions, VideoError

SIZE = (192, 108)
LONG_DURATION_S, LONG_FPS = 48, 10


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "h264"])
def test_start_and_duration_select_exactly_those_frames(tmp_path, suffix):
    frames = create_natural_frames(50, SIZE)
    blurred_frames = blur_frames(frames, 3)
    path = write_video(
        tmp_path / f"a.{suffix}",
        blurred_frames * 8 + frames + blurred_frames,
        options={**LOSSLESS["options"], "g": "30"},
    )
    score = score_video(path, read=ReadOptions(start_s=16, duration_s=2))
    assert score.mos == score_video(write_video(tmp_path / "b.mp4", frames, **LOSSLESS)).mos
    assert score.status == "ok"
    assert score.duration_s == 2
    assert [point.t for point in score.timeline] == [16, 17]
    with pytest.raises(VideoError, match=r"start\D*60\b"):
        score_video(path, read=ReadOptions(start_s=60))


def write_long_video(path, keyframe_interval_s=1):
    frames = create_natural_frames(LONG_DURATION_S * LONG_FPS, SIZE)
    options = {**LOSSLESS["options"], "g": str(keyframe_interval_s * LONG_FPS)}
    return write_video(path, frames, LONG_FPS, options=options)


@pytest.fixture(scope="module")
def long_video_mos(tmp_path_factory):
    """The MOS from all frames. The encoding is lossless, so it holds for every container."""
    return score_video(write_long_video(tmp_path_factory.mktemp("long") / "a.mp4")).mos


@pytest.mark.parametrize(
    ("suffix", "keyframe_interval_s"), [("mp4", 1), ("mkv", 5), ("ts", 1), ("mp4", 999)]
)
def test_fast_analyzes_a_bounded_duration(tmp_path, long_video_mos, suffix, keyframe_interval_s):
    path = write_long_video(tmp_path / f"a.{suffix}", keyframe_interval_s)
    assert score_with_minimal_model(path).looked_at_s == LONG_DURATION_S
    score = score_video(path, read=ReadOptions(fast=True))
    assert score.looked_at_s == 16
    assert score.duration_s == LONG_DURATION_S
    assert score.status == "ok"
    assert score.mos == pytest.approx(long_video_mos, abs=0.15)
    assert score.timeline[-1].t > LONG_DURATION_S * 5 / 6


def test_seeking_into_an_open_gop_is_not_damage(tmp_path):
    x264_parameters = "open-gop=1:keyint=40:scenecut=0:b-adapt=0:bframes=6"
    options = {"preset": "veryfast", "x264-params": x264_parameters}
    path = write_video(tmp_path / "a.mp4", create_natural_frames(1000, (128, 72)), options=options)
    for read in (ReadOptions(start_s=20.5, duration_s=3), ReadOptions(fast=True)):
        assert score_with_minimal_model(path, read=read).status == "ok", read
