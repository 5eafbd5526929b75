"""Detection of a frozen band in a moving frame."""

import cv2
import numpy as np
import pytest
from media import split_planes
from scenes import (
    FAST_ENCODER_OPTIONS,
    FPS,
    analyze_scene,
    apply_overlay,
    create_pan,
    encode_scene,
    freeze_region,
)


def detect_partial_freezes(directory, frames):
    path = encode_scene(directory, frames, FAST_ENCODER_OPTIONS)
    return analyze_scene(path).events.partial_freezes.tolist()


@pytest.mark.parametrize(
    ("onset", "region", "expected_area"),
    [(0, np.s_[180:], 0.5), (25, np.s_[:100], 0.28), (25, np.s_[:, 400:], 0.37)],
)
def test_frozen_band_has_its_interval_and_area(tmp_path, onset, region, expected_area):
    frames = freeze_region(create_pan(60), onset, region)
    ((start_s, end_s, area),) = detect_partial_freezes(tmp_path, frames)
    assert start_s == pytest.approx(onset / FPS, abs=0.25)
    assert end_s == pytest.approx(2.4, abs=0.25)
    assert area == pytest.approx(expected_area, abs=0.05)


def test_partial_freeze_ends_when_the_band_moves_again(tmp_path):
    pan = create_pan(75)
    frames = freeze_region(pan[:50], 20, np.s_[180:]) + pan[50:]
    ((_, end_s, _),) = detect_partial_freezes(tmp_path, frames)
    assert end_s == pytest.approx(2, abs=0.21)


def create_banner():
    banner = np.full((360, 640), 60, np.uint8)
    return cv2.putText(banner, "Breaking news", (30, 330), 0, 1.3, 235, 2)


def create_photograph():
    return split_planes(create_pan(1, scene=1)[0])[0]


@pytest.mark.parametrize(
    ("onset", "region", "create_image"),
    [
        pytest.param(0, np.s_[280:], lambda: np.full((360, 640), 16, np.uint8), id="black bar"),
        pytest.param(25, np.s_[270:], create_banner, id="banner that appears"),
        pytest.param(0, np.s_[:, :240], create_photograph, id="photo panel"),
        pytest.param(25, np.s_[:, :240], create_photograph, id="photo panel that appears"),
    ],
)
def test_static_panel_is_not_a_partial_freeze(tmp_path, onset, region, create_image):
    image = create_image()

    def draw_panel(luma, index):
        if index >= onset:
            luma[region] = image[region]

    assert detect_partial_freezes(tmp_path, apply_overlay(create_pan(60), draw_panel)) == []


def test_upright_figure_on_a_static_background_is_not_a_partial_freeze(tmp_path):
    def draw_figure(luma, index):
        x = 320 + (0, 14, 14, 0)[index // 5 % 4] + index % 5
        cv2.rectangle(luma, (x, 120), (x + 50, 240), 20, -1)
        cv2.ellipse(luma, (x + 30, 180), (28, 160), 0, 0, 360, 20, -1)

    assert detect_partial_freezes(tmp_path, apply_overlay(create_pan(1) * 75, draw_figure)) == []


def test_status_bar_that_changes_in_steps_is_not_a_partial_freeze(tmp_path):
    def draw_status_bar(luma, index):
        if index > 7:
            luma[:40] = (100, 130, 100)[min(index // 20, 2)]

    frames = apply_overlay(create_pan(1) * 75, draw_status_bar)
    assert detect_partial_freezes(tmp_path, frames) == []


def test_inset_video_whose_border_shifts_is_not_a_partial_freeze(tmp_path):
    inset = create_pan(60, scene=1)

    def draw_inset(luma, index):
        right = 240 + 4 * (index > 22)
        luma[20:340, 20:right] = 20
        luma[30:330, 30 : right - 6] = split_planes(inset[index])[0][30:330, 30 : right - 6]

    assert detect_partial_freezes(tmp_path, apply_overlay(create_pan(1) * 60, draw_inset)) == []
