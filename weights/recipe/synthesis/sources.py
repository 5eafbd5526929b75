"""Undistorted clips to start from: real video, and photographs or screens set in motion."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from vqa_rmu.types import Image
from weights.recipe import data
from weights.recipe.synthesis import edits, graphics
from weights.recipe.synthesis.clip import (
    Clip,
    Generator,
    Planes,
    choose,
    choose_weighted,
    from_rgb,
    read_clip,
    round_to_even,
    to_frame,
)
from weights.recipe.synthesis.spatial import blend_clips

SOURCE_WEIGHTS = {
    **{"rated clip": 0.24, "web clip": 0.22, "film": 0.08, "rated photograph": 0.17},
    **{"photograph": 0.14, "slide": 0.05, "application": 0.06, "screenshot": 0.04},
}
VIDEO_KINDS = ("rated clip", "web clip", "film")
SCREEN_KINDS = ("slide", "application", "screenshot")
MIN_SOURCE_RATING = {"konvid_150k_b": 3.35, "koniq_10k": 3.5}
SHORT_SIDES = (360, 360, 360, 432, 480, 540, 540, 540, 720, 720, 1080)


class Source(NamedTuple):
    clip: Clip
    kind: str


def create_source(frame_count: int, rng: Generator, kinds: tuple[str, ...] = ()) -> Source:
    """Return `frame_count` frames of a random source, of one of `kinds` if any are given."""
    kind = choose_weighted(rng, {name: SOURCE_WEIGHTS[name] for name in kinds or SOURCE_WEIGHTS})
    short_side = choose(rng, SHORT_SIDES)
    size = round_to_even(short_side * choose(rng, [16 / 9, 16 / 9, 16 / 9, 4 / 3])), short_side
    size = size[::-1] if rng.random() < 0.12 else size
    if kind in VIDEO_KINDS:
        # The first frames are left out, as a key frame is not typical of the rest.
        clip = read_clip(choose(rng, _list_videos(kind)), frame_count + 2, rng.random())
        frames = [*clip.frames, *[*clip.frames[::-1]] * frame_count][2 : frame_count + 2]
        clip = _fit_size(Clip(frames, max(clip.fps, 24)), size, rng)
    else:
        clip = _fit_size(Clip([from_rgb(_create_image(kind, size, rng))]), size, rng)
        clip = _animate(clip, frame_count, rng, is_screen=kind in SCREEN_KINDS)
    if kind not in SCREEN_KINDS and rng.random() < 0.15:
        clip = choose(rng, [edits.grade_colour] * 5 + [edits.add_confetti])(clip, rng)
    return Source(clip, kind)


@cache
def _list_well_rated(study: str) -> list[Path]:
    return [
        path
        for path, mos in data.read_ratings(study).items()
        if mos >= MIN_SOURCE_RATING[study] and data.get_fold(path.name) > data.VALIDATION_FOLD
    ]


def _list_videos(kind: str) -> list[Path]:
    if kind == "film":
        return data.list_unrated("source-clips/*") + data.list_unrated("other-clips/generated/*")
    return data.list_web_clips() if kind == "web clip" else _list_well_rated("konvid_150k_b")


def read_image(path: Path) -> Image:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def _create_image(kind: str, size: tuple[int, int], rng: Generator) -> Image:
    if kind == "photograph":
        directory = choose(rng, ["clic2025", "clic2025", "cid22", "cid22", "kodak", "gb82"])
        return read_image(choose(rng, data.list_unrated(f"source-pictures/{directory}/*")))
    if kind == "screenshot":
        if rng.random() < 0.5:
            return read_image(choose(rng, data.list_unrated("source-pictures/screens/*")))
        clip = read_clip(
            choose(rng, data.list_unrated("other-clips/screen/*")), int(rng.integers(1, 30))
        )
        return to_frame(clip.frames[-1]).to_rgb(*clip.size)
    photo = read_image(choose(rng, _list_well_rated("koniq_10k")))
    draw = {"slide": graphics.draw_slide, "application": graphics.draw_application}.get(kind)
    return draw(*size, photo, rng) if draw else photo


def _fit_size(clip: Clip, size: tuple[int, int], rng: Generator) -> Clip:
    """Reduce and crop `clip` to at most `size`, and enlarge it only to reach 360p."""
    factor = max(*np.divide(size, clip.size), 360 / min(clip.size))
    if factor < 0.98 and rng.random() < 0.75:
        clip = clip.scale(factor, choose(rng, ["AREA", "BICUBIC", "LANCZOS"]))
    elif min(clip.size) < 360:
        clip = clip.scale(360 / min(clip.size))
    width, height = np.minimum(size, clip.size).tolist()
    left, top = 2 * rng.integers(np.subtract(clip.size, (width, height)) // 2 + 1)
    return clip.crop(left, top, width, height)


def _animate(still: Clip, frame_count: int, rng: Generator, *, is_screen: bool) -> Clip:
    """Pan over it while an elliptical part moves in front. The last frame is `still` itself."""
    size = np.array(still.size)
    pan = rng.normal(0, 0.002, 2) * size * choose(rng, [0, 0.3, 1, 2]) * (not is_screen)
    velocity = rng.normal(0, 0.008, 2) * size.min()
    centre = rng.uniform(0.2, 0.8, 2) * size
    axes = rng.uniform(0.15, 0.7, 2) * size.min() * (0.1 if is_screen else 1)
    frames: list[Planes] = []
    for index in range(1 - frame_count, 0):
        mask = np.zeros(size[::-1], np.float32)
        cv2.ellipse(mask, ((centre - velocity * index).tolist(), axes.tolist(), 0), 1, -1)
        layers = still.warp(velocity * index, 1), still.warp(pan * index, 1)
        frames += blend_clips(*layers, mask).frames
    return Clip([*frames, *still.frames])
