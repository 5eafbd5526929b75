"""Severity: the share of a score's range above MOS 1 that a distortion removes.

No one rated the distorted clips, so these labels are model-made. Encodes are labelled by VMAF.
Every other distortion takes a `strength`, where 1 is assumed to remove half of the range.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from weights.recipe.synthesis.clip import Clip, Generator, compute_vmaf

VMAF_RANGE = (8.0, 97.4)
"""From somewhat under VMAF's "bad", 20, to its value for a still frame against itself."""


class Distorted(NamedTuple):
    clip: Clip
    severities: dict[str, float]


Distortion = Callable[[Clip, float, Generator], Distorted]
"""The generator picks the variant, so one seed gives the same variant at any strength."""


def compute_severity(strength: float) -> float:
    return float(1 - 1 / (1 + max(strength, 0) ** 1.7))


def label_clip(clip: Clip, name: str, strength: float) -> Distorted:
    return Distorted(clip, {name: compute_severity(strength)})


def compute_vmaf_severity(distorted: Clip, reference: Clip) -> float:
    vmaf = compute_vmaf(distorted.frames[-1], reference.frames[-1])
    return float(np.interp(vmaf, VMAF_RANGE, (0.92, 0)))


def compute_rms_difference(first: Clip, second: Clip, plane_index: int = 0) -> float:
    planes = first.frames[-1][plane_index], second.frames[-1][plane_index]
    return float(cv2.norm(*planes) / np.sqrt(planes[0].size))
