"""Damage that is shorter than the sampling interval of one second is measured and scored."""

from dataclasses import replace

import numpy as np
import pytest
from media import blur_frames, create_natural_frames, map_planes
from scenes import (
    FAST_ENCODER_OPTIONS,
    FPS,
    analyze_scene,
    create_pan,
    damage_chroma,
    encode_scene,
    freeze_region,
    get_cause_names,
    swap_frame_pairs,
)

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.extractors.config import MODEL_PREPROCESSING

LEGACY_PREPROCESSING = replace(MODEL_PREPROCESSING, extended_stats=False)
CHROMA_DISTORTIONS = {
    "green": np.zeros_like,
    "greyscale": lambda plane: np.full_like(plane, 128),
    "inverted": lambda plane: 255 - plane,
    "green band": lambda plane: plane * (np.arange(len(plane)) > len(plane) // 5)[:, None],
}


@pytest.fixture
def encode_frames(tmp_path):
    return lambda frames: encode_scene(tmp_path, frames, FAST_ENCODER_OPTIONS)


@pytest.fixture(scope="module")
def clean_mos(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clean")
    return vqa_rmu.score(
        encode_scene(directory, create_natural_frames(25), FAST_ENCODER_OPTIONS)
    ).mos


def find_subsecond_starts(path, preprocessing=MODEL_PREPROCESSING):
    """Return the frame index at which each sub-second row starts."""
    analysis = analyze_scene(path, preprocessing, ("presentation",))
    return [round(FPS * time_s) for time_s, _ in analysis.subsecond_rows]


def create_blurred_frames(sigmas):
    frames = create_natural_frames(len(sigmas))
    return [blur_frames([frame], sigma)[0] for frame, sigma in zip(frames, sigmas, strict=True)]


def test_undistorted_video_has_one_sample_per_second(clip):
    analysis = analyze_video(str(clip), vqa_rmu.load_model().create_analysis_config())
    assert len(analysis.features) == 2
    assert analysis.subsecond_rows == ()


@pytest.mark.parametrize("distortion", CHROMA_DISTORTIONS)
def test_chroma_damage_is_sampled(encode_frames, distortion):
    frames = damage_chroma(create_natural_frames(25), range(16, 22), CHROMA_DISTORTIONS[distortion])
    assert find_subsecond_starts(encode_frames(frames)) == [0, 16, 22]


def test_chroma_damage_in_letterboxed_video_is_sampled(encode_frames):
    def add_bars(plane, step):
        return np.pad(plane, ((60 // step,) * 2, (0, 0)), constant_values=16 if step == 1 else 128)

    frames = damage_chroma(create_natural_frames(25), range(16, 22), np.zeros_like)
    assert find_subsecond_starts(encode_frames(map_planes(frames, add_bars))) == [0, 16, 22]


def test_gradual_defocus_is_sampled(encode_frames):
    path = encode_frames(create_blurred_frames(np.interp(range(25), (12, 20, 24), (0.3, 1, 1))))
    assert len(find_subsecond_starts(path)) == 2
    assert find_subsecond_starts(path, LEGACY_PREPROCESSING) == []


def test_damage_is_sampled_after_defocus_reaches_the_sample_limit(encode_frames):
    frames = create_blurred_frames(np.repeat([0.1, 1, 2, 6, 0.1], 5))
    path = encode_frames(damage_chroma(frames, range(20, 25), np.zeros_like))
    rows = [row for _, row in analyze_scene(path, feature_sets=("brisque",)).subsecond_rows]
    assert sum(np.array_equal(row, rows[-1]) for row in rows) == 1


@pytest.mark.parametrize("indices", [range(15, 25), range(0, 25, 2), range(1, 25, 2)])
def test_green_frames_lower_the_score_and_report_a_cause(encode_frames, clean_mos, indices):
    frames = damage_chroma(create_natural_frames(25), indices, np.zeros_like)
    score = vqa_rmu.score(encode_frames(frames))
    assert score.mos < clean_mos - 0.6
    assert {"colour", "corruption"} & set(get_cause_names(score))


def test_blur_is_weighted_by_its_duration(tmp_path):
    # Natural footage: a synthetic pan is so uniform that any change in its motion raises the score.
    def score_with_blur(indices):
        frames = [
            blur_frames([frame], 5)[0] if index % FPS in indices else frame
            for index, frame in enumerate(create_natural_frames(50))
        ]
        return vqa_rmu.score(encode_scene(tmp_path, frames))

    long_blur, short_blur = score_with_blur({*range(7), *range(17, 25)}), score_with_blur(range(3))
    assert long_blur.mos < 2.6
    assert short_blur.mos > 2.6
    assert short_blur.mos < score_with_blur(()).mos - 0.1
    assert long_blur.causes[0].name == "blur"
    assert long_blur.shot_count == 1


def test_legacy_preprocessing_ignores_extended_statistics(encode_frames):
    frames = freeze_region(swap_frame_pairs(create_pan(50)), 0, np.s_[180:])
    path = encode_frames(damage_chroma(frames, range(16, 22), np.zeros_like))
    analysis = analyze_scene(path, LEGACY_PREPROCESSING, ("presentation",))
    assert analysis.subsecond_rows == ()
    assert analysis.events.judder == ()
    assert analysis.events.partial_freezes.tolist() == []


def test_features_are_independent_of_extended_statistics(clip):
    extended = analyze_scene(clip, MODEL_PREPROCESSING, ("presentation",))
    legacy = analyze_scene(clip, LEGACY_PREPROCESSING, ("presentation",))
    np.testing.assert_array_equal(extended.features.values, legacy.features.values)
    assert extended.subsecond_rows == ()
