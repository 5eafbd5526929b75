"""Distortions of tone and colour: exposure, contrast, banding, and colour that no light gives."""

import math

import cv2
import numpy as np

from weights.recipe.synthesis.clip import Clip, Generator, choose
from weights.recipe.synthesis.severity import Distorted, compute_rms_difference, label_clip

LEVELS = np.arange(256)
SIGNAL = (LEVELS - 16) / 219
COLOUR_VARIANTS = ("cast", "cast", "lost", "hue", "swap", "negative", "saturated", "offset")


def change_exposure(clip: Clip, strength: float, rng: Generator) -> Distorted:
    strength, is_dark = min(strength, 1.7), rng.random() < 0.5
    stops = strength * (-2.6 if is_dark else 1.5)
    gain, variant = 2.0**stops, choose(rng, ["gain", "gain", "offset", "gamma"])
    curve = {
        "gain": SIGNAL * gain,
        "offset": SIGNAL + (0.62 * (gain - 1) if is_dark else 0.3 * stops),
        "gamma": SIGNAL.clip(0, 1) ** gain ** (-0.8 if is_dark else -1.3),
    }[variant]
    saturation = min(gain, 1) if rng.random() < 0.7 and variant == "gain" else 1
    luma = (16 + 219 * curve).clip(*choose(rng, [(16, 235), (0, 255)]))
    exposed = clip.map_levels(luma, 128 + (LEVELS - 128) * saturation)
    # A dark scene can take much more light before it looks wrong.
    visibility = 1 if is_dark else np.clip(exposed.frames[-1][0].mean() / 190, 0, 1) ** 1.5
    return label_clip(exposed, "exposure", strength * visibility)


def wash_out(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Lower contrast and saturation, as when HDR or log footage is shown as SDR."""
    strength = min(strength, 1.5)
    contrast, pivot = 1 / (1 + 1.5 * strength), rng.uniform(0.3, 0.55)
    curve = SIGNAL.clip(0, 1) ** rng.uniform(0.55, 1)
    luma = 16 + 219 * (pivot + contrast * (curve - pivot))
    chroma = 128 + (LEVELS - 128) * contrast ** rng.uniform(0.7, 1.8)
    return label_clip(clip.map_levels(luma, chroma), "exposure", 0.15 + 0.7 * strength)


def quantize(clip: Clip, strength: float, rng: Generator) -> Distorted:
    step = min(22 * strength, 64)
    step = 2 ** round(math.log2(step)) if rng.random() < 0.4 else step
    table = (step * (LEVELS // step + choose(rng, [0, 0.5, 0.5]))).clip(0, 255)
    variant = choose(rng, ["luma", "luma", "all", "rgb", "rgb"])
    if variant == "rgb":
        banded = clip.map_rgb(lambda rgb: cv2.LUT(rgb, table.astype(np.uint8)))
        return label_clip(banded, "banding", step / 28)
    chroma = 128 + step / 2 * np.rint((LEVELS - 128) / (step / 2)) if variant == "all" else LEVELS
    return label_clip(clip.map_levels(table, chroma), "banding", step / 22)


def invert_colour(clip: Clip, strength: float, rng: Generator) -> Distorted:
    return distort_colour(clip, strength, rng, ("swap", "swap", "negative"))


def distort_colour(
    clip: Clip, strength: float, rng: Generator, variants: tuple[str, ...] = COLOUR_VARIANTS
) -> Distorted:
    variant, angle = choose(rng, variants), rng.uniform(0, 2 * math.pi)
    mixing, offset = np.eye(2), np.zeros(2)
    if variant == "negative":
        return label_clip(clip.map_levels(251 - LEVELS, 256 - LEVELS), "colour", 1.4)
    if variant == "offset":
        shift, axis = round(strength * min(clip.size) / 40), choose(rng, [0, 1, 1])
        moved = clip.map_planes(lambda plane, step: np.roll(plane, shift * (step - 1), axis))
        return label_clip(moved, "colour", 2 * _measure_chroma_change(moved, clip))
    if variant == "cast":
        # Warm and blue casts pass for a grade until they are twice as strong as green or magenta.
        offset = 30 * strength * np.array([math.cos(angle), math.sin(angle)])
        offset *= 1.5 - 0.5 * math.sin(2 * angle)
    elif variant == "lost":
        kept = np.array(choose(rng, [(0, 0), (0, 0), (1, 0), (0, 1)]))
        mixing, offset, strength = np.diag(kept), (1 - kept) * choose(rng, [-128, -128, 127]), 2.5
    elif variant == "hue":
        rotation = choose(rng, [-1, 1]) * min(1.2 + strength, math.pi)
        mixing = np.array(
            [[math.cos(rotation), -math.sin(rotation)], [math.sin(rotation), math.cos(rotation)]]
        )
    else:
        mixing = mixing[::-1] if variant == "swap" else mixing * (2.5 + 2 * strength)
    matrix = np.column_stack([mixing, 128 + offset - mixing @ (128, 128)])
    changed = clip.map_frames(
        lambda planes: (planes[0], *cv2.split(cv2.transform(cv2.merge(planes[1:]), matrix)))
    )
    if variant not in ("cast", "lost"):
        strength = _measure_chroma_change(changed, clip) * (0.6 if variant == "saturated" else 1)
    return label_clip(changed, "colour", strength)


def _measure_chroma_change(first: Clip, second: Clip) -> float:
    change = math.hypot(*(compute_rms_difference(first, second, index) for index in (1, 2)))
    return min(change / 30, 1.3)
