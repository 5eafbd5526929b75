"""Noise and sharpness of the luma at three scales, as quantiles over 16 x 16 blocks.

The smoothest blocks show the noise and the strongest edges show the sharpness, largely
independently of the content.
"""

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.resize import compute_half_luma, downsample
from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import FloatArray, Image

BLOCK_SIZE = 16
_NAMES = ("noise_floor", "grain", "grain_ratio", "edge_sharpness", "usual_sharpness", "contrast")
COLUMNS = tuple(f"{name}_{scale}" for scale in ("full", "half", "quarter") for name in _NAMES)


def compute_quarter_luma(context: FrameContext) -> Image:
    """Return the frame's luma at quarter size, in code values."""
    return downsample(context.derive(compute_half_luma) * f32(255))


def measure_texture(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    full, half = context.luma.astype(f32), context.derive(compute_half_luma) * f32(255)
    quarter = context.derive(compute_quarter_luma)
    return np.concatenate([_measure_scale(image) for image in (full, half, quarter)])


def _measure_scale(image: Image) -> FloatArray:
    side = min(BLOCK_SIZE, min(image.shape) - 2)
    row_count, column_count = ((size - 2) // side for size in image.shape)
    blocks = np.empty((5, row_count, column_count), f32)
    _compute_block_statistics(image, side, np.zeros((5, column_count * side), f32), blocks)
    level, slope, grain, max_slope, max_curvature = blocks.reshape(5, -1)
    # Clipping removes noise, so clipped blocks are excluded unless they are over 90% of the frame.
    is_unclipped = (level > 24) & (level < 228)
    is_unclipped |= is_unclipped.mean() < 0.1
    is_edge = max_slope >= _compute_quantiles(max_slope, 0.75)
    return np.concatenate(
        [
            _compute_quantiles(grain[is_unclipped], 0.1, 0.5),
            _compute_quantiles((grain / (slope + 0.05))[is_edge], 0.5),
            _compute_quantiles((max_curvature / (max_slope + 1))[is_edge], 0.9, 0.5),
            _compute_quantiles(max_slope, 0.9),
        ]
    )


def _compute_quantiles(values: Image, *quantiles: float) -> FloatArray:
    indices = [int(quantile * (len(values) - 1)) for quantile in quantiles]
    return np.sort(values)[indices].astype(float)


@kernel
def _compute_block_statistics(image: Image, side: int, lines: Image, blocks: Image) -> None:
    """Fill `blocks` with the mean level, slope and grain, and the maximum slope and curvature."""
    level, slope, grain, max_slope, max_curvature = lines[0], lines[1], lines[2], lines[3], lines[4]
    for block_row in range(blocks.shape[1]):
        for i in range(block_row * side, (block_row + 1) * side):
            a, b, c = image[i], image[i + 1], image[i + 2]
            for j in range(len(level)):
                gradient = max(abs(b[j + 2] - b[j]), abs(c[j + 1] - a[j + 1]))
                level[j] += b[j + 1]
                slope[j] += gradient
                max_slope[j] = max(max_slope[j], gradient)
            for j in range(len(level)):
                dxx = b[j] + b[j + 2] - f32(2) * b[j + 1]
                dyy = a[j + 1] + c[j + 1] - f32(2) * b[j + 1]
                outer_dxx = a[j] + a[j + 2] + c[j] + c[j + 2] - f32(2) * (a[j + 1] + c[j + 1])
                grain[j] += abs(outer_dxx - f32(2) * dxx)
                max_curvature[j] = max(max_curvature[j], max(abs(dxx), abs(dyy)))
        for statistic in range(5):
            for block in range(blocks.shape[2]):
                line, total, peak = lines[statistic, block * side :], f32(0), f32(0)
                for j in range(side):
                    total += line[j]
                    peak = max(peak, line[j])
                    line[j] = 0
                blocks[statistic, block_row, block] = peak if statistic >= 3 else total / side**2
