"""VIDEVAL's single-frame features, selected from GM-LOG, HIGRADE and FRIQUEE.

Each `measure_*` function returns the values of the corresponding names, in the published order.
"""

import cv2
import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging import color
from vqa_rmu.extractors.imaging.filters import (
    compute_magnitude,
    compute_mixed_difference,
    filter_2d,
)
from vqa_rmu.extractors.imaging.maps import ImageMaps
from vqa_rmu.extractors.imaging.statistics import compute_centered_moments
from vqa_rmu.extractors.videval.gmlog import compute_gmlog
from vqa_rmu.types import FloatArray

_SADDLE_FILTER = np.array([[0, 1, 0], [-1, 0, -1], [0, 1, 0]], np.float32)

GMLOG_COLUMNS = (
    *("gmlog_gradient_8", "gmlog_laplacian_10"),
    *("gmlog_gradient_given_3", "gmlog_laplacian_given_10"),
)
EDGE_COLUMNS = (
    *("edges_full_spread", "edges_full_twist_spread", "edges_full_twist_shape"),
    *("edges_full_saddle_shape", "edges_half_spread", "edges_half_diagonal_shape"),
    *("edges_half_antidiagonal_shape", "edges_half_saddle_spread"),
)
LUMA_COLUMNS = ("y_half_sigma_mean", "y_dog_spread", "y_dog_sigma_kurtosis", "y_laplacian_shape")
CHROMA_COLUMNS = (
    *("d50_full_horizontal_right_variance", "d50_full_diagonal_left_variance"),
    *("d50_full_antidiagonal_kurtosis", "d50_full_sigma_skewness", "d50_full_vertical_kurtosis"),
    *("d50_half_sigma_kurtosis", "d50_half_sigma_mean", "d50_dog_spread", "d50_dog_skewness"),
    "d50_laplacian_skewness",
)
SHORT_CONE_COLUMNS = ("short_half_sigma_normalised_spread",)
VARIATION_NAMES = (
    *("full_horizontal_left_variance", "gmlog_gradient_2", "gmlog_gradient_4"),
    *("gmlog_laplacian_8", "gmlog_laplacian_given_4", "gmlog_laplacian_given_10"),
    *("edges_half_spread", "y_full_horizontal_skewness", "full_vertical_mean"),
    *("y_full_sigma_mean", "full_horizontal_shape", "y_half_skewness", "y_dog_kurtosis"),
    *("y_dog_sigma_kurtosis", "y_laplacian_spread", "d50_full_vertical_shape"),
)
"""The values whose standard deviation over a second is a feature."""


def _create_edge_maps(context: FrameContext) -> ImageMaps:
    dx, dy = cv2.spatialGradient(context.luma, borderType=cv2.BORDER_REPLICATE)
    return ImageMaps(compute_magnitude(dx.astype(np.float32), dy.astype(np.float32)))


def _create_chroma_maps(context: FrameContext) -> ImageMaps:
    rgb8 = context.derive(color.compute_rgb8)
    return ImageMaps(color.compute_encoded_chroma(rgb8, color.RELATIVE_TO_D50))


def measure_gmlog(context: FrameContext) -> FloatArray:
    return compute_gmlog(context.luma)[(0, 1, 2, 3), (7, 9, 2, 9)]


def measure_edges(context: FrameContext) -> FloatArray:
    edges = _create_edge_maps(context)
    full, half = edges.normalized, edges.half.normalized
    logs = np.log(np.abs(full.image) + 0.1)
    mixed = compute_centered_moments(compute_mixed_difference(logs))
    diagonals = (half.image - np.roll(half.image, (dy, 1), (0, 1)) for dy in (1, -1))
    return np.array(
        [
            *(np.sqrt(full.moments.variance), mixed.rms, mixed.shape),
            compute_centered_moments(filter_2d(logs, _SADDLE_FILTER)).shape,
            np.sqrt(half.moments.variance),
            *(compute_centered_moments(difference).shape for difference in diagonals),
            compute_centered_moments(filter_2d(half.image, _SADDLE_FILTER)).rms,
        ]
    )


def measure_luma(context: FrameContext) -> FloatArray:
    luma = ImageMaps(context.luma)
    return np.array(
        [
            *(luma.half.sigma.moments.mean, luma.dog.normalized.moments.rms),
            *(luma.dog.sigma.normalized.moments.kurtosis, luma.laplacian.moments.shape),
        ]
    )


def measure_chroma(context: FrameContext) -> FloatArray:
    chroma = _create_chroma_maps(context)
    # The rated tables have the vertical kurtosis at full size; VIDEVAL's current code downsamples.
    pairs, half, dog = chroma.pair_moments, chroma.half, chroma.dog.normalized.moments
    return np.array(
        [
            *(pairs[0].right_variance, pairs[2].left_variance, pairs[3].kurtosis),
            *(chroma.sigma.moments.skewness, pairs[1].kurtosis, half.sigma.moments.kurtosis),
            *(half.sigma.moments.mean, dog.rms, dog.skewness, chroma.laplacian.moments.skewness),
        ]
    )


def measure_short_cone(context: FrameContext) -> FloatArray:
    (short,) = color.compute_cone_responses(context.derive(color.compute_rgb8), slice(2, 3))
    return np.array([ImageMaps(short).half.sigma.normalized.moments.rms])


def measure_variation_inputs(
    _before: FrameContext, middle: FrameContext, _after: FrameContext
) -> FloatArray:
    luma = ImageMaps(middle.luma)
    horizontal, vertical = luma.pair_moments.fit_asymmetric_ggd()[:2]
    return np.array(
        [
            horizontal[2],
            *compute_gmlog(middle.luma)[(0, 0, 1, 3, 3), (1, 3, 7, 3, 9)],
            np.sqrt(_create_edge_maps(middle).half.normalized.moments.variance),
            *(luma.pair_moments[0].skewness, vertical[1], luma.sigma.moments.mean),
            horizontal[0],  # As published: intended for half size, but computed at full size.
            *(luma.half.normalized.moments.skewness, luma.dog.normalized.moments.kurtosis),
            *(luma.dog.sigma.normalized.moments.kurtosis, luma.laplacian.moments.rms),
            _create_chroma_maps(middle).pair_moments[1].fit_asymmetric_ggd()[0],
        ]
    )
