"""Truncated and corrupted files are scored as `partial`, and complete files are not."""

import json
import os

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import UnseekableFile, create_natural_frames, write_video
from video_helpers import (
    HEVC,
    TINY_SIZE,
    VP8,
    create_frames,
    read_frames,
    score_video,
    score_with_minimal_model,
)

from vqa_rmu import VideoError
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig

FORMATS_WITH_SIZES = {
    "a.mp4": {"container_options": {"movflags": "faststart"}},
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    **{name: {} for name in ("a.mkv", "a.avi", "a.ts", "a.flv")},
    "a.y4m": {"codec": "rawvideo"},
    "a.gif": {"codec": "gif", "pixel_format": "rgb8"},
    "a.ogv": VP8,
}
FORMATS_WITH_DURATION = {
    "a.mxf": {"codec": "mpeg2video"},
    "a.webm": VP8,
    "a.wmv": {"codec": "wmv2"},
    "a.ivf": VP8,
    **{name: {} for name in ("a.mkv", "a.flv", "a.avi")},
}
SMALL_SIZE = (192, 108)


@pytest.mark.parametrize("name", FORMATS_WITH_SIZES)
def test_truncated_file_is_partial(tmp_path, name):
    frames = create_natural_frames(50, SMALL_SIZE)
    path = write_video(tmp_path / name, frames, **FORMATS_WITH_SIZES[name])
    assert score_with_minimal_model(path).status == "ok"
    os.truncate(path, path.stat().st_size * 3 // 4 + 1)
    score = score_with_minimal_model(path)
    assert score.status == "partial"
    assert not score.passes(1)
    assert f"truncated: read {score.duration_s:.1f} s" in score.message
    assert score.duration_s < 1.8


@pytest.mark.parametrize("name", FORMATS_WITH_DURATION)
def test_file_much_shorter_than_its_declared_duration_is_partial(tmp_path, name):
    frames = create_natural_frames(100, SMALL_SIZE)
    path = write_video(tmp_path / name, frames, **FORMATS_WITH_DURATION[name])
    assert score_with_minimal_model(path).status == "ok"
    size = path.stat().st_size
    os.truncate(path, size * 2 // 3)
    assert score_with_minimal_model(path).status == "partial"
    os.truncate(path, size)  # Pads the file with zeros.
    assert score_with_minimal_model(path).status == "partial"


def test_truncated_matroska_without_element_lengths_is_partial(tmp_path):
    path = tmp_path / "a"
    write_video(UnseekableFile(path), create_frames(100), format="matroska")
    os.truncate(path, path.stat().st_size // 2)
    assert score_with_minimal_model(path).status == "partial"


@pytest.mark.parametrize(
    ("container", "encoding"),
    [("asf", {"codec": "wmv2"}), ("ivf", VP8), ("nut", {"codec": "ffv1"})],
)
def test_unfinalized_header_is_not_truncation(tmp_path, container, encoding):
    frames = create_natural_frames(50, SMALL_SIZE)
    write_video(UnseekableFile(tmp_path / "a"), frames, format=container, **encoding)
    assert score_with_minimal_model(tmp_path / "a").status == "ok"


@pytest.mark.parametrize("encoding", [{}, HEVC, {"codec": "mpeg2video", "options": {"b": "3M"}}])
def test_corrupt_stream_yields_every_frame_that_a_player_displays(tmp_path, encoding):
    path = write_video(tmp_path / "a.ts", create_frames(), **encoding)
    packets = np.fromfile(path, np.uint8).reshape(-1, 188)
    packets[40::9, 100] ^= 0x55
    packets.tofile(path)
    with av.open(str(path)) as container:
        expected_count = sum(1 for _ in container.decode(video=0))
    assert expected_count > 40
    assert len(read_frames(path)) == expected_count
    assert score_video(path).status == "partial"


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_analysis_of_a_corrupt_file_is_independent_of_thread_count(tmp_path, name):
    path = write_video(tmp_path / name, create_natural_frames(100))
    content = bytearray(path.read_bytes())
    offset = len(content) // 2
    content[offset : offset + 8000] = np.random.default_rng(0).bytes(8000)
    path.write_bytes(content)
    serial, threaded = (
        analyze_video(str(path), AnalysisConfig(("brisque",)), thread_count)
        for thread_count in (1, 4)
    )
    assert "damaged" in serial.damage
    assert threaded.damage == serial.damage
    np.testing.assert_array_equal(threaded.features.values, serial.features.values)


@pytest.fixture(scope="module")
def tiny_video_paths(tmp_path_factory):
    directory, frames = tmp_path_factory.mktemp("tiny"), create_natural_frames(12, TINY_SIZE)
    return [
        write_video(directory / name, frames, **encoding)
        for name, encoding in FORMATS_WITH_SIZES.items()
    ]


@given(st.integers(0, len(FORMATS_WITH_SIZES) - 1), st.integers(0, 10**6))
def test_any_corruption_gives_a_finite_score_or_a_video_error(tiny_video_paths, index, seed):
    rng, content = np.random.default_rng(seed), np.fromfile(tiny_video_paths[index], np.uint8)
    content[rng.integers(min(len(content), 3000), size=8)] = rng.integers(256, size=8)
    path = tiny_video_paths[index].with_name("corrupt")
    content.tofile(path)
    try:
        record = score_video(path).to_dict()
    except VideoError as error:
        assert str(path) in str(error)
    else:
        assert json.dumps(record, allow_nan=False)
