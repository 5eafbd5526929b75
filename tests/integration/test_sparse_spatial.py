"""`sparse_spatial` omits measurements of steady video, and still measures each distortion."""

from dataclasses import replace

import numpy as np
import pytest
from media import blur_frames, create_natural_frames
from scenes import (
    FAST_ENCODER_OPTIONS,
    FPS,
    analyze_scene,
    apply_overlay,
    create_pan,
    damage_chroma,
    encode_scene,
)

import vqa_rmu
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.extractors.config import MODEL_PREPROCESSING
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.video.reader import open_video

DENSE_PREPROCESSING = replace(MODEL_PREPROCESSING, sparse_spatial=False)


def quantize_luma(luma, _):
    luma &= 0xF0


def displace_odd_rows(luma, _):
    luma[1::2] = np.roll(luma[1::2], 12, axis=1)


def displace_blocks(luma, _):
    luma[96:256, 192:512] = luma[200:360, :320]


DISTORTIONS = {
    "blur": lambda frames: blur_frames(frames, 1.5),
    "colour": lambda frames: damage_chroma(frames, range(FPS), lambda plane: plane + 25),
    "banding": lambda frames: apply_overlay(frames, quantize_luma),
    "combing": lambda frames: apply_overlay(frames, displace_odd_rows),
    "corruption": lambda frames: apply_overlay(frames, displace_blocks),
    "cut": lambda frames: create_pan(len(frames), scene=2, speed=1),
}


@pytest.fixture
def encode_frames(tmp_path):
    return lambda frames: encode_scene(tmp_path, frames, {"crf": "12", "preset": "superfast"})


def extract_vision_rows(path, preprocessing=MODEL_PREPROCESSING):
    return analyze_scene(path, preprocessing, ("vision",)).features.values


def list_measured_seconds(rows):
    """Return the seconds whose row is not a copy of the previous row."""
    return [0, *(np.flatnonzero(np.diff(rows, axis=0).any(axis=1)) + 1).tolist()]


def test_steady_video_is_measured_every_third_second(encode_frames):
    path = encode_frames(create_pan(5 * FPS, speed=1))
    sparse, dense = extract_vision_rows(path), extract_vision_rows(path, DENSE_PREPROCESSING)
    assert list_measured_seconds(dense) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(sparse, dense[[0, 0, 0, 3, 3]])
    brisque_rows = analyze_scene(path, feature_sets=("brisque",)).features.values
    assert list_measured_seconds(brisque_rows) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_start_and_end_of_a_distortion_are_measured(encode_frames, distortion):
    frames = create_pan(3 * FPS, speed=1)
    frames[FPS : 2 * FPS] = DISTORTIONS[distortion](frames[FPS : 2 * FPS])
    assert list_measured_seconds(extract_vision_rows(encode_frames(frames))) == [0, 1, 2]


def test_gradual_defocus_is_measured_every_second(encode_frames):
    sigmas = np.linspace(0.3, 2.5, 3 * FPS)
    frames = [
        blur_frames([frame], sigma)[0]
        for frame, sigma in zip(create_pan(len(sigmas), speed=1), sigmas, strict=True)
    ]
    assert list_measured_seconds(extract_vision_rows(encode_frames(frames))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("sigma", "frame_count", "is_measured"), [(1.5, 2, False), (1.5, 8, True), (6, 2, True)]
)
def test_only_a_slight_and_brief_change_has_no_extra_sample(
    tmp_path, sigma, frame_count, is_measured
):
    frames = create_natural_frames(FPS)
    frames[-frame_count:] = blur_frames(frames[-frame_count:], sigma)
    path = encode_scene(tmp_path, frames, FAST_ENCODER_OPTIONS)
    assert analyze_scene(path, DENSE_PREPROCESSING, ("presentation",)).subsecond_rows
    assert bool(analyze_scene(path, feature_sets=("presentation",)).subsecond_rows) == is_measured


@pytest.mark.parametrize(("end_s", "is_measured"), [(1, False), (5, True)])
def test_a_slight_change_is_measured_if_its_frame_is_held(tmp_path, end_s, is_measured):
    frames = create_natural_frames(FPS)
    frames[-2:] = blur_frames(frames[-2:], 1.5)
    config = AnalysisConfig(("presentation",), preprocessing=MODEL_PREPROCESSING)
    pipeline = FeaturePipeline(config, FPS, BoundedExecutor())
    with open_video(str(encode_scene(tmp_path, frames, FAST_ENCODER_OPTIONS))) as reader:
        for frame in reader.iter_frames():
            pipeline.add_frame(frame)
    pipeline.finish(end_s)
    assert bool(pipeline.subsecond_rows) == is_measured


def test_features_command_measures_every_second(encode_frames):
    columns = vqa_rmu.features(encode_frames(create_pan(2 * FPS, speed=1)), "vision")
    assert list_measured_seconds(columns["vision2_quality"][:, None]) == [0, 1]
