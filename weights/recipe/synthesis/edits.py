"""Edits that people make on purpose. None is a distortion, and none repairs one."""

import cv2
import numpy as np

from vqa_rmu.types import Image
from weights.recipe.synthesis.clip import Clip, Generator, choose, from_rgb, round_to_even
from weights.recipe.synthesis.graphics import choose_colour, draw_overlay
from weights.recipe.synthesis.spatial import blend_clips


def grade_colour(clip: Clip, rng: Generator) -> Clip:
    """Return it in black and white or sepia, under water, or under warm or stage light."""
    style = choose(rng, ["grey", "sepia", "water", "water", "warm", "stage", "stage", "vivid"])
    saturation = {"grey": 0, "sepia": 0, "vivid": rng.uniform(1.2, 1.7)}.get(style, 1)
    light: Image = np.ones((1, 1, 3))
    haze = np.zeros(3)
    if style in ("sepia", "warm"):
        light *= 1.08, rng.uniform(0.75, 0.95), rng.uniform(0.4, 0.75)
    elif style == "water":
        light *= rng.uniform(0.05, 0.6), rng.uniform(0.6, 1), rng.uniform(0.8, 1.1)
        haze = rng.uniform(0, 0.25) * np.array([10, rng.uniform(90, 190), 210])
    elif style == "stage":
        lamps = [(1.3, 0.15, 1), (0.1, 1, 1.3), (0.3, 0.25, 1.4), (1.4, 0.2, 0.25), (1.1, 0.5, 1.2)]
        light = rng.choice(lamps, (2, 3)) * rng.uniform(0.6, 1.2, (2, 3, 1))
    gains = cv2.resize((light * (1 - haze.max() / 255)).astype(np.float32), clip.size)
    grey = np.tile((0.3, 0.59, 0.11), (3, 1))
    mixing = grey + saturation * (np.eye(3) - grey)
    return clip.map_rgb(
        lambda rgb: cv2.add(cv2.multiply(cv2.transform(rgb, mixing), gains, dtype=0), (*haze, 0))
    )


def add_confetti(clip: Clip, rng: Generator) -> Clip:
    """Scatter small coloured shapes, which are content although they resemble broken blocks."""
    layer, radius = np.zeros((*clip.size[::-1], 4), np.uint8), rng.uniform(3, 14)
    is_upright = rng.random() < 0.3
    for _ in range(rng.integers(30, 400)):
        centre, size = rng.random(2) * clip.size, radius * rng.uniform(1, 2, 2)
        corners = cv2.boxPoints(
            (centre.tolist(), size.tolist(), rng.uniform(0, 90) * (not is_upright))
        )
        cv2.fillConvexPoly(layer, corners.astype(np.int32), (*choose_colour(rng), 255), cv2.LINE_AA)
    return _add_layer(clip, layer, 1)


def add_overlay(clip: Clip, rng: Generator) -> tuple[Clip, Image]:
    """Return it with text or logos, and the mask of the area that they cover."""
    layer, mask = draw_overlay(*clip.size, rng)
    return _add_layer(clip, layer, choose(rng, [1, 1, 1, 0.6])), mask


def add_side_panels(clip: Clip, rng: Generator) -> Clip:
    """Fill the sides with a colour or a blurred copy, as when portrait video is shown wide."""
    (width, height), radius = clip.size, min(clip.size) * rng.uniform(0.03, 0.15)
    mask = np.ones((height, width), np.float32)
    lines = mask.T if (width > height) == (rng.random() < 0.8) else mask
    depth = round_to_even(len(lines) * rng.uniform(0.1, 0.34))
    lines[depth:-depth] = 0
    panels = Clip([from_rgb(np.full((height, width, 3), choose_colour(rng), np.uint8))])
    if rng.random() < 0.7:
        panels = _create_blurred_background(clip, radius)
    return blend_clips(Clip([*panels.frames] * len(clip.frames)), clip, mask)


def crop_to_portrait(clip: Clip, rng: Generator) -> tuple[Clip, Clip]:
    """Return the central 9:16 part of `clip`, alone and between blurred side panels."""
    (width, height), mask = clip.size, np.ones(clip.size[::-1], np.float32)
    left = round_to_even((width - height * 9 / 16) / 2)
    mask[:, left:-left] = 0
    panels = _create_blurred_background(clip, height * rng.uniform(0.03, 0.25))
    with_panels = blend_clips(Clip([*panels.frames] * len(clip.frames)), clip, mask)
    return clip.crop(left, 0, width - 2 * left, height), with_panels


def _create_blurred_background(clip: Clip, radius: float) -> Clip:
    return (
        Clip(clip.frames[-1:])
        .warp(np.zeros(2), 0.33)
        .map_planes(
            lambda plane, step: cv2.stackBlur(plane, (round_to_even(radius / step) + 1,) * 2)
        )
    )


def reframe(clip: Clip, rng: Generator) -> Clip:
    """Shift or crop it by a few pixels, and perhaps mirror it."""
    if rng.random() < 0.5:
        clip = clip.map_planes(lambda plane, _: cv2.flip(plane, 1))
    left, top, right, bottom = (2 * rng.integers(5, size=4)).tolist()
    if rng.random() < 0.5:
        return clip.crop(left, top, clip.size[0] - left - right, clip.size[1] - top - bottom)
    return clip.warp(np.array([left, top]) - 4, 1)


def _add_layer(clip: Clip, rgba: Image, opacity: float) -> Clip:
    layer = Clip([from_rgb(rgba[..., :3])] * len(clip.frames))
    return blend_clips(layer, clip, rgba[..., 3].astype(np.float32) * (opacity / 255))
