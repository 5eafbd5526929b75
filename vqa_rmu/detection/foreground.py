"""Distinguishes objects that move over a static background from the overlays of a stalled player.

A spinner stays at the centre of the frame, and a clock or a ticker stays in the margin. A game's
characters are elsewhere, or move across the frame.
"""

import math

import numpy as np

from vqa_rmu.jit import kernel
from vqa_rmu.types import FloatArray, Image

MIN_CELL_CHANGE, MIN_CELL_COUNT = 6.0, 2
MARGIN_FRACTION = 0.2
MAX_SPINNER_RADIUS, MIN_DISPLACEMENT = 0.15, 0.15
"""Relative to the short side of the frame."""
MIN_ACTIVE_FRACTION = 0.3
"""The fraction of a hold's frames that must change. A subtitle or a key frame changes fewer."""


@kernel
def locate_changes(previous: Image, current: Image) -> tuple[float, float, float]:
    """Locate the cells that differ between two cell grids.

    Returns:
        Their centroid (x, y), and the RMS radius of those outside the margins, measured from the
        centre of the frame relative to its short side. (NaN, NaN, 0) if too few cells changed.
    """
    rows, columns = current.shape
    short_side = min(rows, columns)
    count = inner_count = 0
    sum_x = sum_y = sum_squares = 0.0
    for i in range(rows):
        for j in range(columns):
            if abs(current[i, j] - previous[i, j]) > MIN_CELL_CHANGE:
                x, y = j + 0.5 - columns / 2, i + 0.5 - rows / 2
                count, sum_x, sum_y = count + 1, sum_x + x, sum_y + y
                if max(abs(x) / columns, abs(y) / rows) < 0.5 - MARGIN_FRACTION:
                    inner_count, sum_squares = inner_count + 1, sum_squares + x * x + y * y
    if count < MIN_CELL_COUNT:
        return math.nan, math.nan, 0.0
    radius = math.sqrt(sum_squares / inner_count) if inner_count >= MIN_CELL_COUNT else 0.0
    return sum_x / count / short_side, sum_y / count / short_side, radius / short_side


def has_moving_foreground(x: FloatArray, y: FloatArray, radius: FloatArray) -> bool:
    """Return whether an object moves, given the `locate_changes` of each frame of a hold."""
    is_active = ~np.isnan(x)
    min_count = max(MIN_ACTIVE_FRACTION * len(x), 4)
    if is_active.sum() < min_count:
        return False
    if (radius > MAX_SPINNER_RADIUS).sum() >= min_count:
        return True
    quarters = np.array_split((x + 1j * y)[is_active], 4)
    steps = np.diff([quarter.mean() for quarter in quarters])
    distance = abs(steps.sum())
    is_steady = abs(steps).min() > 0.15 * distance and distance > 0.95 * abs(steps).sum()
    # The means of the first and last quarters are 3/4 of the whole path apart.
    return bool(is_steady and distance > 0.75 * MIN_DISPLACEMENT)
