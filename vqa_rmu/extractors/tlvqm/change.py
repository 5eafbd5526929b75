"""Frame differences, over the whole frame and over the area without motion."""

import numpy as np

from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import Image


def measure_frame_change(
    lumas: list[Image], moving_points: Image, radius: int
) -> tuple[float, float, float, float]:
    """Measure the absolute differences between the middle of three `lumas` and the other two.

    The static area excludes a square of `radius` around each of `moving_points`.

    Returns:
        The mean change; its mean and its spread in the static area; and the fraction of the frame
        outside that area.
    """
    before, middle, after = lumas
    mask = np.ones(middle.shape, np.uint8)
    _clear_squares(mask, moving_points, radius)
    total, static_total, area, _ = _sum_changes(before, middle, after, mask, f32(0))
    static_mean = static_total / max(area, 1)
    deviation = _sum_changes(before, middle, after, mask, f32(static_mean))[3]
    return total / mask.size, static_mean, deviation / max(area, 1), 1 - area / mask.size


@kernel
def _clear_squares(mask: Image, centers: Image, radius: int) -> None:
    for n in range(len(centers)):
        i, j = centers[n, 0], centers[n, 1]
        for k in range(max(i - radius, 0), min(i + radius + 1, len(mask))):
            row = mask[k, max(j - radius, 0) : j + radius + 1]
            for column in range(len(row)):
                row[column] = 0


@kernel
def _sum_changes(
    before: Image, middle: Image, after: Image, static_mask: Image, center: np.float32
) -> tuple[float, float, float, float]:
    """Return the total change and, within the mask: change, area and deviation from `center`."""
    total = static_total = area = deviation = 0.0
    for i in range(len(middle)):
        a, b, c, mask = before[i], middle[i], after[i], static_mask[i]
        row_all = row_static = row_area = row_deviation = f32(0)
        for j in range(len(b)):
            backward, forward, weight = abs(b[j] - a[j]), abs(b[j] - c[j]), f32(mask[j])
            row_all += backward + forward
            row_static += weight * (backward + forward)
            row_area += weight
            row_deviation += weight * abs(max(backward, forward) - center)
        total += row_all / 2
        static_total += row_static / 2
        area += row_area
        deviation += row_deviation
    return total, static_total, area, deviation
