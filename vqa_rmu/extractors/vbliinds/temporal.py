"""V-BLIINDS' nine features of the differences between consecutive frames."""

import cv2
import numpy as np
from scipy.fft import dct

from vqa_rmu.extractors.imaging.filters import build_gaussian_taps, filter_separable
from vqa_rmu.extractors.imaging.statistics import (
    build_shape_grid,
    compute_sample_sd,
    divide_or_zero,
)
from vqa_rmu.extractors.vbliinds.search import estimate_block_motion
from vqa_rmu.types import FloatArray, Image, Plane

COLUMNS = (
    *("compensated_dc_variation", "difference_dc_variation"),
    *("shape_ratio_high_low", "shape_ratio_high_mid", "shape_ratio_upper_low"),
    *("shape_ratio_high_lower", "shape_ratio_mid_low", "motion_coherence", "local_motion_share"),
)
DCT_SIZE = 5
OUT_OF_RANGE_SHAPE = 11
_BASIS = dct(np.eye(DCT_SIZE), norm="ortho", axis=0)
_ZIGZAG = sorted(np.ndindex(DCT_SIZE, DCT_SIZE), key=lambda ij: (sum(ij), ij[1 - sum(ij) % 2]))
_TRANSFORM = np.array([np.outer(_BASIS[i], _BASIS[j]).ravel() for i, j in _ZIGZAG], np.float32)


def measure_pair(previous: Plane, current: Plane) -> FloatArray:
    """Measure two consecutive luma planes.

    Returns:
        The SD of the motion-compensated DC, the mean DC, five shape ratios, the motion coherence,
        the modal speed, and the mean speed's distance from it.
    """
    residuals = estimate_block_motion(previous, current, 16, 4)[..., 2].ravel() / 16
    mean_dc, (low, mid, high) = _fit_band_shapes(cv2.subtract(current, previous, dtype=cv2.CV_16S))
    numerators = np.array([high, high, (high + mid) / 2, high, mid])
    denominators = np.array([low, mid, low, (mid + low) / 2, low])
    vectors = estimate_block_motion(previous, current, 10, 8)[..., :2]
    squared_speeds = (vectors**2).sum(axis=-1).ravel()
    modal_speed = np.sqrt(np.bincount(squared_speeds).argmax())
    return np.array(
        [
            *(compute_sample_sd(residuals), mean_dc, *numerators / (0.1 + denominators)),
            _measure_coherence(vectors),
            *(modal_speed, abs(np.sqrt(squared_speeds).mean() - modal_speed)),
        ]
    )


def pool_pairs(pairs: FloatArray) -> FloatArray:
    """Return the values of `COLUMNS`, given one row of `measure_pair` for each pair of frames."""
    variation = np.abs(np.diff(pairs[:, :2], axis=0)).mean(axis=0)
    ratios = np.exp(np.log(pairs[:, 2:7]).mean(axis=0))
    coherence, modal_speed, deviation = pairs[:, 7:].mean(axis=0)
    return np.log1p([*variation, *ratios, coherence, deviation / (1 + modal_speed)])


def _fit_band_shapes(difference: Image) -> tuple[float, FloatArray]:
    """Return the blocks' mean DC, and the geometric mean GGD shape of three frequency bands."""
    side = DCT_SIZE
    rows, columns = (size // side for size in difference.shape)
    blocks = difference[: rows * side, : columns * side].reshape(rows, side, columns, side)
    samples = blocks.transpose(1, 3, 0, 2).astype(np.float32, order="C").reshape(side**2, -1)
    coefficients = _TRANSFORM @ samples
    means = coefficients.mean(axis=1)
    coefficients -= means[:, None]
    variances = np.einsum("ij,ij->i", coefficients, coefficients) / (rows * columns - 1)
    magnitudes = np.abs(coefficients, out=coefficients).mean(axis=1)
    shapes, ratios = build_shape_grid(0.03)
    # As published: the last grid shape below the sample's. A constant sample is out of range.
    sample_ratios = divide_or_zero(magnitudes**2 + 1e-7, variances)
    index = np.searchsorted(ratios, sample_ratios, side="right") - 1
    fitted = np.where((index >= 0) & (index < len(shapes) - 1), shapes[index], OUT_OF_RANGE_SHAPE)
    return float(means[0]), np.exp(np.log(fitted[1:]).reshape(3, -1).mean(axis=1))


def _measure_coherence(vectors: Image) -> float:
    """Return the mean anisotropy of the motion field's structure tensor."""
    dy, dx = np.moveaxis(vectors.astype(np.float32), -1, 0)
    a, b, c = (
        filter_separable(product, build_gaussian_taps(5, 0.5), cv2.BORDER_REFLECT)
        for product in (dy * dy, dy * dx, dx * dx)
    )
    return float(divide_or_zero((a - c) ** 2 + 4 * b**2, (a + c) ** 2).mean())
