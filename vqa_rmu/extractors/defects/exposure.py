"""Exposure and clipping, from the luma histogram.

Nearly every well-exposed frame has some black and some white pixels, whatever its mean.
"""

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.types import FloatArray

EXPOSURE_COLUMNS = ("luma_low", "luma_median", "luma_high", "crushed_share", "burnt_share")
EXTREME_COLUMNS = ("luma_lowest", "luma_highest", "lowest_pile", "highest_pile")
OUTLIER_FRACTION = 0.001
CLIPPING_TOLERANCE = 4
"""Clipped pixels stay within this many code values of an extreme, even after re-encoding."""


def measure_exposure(context: FrameContext) -> FloatArray:
    """Return the values of `EXPOSURE_COLUMNS` for one frame."""
    cdf = context.derive(_compute_luma_cdf)
    return np.array([*np.searchsorted(cdf, (0.05, 0.5, 0.99)), cdf[28], 1 - cdf[225]])


def measure_extremes(context: FrameContext) -> FloatArray:
    """Return the values of `EXTREME_COLUMNS`: each extreme, and the fraction of pixels near it."""
    cdf = context.derive(_compute_luma_cdf)
    lowest, highest = np.searchsorted(cdf, (OUTLIER_FRACTION, 1 - OUTLIER_FRACTION))
    limits = [lowest + CLIPPING_TOLERANCE, highest - CLIPPING_TOLERANCE - 1]
    dark, bright = cdf[np.clip(limits, 0, 255)]
    return np.array([lowest, highest, dark, 1 - bright])


def _compute_luma_cdf(context: FrameContext) -> FloatArray:
    """Return the fraction of pixels at or below each code value."""
    step = max(int((context.luma.size / 30_000) ** 0.5), 1)
    counts = np.bincount(context.luma[::step, ::step].ravel(), minlength=256).cumsum()
    return np.asarray(counts / counts[-1])
