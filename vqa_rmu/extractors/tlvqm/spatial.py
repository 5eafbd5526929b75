"""TLVQM's 30 spatial features (columns 46-75)."""

import numpy as np
from scipy.fft import dctn

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.color import compute_rgb, convert_rgb_to_lab
from vqa_rmu.extractors.imaging.resize import resize_image
from vqa_rmu.extractors.imaging.statistics import compute_correlation
from vqa_rmu.extractors.tlvqm.activity import (
    compute_activity,
    compute_mean_and_sd,
    measure_block_grid,
    measure_gradient,
)
from vqa_rmu.extractors.tlvqm.clipping import measure_clipping
from vqa_rmu.extractors.tlvqm.persistence import measure_edge_persistence
from vqa_rmu.extractors.tlvqm.speckle import measure_speckle
from vqa_rmu.types import FloatArray, Image, Plane


def measure_spatial_features(context: FrameContext) -> FloatArray:
    """Return the values of `tlvqm.SPATIAL_COLUMNS` for one frame."""
    luma, lab = context.luma, convert_rgb_to_lab(compute_rgb(context))
    activity = compute_activity(lab)
    clipping, is_unclipped = measure_clipping(luma)
    chroma_spread = sum(compute_mean_and_sd(plane)[1] for plane in lab[1:]) / 100
    return np.array(
        [
            *measure_gradient(activity.gradient, is_unclipped),
            *clipping,
            *measure_speckle(luma, lab, is_unclipped),
            *measure_block_grid(activity),
            *_measure_tone(lab[0], is_unclipped),
            activity.chroma_level,
            chroma_spread if np.ptp(lab[0]) else 0.0,
            *_measure_spectrum(luma),
            *measure_edge_persistence(activity.gradient),
        ]
    )


def _measure_tone(lightness: Image, is_unclipped: Image) -> tuple[float, float]:
    """Return columns 60-61: darkness and lightness."""
    if not is_unclipped.any():
        return 1.0, float(lightness.sum(dtype=float) / 50)  # As published: a sum, not a mean.
    # The sum of the cumulative histogram over its 101 levels is 101 minus the mean level.
    levels = (lightness + 1e-3).astype(np.uint8)
    mean_level = levels.sum(where=is_unclipped) / np.count_nonzero(is_unclipped)
    excess = (101 - mean_level - 51.51) / 100
    return (1 + excess) / 2, (1 - excess) / 2


def _measure_spectrum(luma: Plane) -> list[float]:
    """Return columns 64-66, which compare the four quadrants of the DCT."""
    if luma.min() == luma.max():
        return [0.0, 0.0, 0.0]
    amplitude = np.sqrt(np.abs(dctn(luma / 255, norm="ortho")))
    height, width = luma.shape[0] // 2, luma.shape[1] // 2
    shape = (-(-height // 4), -(-width // 4))
    low, high_x, high_y, high = (
        resize_image(amplitude[::row_step, ::column_step][:height, :width], shape, 0.25)
        for row_step in (1, -1)
        for column_step in (1, -1)
    )
    mirroring = max(0.0, compute_correlation(low, high_x), compute_correlation(low, high_y))
    sides = np.sort([high_x.mean(axis=0), high_y.mean(axis=0)], axis=0)
    return [mirroring, _fit_slope(high.mean(axis=0), low.mean(axis=0)), _fit_slope(*sides)]


def _fit_slope(values: FloatArray, reference: FloatArray) -> float:
    return float(values @ reference / (reference @ reference)) if reference.min() > 0 else 0.0
