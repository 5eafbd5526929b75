"""Detection of repeated short stalls."""

from itertools import cycle

import cv2
import numpy as np
import pytest
from scenes import (
    FAST_ENCODER_OPTIONS,
    FPS,
    analyze_scene,
    apply_overlay,
    create_pan,
    create_scroll,
    encode_scene,
    insert_stall,
    repeat_frames,
    stall_periodically,
)


def detect_scene_events(directory, frames, **arguments):
    return analyze_scene(encode_scene(directory, frames, FAST_ENCODER_OPTIONS, **arguments)).events


def test_short_stalls_from_missing_frames_are_judder(tmp_path):
    indices = [index for index in range(50) if not 12 < index % 25 < 20]
    pan = create_pan(50, speed=12)
    frames, timestamps_s = [pan[index] for index in indices], [index / FPS for index in indices]
    events = detect_scene_events(tmp_path, frames, timestamps_s=timestamps_s)
    assert np.ravel(events.judder) == pytest.approx([0.48, 1.8], abs=0.01)


def test_cut_between_short_stalls_is_detected(tmp_path):
    frames = stall_periodically(create_pan(28) + create_pan(22, scene=1), 25, 7)
    assert detect_scene_events(tmp_path, frames).cuts_s == pytest.approx([1.12])


def draw_window_panel(luma, _index):
    """Draw a flat panel with labels, which leaves most of the frame photographic."""
    luma[:, :200] = 60
    for row in range(15, 360, 15):
        cv2.putText(luma, "Layer 1", (10, row), 0, 0.5, 235)


def insert_two_stalls(frames):
    return insert_stall(insert_stall(frames, 35, 6), 15, 6)


def pad_unevenly(frames):
    counts = cycle((2, 2, 1, 1, 1, 3, 1, 1, 1, 2, 2, 2))
    return [frame for frame in frames for _ in range(next(counts))]


SCENES_WITHOUT_JUDDER = {
    "one short stall": lambda: insert_stall(create_pan(45), 20, 5),
    "padded low frame rate": lambda: repeat_frames(create_pan(13, speed=12), 4),
    "unevenly padded frame rate": lambda: pad_unevenly(create_pan(48, speed=12)),
    "photograph dragged in a window": lambda: apply_overlay(
        insert_two_stalls(create_pan(50)), draw_window_panel
    ),
    "vibration": lambda: create_pan(2) * 25,
    "scrolling in steps": lambda: insert_two_stalls(create_scroll()),
}


@pytest.mark.parametrize("case", SCENES_WITHOUT_JUDDER)
def test_other_uneven_motion_is_not_judder(tmp_path, case):
    assert detect_scene_events(tmp_path, SCENES_WITHOUT_JUDDER[case]()).judder == ()
