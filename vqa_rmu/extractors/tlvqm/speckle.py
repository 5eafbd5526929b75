"""Isolated bright or dark pixels in smooth neighborhoods (columns 54-56)."""

import cv2
import numpy as np

from vqa_rmu.jit import kernel
from vqa_rmu.types import FloatArray, Image, Plane

MAX_SMOOTH_VARIANCE = (0.05 * 255) ** 2
_NEIGHBORHOOD = np.ones((5, 5), np.uint8)
_NEIGHBORHOOD[2, 2] = 0


def measure_speckle(luma: Plane, lab: Image, is_unclipped: Image) -> list[float]:
    """Return the density of speckles where `is_unclipped`, and their strength's mean and SD."""
    is_extremum = (luma > cv2.dilate(luma, _NEIGHBORHOOD)) | (luma < cv2.erode(luma, _NEIGHBORHOOD))
    positions = np.argwhere((is_extremum & is_unclipped)[4:-4, 4:-4]) + 4
    strengths = np.empty((len(positions), 7))
    count = _compute_speckle_strengths(luma, lab, np.ascontiguousarray(positions), strengths)
    if count == 0:
        return [0.0, 0.0, 0.0]
    density = count / np.count_nonzero(is_unclipped[4:-4, 4:-4])
    return [density, strengths[:count].mean(), strengths[:count].std(ddof=1)]


@kernel
def _compute_speckle_strengths(
    luma: Plane, lab: Image, positions: Image, strengths: FloatArray
) -> int:
    """Fill a row of `strengths` for each position in a smooth neighborhood. Return the row count.

    As published: both the smoothness and the strength are computed per column.
    """
    count = 0
    for n in range(len(positions)):
        i, j, is_smooth = positions[n, 0], positions[n, 1], True
        for column in range(j - 4, j + 5):
            total = power = 0.0
            for row in range(i - 4, i + 5):
                total += luma[row, column]
                power += float(luma[row, column]) ** 2
            is_smooth &= (power - total * total / 9) / 8 < MAX_SMOOTH_VARIANCE
        if not is_smooth:
            continue
        for k in range(7):
            distance = 0.0
            for channel in range(3):
                total = 0.0
                for row in range(i - 3, i + 4):
                    total += lab[channel, row, j - 3 + k]
                distance += (total / 7 - lab[channel, i, j]) ** 2
            strengths[count, k] = np.sqrt(distance) / 100
        count += 1
    return count
