"""Scores of different codecs, frame rates, frame sizes and still images."""

import json
import os

import cv2
import numpy as np
import pytest
from media import (
    LOSSLESS,
    blur_frames,
    create_natural_frames,
    split_planes,
    to_video_frame,
    write_video,
)
from video_helpers import (
    HEIGHT,
    WIDTH,
    create_frames,
    read_frames,
    score_video,
)

from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig

HEVC = {
    "codec": "libx265",
    "options": {"x265-params": "log-level=none", "crf": "16", "preset": "ultrafast"},
}
MPEG2 = {"codec": "mpeg2video", "options": {"b": "8M"}}
ENCODINGS = {
    "hevc.mp4": HEVC,
    "raw.hevc": HEVC,
    "vp9.webm": {
        "codec": "libvpx-vp9",
        "options": {"crf": "15", "b": "0", "cpu-used": "8", "deadline": "realtime"},
    },
    "vp8.ivf": {"codec": "libvpx", "options": {"b": "4M", "cpu-used": "8"}},
    "av1.mkv": {"codec": "libsvtav1", "options": {"crf": "15", "preset": "11"}},
    "prores.mov": {"codec": "prores", "pixel_format": "yuv422p10le"},
    "mpeg2.mpg": MPEG2,
    "raw.m2v": MPEG2,
    "mjpeg.avi": {"codec": "mjpeg", "options": {"b": "20M"}, "pixel_format": "yuvj420p"},
    "plain.y4m": {"codec": "rawvideo"},
}


@pytest.fixture(scope="module")
def h264_mos(tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("h264") / "a.mp4", create_frames())
    return score_video(path).mos


@pytest.mark.parametrize("name", ENCODINGS)
def test_codec(tmp_path, h264_mos, name):
    score = score_video(write_video(tmp_path / name, create_frames(), **ENCODINGS[name]))
    assert score.status == "ok"
    assert score.duration_s == 2
    assert score.fps == 25
    assert score.mos == pytest.approx(h264_mos, abs=0.3)


def test_gif(tmp_path, h264_mos):
    path = write_video(tmp_path / "a.gif", create_frames(), codec="gif", pixel_format="rgb8")
    score = score_video(path)
    assert score.status == "ok"
    assert score.duration_s == 2
    assert 1.5 < score.mos < h264_mos


def test_raw_yuv(tmp_path, cli):
    frames, path = create_frames(25), tmp_path / "a.yuv"
    path.write_bytes(b"".join(frame.tobytes() for frame in frames))
    assert "--raw-size" in cli("score", path, expected_status=3).stdout

    arguments = "--raw-size", f"{WIDTH}x{HEIGHT}", "--raw-fps", "25", "--format", "json"
    (record,) = json.loads(cli("score", path, *arguments).stdout)
    assert record["mos"] == score_video(write_video(tmp_path / "a.mp4", frames, **LOSSLESS)).mos

    os.truncate(path, 1_000_000)
    (record,) = json.loads(cli("score", path, *arguments, expected_status=3).stdout)
    assert record["status"] == "partial"


@pytest.mark.parametrize("container", ["mpjpeg", "mjpeg"])
def test_motion_jpeg_stream(tmp_path, container):
    path = write_video(
        tmp_path / "a", create_frames(), codec="mjpeg", pixel_format="yuvj420p", format=container
    )
    score = score_video(path)
    assert score.status == "ok"
    assert score.duration_s == 2
    assert score.height == HEIGHT


def test_standard_input(cli, small_clip):
    result = cli("score", "-", "--format", "json", input=small_clip.read_bytes())
    (record,) = json.loads(result.stdout)
    assert record["path"] == "-"
    assert record["mos"] == score_video(small_clip).mos


@pytest.mark.parametrize(
    ("fps", "frame_count"), [(0.5, 4), (1, 5), (2, 7), (12.5, 50), (120, 240), (240, 480)]
)
def test_frame_rate(tmp_path, fps, frame_count):
    path = write_video(tmp_path / "a.mp4", create_frames(frame_count), fps, **LOSSLESS)
    score = score_video(path)
    assert score.status == "ok"
    assert score.fps == fps
    assert score.duration_s == frame_count / fps
    assert len(score.timeline) == np.ceil(frame_count / fps)
    assert 1.5 < score.mos < 4.5


def test_timeline_follows_variable_rate_timestamps(tmp_path):
    timestamps_s = [*np.arange(60) / 30, *(2 + np.arange(30) / 10)]
    frames = create_frames(70) + blur_frames(create_frames(20), 2.5)
    score = score_video(write_video(tmp_path / "a.mp4", frames, timestamps_s=timestamps_s))
    assert len(score.timeline) == 5
    assert score.worst.start_s == 3
    assert score.worst.end_s == pytest.approx(5, abs=0.1)


def test_timestamp_gap_does_not_multiply_rows(cli, tmp_path):
    timestamps_s = [index / 25 + 170_000 * (index >= 25) for index in range(50)]
    path = write_video(tmp_path / "a.mkv", create_frames(), timestamps_s=timestamps_s)
    analysis = analyze_video(str(path), AnalysisConfig(("brisque", "tlvqm")))
    assert len(analysis.features) < 10
    assert analysis.repeat_counts.sum() == 170_002
    (record,) = json.loads(cli("score", path, "--format", "json").stdout)
    assert len(record["timeline"]) < 3610
    assert record["timeline"][-1]["t"] == 170_001


def test_interlaced_video_is_deinterlaced(tmp_path):
    fields, woven_frames = create_natural_frames(50), []
    for bottom_field, top_field in zip(fields[::2], fields[1::2], strict=True):
        woven_frames.append(bottom_field.copy())
        woven_frames[-1][:360:2] = top_field[:360:2]
    options = {"crf": "14", "preset": "veryfast", "flags": "+ildct+ilme", "x264-params": "bff=1"}
    path = write_video(tmp_path / "a.ts", woven_frames, options=options)

    def count_combed_pixels(luma):
        return (np.abs(luma.astype(int) - split_planes(fields[40])[0]) > 20).sum()

    frames = read_frames(path)
    assert len(frames) == 25
    assert count_combed_pixels(frames[20].luma) < count_combed_pixels(woven_frames[20][:360]) / 2
    progressive_score = score_video(write_video(tmp_path / "a.mp4", fields[::2]))
    assert score_video(path).mos == pytest.approx(progressive_score.mos, abs=0.3)


@pytest.mark.parametrize(("width", "height"), [(321, 241), (1294, 964), (360, 640)])
def test_unusual_frame_size(tmp_path, width, height):
    frames = [
        to_video_frame(frame).reformat(width, height, "yuv444p") for frame in create_frames(5)
    ]
    path = write_video(tmp_path / "a.mkv", frames, codec="ffv1")
    expected_luma = frames[0].to_ndarray()[0, : height & ~1, : width & ~1]
    np.testing.assert_array_equal(read_frames(path)[0].luma, expected_luma)
    score = score_video(path)
    assert score.status == "ok"
    assert score.width == width
    assert score.height == height


@pytest.fixture(scope="module")
def single_frame_mos(tmp_path_factory):
    path = tmp_path_factory.mktemp("single_frame") / "a.mp4"
    return score_video(write_video(path, create_frames(1), **LOSSLESS)).mos


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tiff", "webp"])
def test_still_image(tmp_path, single_frame_mos, suffix):
    path = tmp_path / f"a.{suffix}"
    cv2.imwrite(str(path), cv2.cvtColor(create_frames(1)[0], cv2.COLOR_YUV2BGR_I420))
    score = score_video(path)
    assert score.status == "ok"
    assert len(score.timeline) == 1
    assert score.mos == pytest.approx(single_frame_mos, abs=0.25)
