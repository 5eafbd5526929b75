"""Detection of whole-frame freezes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import (
    FAST_ENCODER_OPTIONS,
    analyze_scene,
    apply_overlay,
    create_pan,
    create_scroll,
    draw_clock,
    draw_spinner,
    encode_scene,
    insert_stall,
    repeat_frames,
)

from vqa_rmu.detection.holds import compute_median
from vqa_rmu.extractors.config import MODEL_PREPROCESSING
from vqa_rmu.intervals import sum_durations

CHARACTER_PATHS = {
    "walks from the centre": lambda index: (260 + 2.5 * index, 200),
    "runs along the bottom margin": lambda index: (40 + 4 * index, 325),
    "jumps in place": lambda index: (200, 200 + 20 * np.sin(index / 2)),
}


def measure_frozen_time(path, preprocessing=MODEL_PREPROCESSING):
    return sum_durations(analyze_scene(path, preprocessing).events.frozen)


@pytest.mark.parametrize("repeat_count", [2, 3, 5])
@pytest.mark.parametrize("speed", [1, 4])
def test_frame_rate_padding_neither_causes_nor_masks_a_freeze(tmp_path, repeat_count, speed):
    padded = repeat_frames(create_pan(60, speed=speed)[::repeat_count], repeat_count)
    assert measure_frozen_time(encode_scene(tmp_path, padded)) == 0
    stalled_path = encode_scene(tmp_path, insert_stall(padded, 31, 40))
    assert measure_frozen_time(stalled_path) == pytest.approx(1.7, abs=0.2)


def test_pause_in_screen_content_is_not_frozen(tmp_path):
    assert measure_frozen_time(encode_scene(tmp_path, insert_stall(create_scroll(), 40, 100))) == 0


@pytest.mark.parametrize("case", CHARACTER_PATHS)
def test_camera_stop_with_a_moving_character_is_not_frozen(tmp_path, case):
    def draw_character(luma, index):
        cv2.circle(luma, tuple(map(round, CHARACTER_PATHS[case](index))), 16, 235, -1)

    frames = apply_overlay(insert_stall(create_pan(25), 25, 40), draw_character)
    path = encode_scene(tmp_path, frames, FAST_ENCODER_OPTIONS)
    assert measure_frozen_time(path) == 0
    assert measure_frozen_time(path, replace(MODEL_PREPROCESSING, extended_stats=False)) > 1


@pytest.mark.parametrize("overlays", [[draw_clock], [draw_spinner], [draw_clock, draw_spinner]])
def test_stall_under_player_overlays_is_frozen(tmp_path, overlays):
    frames = insert_stall(create_pan(25), 25, 40)
    for draw_overlay in overlays:
        frames = apply_overlay(frames, draw_overlay)
    path = encode_scene(tmp_path, frames, FAST_ENCODER_OPTIONS)
    assert measure_frozen_time(path) == pytest.approx(1.6, abs=0.1)


@given(st.lists(st.floats(0, 255), min_size=1))
def test_compute_median_equals_numpy(values):
    assert compute_median(np.array(values)) == np.median(values)
