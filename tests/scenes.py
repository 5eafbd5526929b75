"""Synthetic scenes with known playback events, as lists of I420 frames at 25 fps."""

from functools import cache

import cv2
import numpy as np
from media import (
    create_flat_frames,
    create_natural_frames,
    map_planes,
    split_planes,
    write_video,
)

from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.extractors.config import MODEL_PREPROCESSING

FPS = 25
SIZE = (640, 360)
BLANK_CAUSE, FREEZE_CAUSE = "blank picture", "judder or freezing"
ENCODER_OPTIONS = {"crf": "20", "preset": "veryfast", "g": "50"}
FAST_ENCODER_OPTIONS = {"crf": "22", "preset": "superfast", "g": "40"}
SCENE_FLIPS = (np.s_[:], np.s_[::-1, ::-1], np.s_[:, ::-1], np.s_[::-1])


def encode_scene(directory, frames, options=ENCODER_OPTIONS, **arguments):
    """Write `frames` to a file in `directory`, replacing the previous one, and return its path."""
    return write_video(directory / "scene.mp4", frames, options=options, **arguments)


def analyze_scene(path, preprocessing=MODEL_PREPROCESSING, feature_sets=()):
    """Return the `VideoAnalysis` of `path`, with its events."""
    config = AnalysisConfig(feature_sets, preprocessing=preprocessing, needs_events=True)
    return analyze_video(str(path), config)


def get_cause_names(score):
    return [cause.name for cause in score.causes]


@cache
def _crop_scene(scene, size, left):
    width, height = size

    def crop_plane(plane, step):
        shifted = plane[SCENE_FLIPS[scene]][60 // step :, left // step :]
        return shifted[: height // step, : width // step]

    return map_planes(create_natural_frames(1, (width * 3 // 2, height * 3 // 2)), crop_plane)[0]


def create_pan(count, scene=0, speed=4, size=SIZE):
    """Return a camera pan back and forth over a photograph, at `speed` pixels per frame.

    Each `scene` from 0 to 3 is a different view. The arrays are cached: do not modify them.
    """
    extent = size[0] // 4
    phases = (round(index * speed / 2) % (2 * extent) for index in range(count))
    return [_crop_scene(scene, size, 2 * (extent - abs(extent - phase))) for phase in phases]


def create_black(count):
    return create_flat_frames(count, 16, SIZE)


def create_scroll():
    """Return two seconds of a screen recording in which text scrolls."""
    page = create_flat_frames(1, 230, (640, 1000))[0].copy()
    for line in range(40):
        cv2.putText(page, f"{line * 7919} lines of text"[line % 5 :], (20, 24 * line), 0, 0.6, 20)

    def crop_page(top):
        return map_planes([page], lambda plane, step: plane[top // step :][: 360 // step])[0]

    return [crop_page(8 * index) for index in range(50)]


def apply_overlay(frames, draw_overlay):
    """Return copies of `frames` after `draw_overlay(luma, frame_index)`."""
    frames = [frame.copy() for frame in frames]
    for index, frame in enumerate(frames):
        draw_overlay(split_planes(frame)[0], index)
    return frames


def draw_clock(luma, index):
    cv2.putText(luma, f"{index / FPS:05.2f}", (540, 28), 0, 0.7, 235, 2)


def draw_spinner(luma, index):
    cv2.ellipse(luma, (320, 180), (22, 22), 15 * index, 0, 270, 235, 4)


def cross_fade(sources, targets):
    weights = np.linspace(0, 1, len(sources))
    return [
        cv2.addWeighted(source, 1 - weight, target, weight, 0)
        for source, target, weight in zip(sources, targets, weights, strict=True)
    ]


def repeat_frames(frames, count):
    return [frame for frame in frames for _ in range(count)]


def insert_stall(frames, index, count):
    """Insert `count` repeats of the frame before `index`."""
    return frames[:index] + frames[index - 1 : index] * count + frames[index:]


def stall_periodically(frames, period, count):
    """In each `period`, replace `count` frames with repeats of the frame before them."""
    held, last = period - 6 - count, period - 6
    return [
        frames[index - index % period + held] if held < index % period <= last else frame
        for index, frame in enumerate(frames)
    ]


def swap_frame_pairs(frames):
    return [frames[index ^ 1] for index in range(len(frames))]


def freeze_region(frames, onset, region):
    """Freeze the luma in the slice `region` at frame `onset`."""

    def copy_region(luma, index):
        if index > onset:
            luma[region] = split_planes(frames[onset])[0][region]

    return apply_overlay(frames, copy_region)


def damage_chroma(frames, indices, transform):
    """Apply `transform` to both chroma planes of the frames at `indices`."""
    damaged = map_planes(frames, lambda plane, step: plane if step == 1 else transform(plane))
    return [damaged[index] if index in indices else frame for index, frame in enumerate(frames)]
