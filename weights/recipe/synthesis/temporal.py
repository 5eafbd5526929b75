"""Distortions over time: shake, judder and flicker. They need about a second of frames."""

import math

import cv2
import numpy as np

from vqa_rmu.types import Image
from weights.recipe.synthesis.clip import Clip, Generator, choose
from weights.recipe.synthesis.severity import Distorted, compute_rms_difference, label_clip


def shake(clip: Clip, strength: float, rng: Generator) -> Distorted:
    path: Image = rng.standard_normal((len(clip.frames), 2))
    path = cv2.blur(path, (1, choose(rng, [1, 1, 2, 3])))
    offsets = path / path.std() * 0.011 * strength * max(clip.size)
    frames = [
        Clip([planes]).warp(offset, 1).frames[0]
        for planes, offset in zip(clip.frames, offsets.round(), strict=True)
    ]
    return label_clip(Clip(frames, clip.fps), "shake", strength)


def drop_frames(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Hold each frame for several. The severity depends on how much moves between them."""
    step = min(max(round(2 ** (2.8 * strength)), 2), len(clip.frames) // 2)
    frames = [clip.frames[index - index % step] for index in range(len(clip.frames))]
    jump = compute_rms_difference(Clip(frames[:1]), Clip(frames[: step + 1]))
    strength = math.log2(step) / 2.8 * min(jump / 6, 1)
    return label_clip(Clip(frames, clip.fps), "judder", strength)


def flicker(clip: Clip, strength: float, rng: Generator) -> Distorted:
    indices, strength = np.arange(len(clip.frames)), min(strength, 2)
    sine = np.sin(2 * math.pi * rng.uniform(3, 11) * indices / clip.fps + rng.uniform(0, 7))
    wave = choose(rng, [sine, np.sign(sine), (-1) ** indices, rng.normal(0, 0.7, len(indices))])
    frames = [
        (cv2.add(planes[0], (15 * strength * float(value),) * 4), *planes[1:])
        for planes, value in zip(clip.frames, wave, strict=True)
    ]
    return label_clip(Clip(frames, clip.fps), "flicker", strength)
