"""Per-frame chroma statistics, which reveal damage that leaves luma unchanged."""

import math
from functools import lru_cache

import numpy as np

from vqa_rmu.jit import i64, kernel
from vqa_rmu.types import Image, IntArray

ChromaStats = tuple[float, float, float, float]
"""Mean Cb, mean Cr, and the mean absolute deviation of each, in 8-bit code values."""
NO_CHROMA: ChromaStats = (0.0, 0.0, 0.0, 0.0)
SAMPLE_ROW_COUNT, SAMPLE_COLUMN_COUNT = 9, 24
MEAN_SCALE, DEVIATION_OFFSET = 24.0, 5.0


def compute_chroma_distance(first: ChromaStats, second: ChromaStats) -> float:
    """Return the chroma distance of two frames, on the scale of `FrameStats.compute_distance`.

    Saturated content needs a larger shift of the mean, because motion alone shifts it further.

    >>> compute_chroma_distance((128, 128, 0, 0), (128, 140, 0, 0))
    0.5
    """
    shift = math.hypot(first[0] - second[0], first[1] - second[1])
    low, high = sorted((first[2] + first[3], second[2] + second[3]))
    ratio = (high + DEVIATION_OFFSET) / (low + DEVIATION_OFFSET)
    return max(shift / (MEAN_SCALE + low), math.log(ratio))


def measure_chroma(cb: Image, cr: Image, gain: float) -> ChromaStats:
    """Sample both planes on a sparse grid. `gain` converts their values to 8-bit code values."""
    # Copies have one memory layout, so the kernel is compiled once for padded and unpadded rows.
    rows = _select_rows(len(cb))
    cb_mean, cb_deviation = _measure_rows(cb[rows])
    cr_mean, cr_deviation = _measure_rows(cr[rows])
    return gain * cb_mean, gain * cr_mean, gain * cb_deviation, gain * cr_deviation


@lru_cache(maxsize=8)
def _select_rows(height: int) -> IntArray:
    return (2 * np.arange(SAMPLE_ROW_COUNT) + 1) * height // (2 * SAMPLE_ROW_COUNT)


@kernel
def _measure_rows(rows: Image) -> tuple[float, float]:
    """Return the mean and the mean absolute deviation of evenly spaced samples of `rows`."""
    pitch = np.uint64((rows.shape[1] << 16) // SAMPLE_COLUMN_COUNT)
    count = SAMPLE_ROW_COUNT * SAMPLE_COLUMN_COUNT
    mean = total = deviation = 0
    for _ in range(2):  # The first pass computes the mean, and the second the deviation from it.
        total = deviation = 0
        for i in range(SAMPLE_ROW_COUNT):
            for j in range(SAMPLE_COLUMN_COUNT):
                value = i64(rows[i, np.uint64(2 * j + 1) * pitch >> np.uint64(17)])
                total, deviation = total + value, deviation + abs(value - mean)
        mean = total // count
    return total / count, deviation / count
