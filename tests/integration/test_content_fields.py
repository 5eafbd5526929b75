"""`text_area`, `border_area`, `camera_motion`, `object_motion` and `phash`, from pixels."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import (
    LOSSLESS,
    create_flat_frames,
    create_natural_frames,
    map_planes,
    split_planes,
    write_video,
)
from scenes import apply_overlay, create_pan
from video_helpers import MINIMAL_MODEL_PATH, score_with_minimal_model

import vqa_rmu
from vqa_rmu.analysis.borders import measure_bars
from vqa_rmu.api import load_predictor
from vqa_rmu.scoring.duplicates import find_best_copies
from vqa_rmu.scoring.stream import StreamScorer
from vqa_rmu.video.frame import create_frame
from vqa_rmu.video.letterbox import NO_BARS

SIZE = (320, 180)
PAN_SPEED = 2 * 25 / SIZE[1]
"""The speed of `create_scene`, in short sides per second."""


def create_scene(count=25, scene=0):
    return create_pan(count, scene, speed=2, size=SIZE)


def add_bars(frames, thickness):
    def pad_plane(plane, step):
        lines = thickness // step
        return np.pad(plane, ((lines, lines), (0, 0)), constant_values=16 if step == 1 else 128)

    return map_planes(frames, pad_plane)


def are_copies(first, second):
    return find_best_copies([first, second])[1] == 0


@pytest.fixture
def score_frames(tmp_path):
    def encode_and_score(frames, crf=20, fps=25, **arguments):
        options = {"crf": str(crf), "preset": "superfast"}
        path = write_video(tmp_path / "a.mp4", frames, fps, options=options)
        return score_with_minimal_model(path, **arguments)

    return encode_and_score


def test_a_pan_over_a_photograph_has_only_camera_motion(score_frames):
    score = score_frames(create_scene())
    assert score.camera_motion == pytest.approx(PAN_SPEED, rel=0.1)
    assert score.object_motion < 0.01


def test_an_object_before_a_fixed_camera_has_only_object_motion(score_frames):
    def draw_object(luma, index):
        luma[50:130, 60 + 2 * index : 160 + 2 * index] = create_scene(1, 1)[0][50:130, 100:200]

    score = score_frames(apply_overlay(create_scene(1) * 25, draw_object))
    assert score.camera_motion < 0.02
    assert score.object_motion > 0.02


def test_a_letterboxed_copy_has_its_border_and_a_matching_hash(score_frames):
    copy = score_frames(add_bars(create_scene(), 30), crf=32)
    assert copy.border_area == pytest.approx(60 / 240, abs=2 / 240)
    assert are_copies(copy.phash, score_frames(create_scene()).phash)


def test_different_scenes_have_different_hashes(score_frames):
    assert not are_copies(*(score_frames(create_scene(10, scene)).phash for scene in (0, 2)))


@given(st.integers(4, 60), st.integers(4, 60), st.booleans())
def test_bars_are_measured_to_the_pixel(first, second, is_vertical):
    luma = split_planes(create_scene(1)[0])[0]
    padding = ((0, 0), (first, second)) if is_vertical else ((first, second), (0, 0))
    assert measure_bars(np.pad(luma, padding, constant_values=16)) == tuple(np.ravel(padding))


@pytest.mark.parametrize("black_level", [0, 60, 120])
def test_a_dark_scene_has_no_bars(black_level):
    luma = split_planes(create_scene(1)[0])[0].astype(float)
    vignette = np.outer(*map(np.hanning, luma.shape))
    dark = 16 + 0.3 * (luma * vignette - black_level).clip(0)
    assert measure_bars(dark.astype(np.uint8)) == NO_BARS


def test_a_flat_video_with_noise_has_no_hash(score_frames):
    def draw_noise(luma, index):
        luma[:] = np.random.default_rng(index).integers(90, 110, luma.shape)

    frames = apply_overlay(create_flat_frames(15, 100, SIZE), draw_noise)
    assert score_frames(frames).phash is None


def test_blank_frames_do_not_change_the_hash(score_frames):
    with_leader = score_frames(create_flat_frames(8, 16, SIZE) + create_scene())
    assert are_copies(with_leader.phash, score_frames(create_scene()).phash)


def test_each_shot_has_its_own_fields(cli, score_frames):
    frames = add_bars(create_pan(28, 1, speed=0, size=(320, 140)), 20) + create_scene()
    write_video(cli.directory / "shots.mp4", frames)
    arguments = "--per-shot", "--model", MINIMAL_MODEL_PATH, "--require", "border_area<0.1"
    result = cli("score", "shots.mp4", *arguments, "--format", "json", expected_status=1)
    static, moving = json.loads(result.stdout)
    assert static["failed"][0].startswith("border_area<0.1: is 0.22")
    assert moving["failed"] == []
    assert static["camera_motion"] < 0.002
    assert moving["camera_motion"] == pytest.approx(PAN_SPEED, rel=0.1)
    assert are_copies(moving["phash"], score_frames(create_scene()).phash)


def test_fast_measures_motion_within_its_samples(score_frames):
    read = vqa_rmu.ReadOptions(fast=True)
    score = score_frames(create_pan(170, speed=2, size=(160, 120)), fps=5, read=read)
    assert score.looked_at_s < 20
    assert score.camera_motion == pytest.approx(2 * 5 / 120, rel=0.1)
    assert score.phash


def test_a_stream_in_windows_has_the_fields_of_the_file(tmp_path):
    frames = add_bars(create_pan(60, speed=2, size=(160, 88)), 12)
    expected = score_with_minimal_model(write_video(tmp_path / "a.mp4", frames, 2, **LOSSLESS))
    predictor = load_predictor(MINIMAL_MODEL_PATH, "cpu")
    scorer = StreamScorer(predictor, 2, vqa_rmu.ReadOptions(), summary_window_s=8)
    seconds = []
    for index, (luma, *chroma) in enumerate(map(split_planes, frames)):
        frame = create_frame(luma, lambda chroma=chroma: chroma, index / 2)
        seconds += scorer.add_frame(frame, (index + 1) / 2)
    latest = scorer.summarize_second(seconds[-1])
    _, summary = scorer.finish()
    assert latest["border_area"] == expected.border_area
    assert summary["border_area"] == expected.border_area
    assert summary["camera_motion"] == pytest.approx(expected.camera_motion, rel=0.05)
    assert summary["phash"] == expected.phash


def test_text_area_is_empty_for_a_model_without_the_vision_network(score_frames):
    assert score_frames(create_scene(5)).text_area is None


def test_a_caption_raises_text_area(tmp_path):
    def draw_caption(luma, _):
        cv2.putText(luma, "BREAKING NEWS", (60, 320), cv2.FONT_HERSHEY_DUPLEX, 2, 235, 4)

    frames = create_natural_frames(3)
    plain = vqa_rmu.score(write_video(tmp_path / "a.mp4", frames))
    captioned = vqa_rmu.score(write_video(tmp_path / "b.mp4", apply_overlay(frames, draw_caption)))
    assert captioned.text_area > 2 * plain.text_area
