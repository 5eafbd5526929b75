"""Detection of black bars."""

import cv2
import numpy as np
import pytest
from media import create_natural_frames, split_planes

from vqa_rmu.video.letterbox import NO_BARS, Bars, find_bars


@pytest.fixture
def luma():
    return split_planes(create_natural_frames(1)[0])[0]


def apply_spotlight(luma):
    rows, columns = np.indices(luma.shape)
    gain = np.clip(1.3 - np.hypot(rows - 180, columns - 320) / 110, 0, 1)
    return 16 + (luma - 16.0) * gain


def draw_title_on_black(luma):
    return cv2.putText(np.full_like(luma, 16), "Title", (200, 190), 0, 2, 235, 3)


def darken_luma(luma):
    return 16 + (luma - 16.0) * 0.04


@pytest.mark.parametrize("create_scene", [apply_spotlight, draw_title_on_black, darken_luma])
def test_dark_scene_has_no_bars(luma, create_scene):
    assert find_bars(create_scene(luma).round().astype(np.uint8)) == NO_BARS


def test_previous_bars_are_kept_during_a_dark_shot(luma):
    padding = ((40, 40), (0, 0))
    bars = find_bars(np.pad(luma, padding, constant_values=16))
    assert bars == Bars(top=40, bottom=40, left=0, right=0)
    dark_shot = np.pad(darken_luma(luma).astype(np.uint8), padding, constant_values=16)
    assert find_bars(dark_shot, previous=bars) == bars
