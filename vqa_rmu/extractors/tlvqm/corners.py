"""TLVQM's key points: the strongest corners, after non-maximum suppression."""

import numpy as np

from vqa_rmu.extractors.imaging.resize import DOWNSAMPLE_TAPS, downsample_into, reflect_index
from vqa_rmu.jit import exact_subkernel, f32, kernel, subkernel
from vqa_rmu.types import FloatArray, Image, Plane

_TieScratch = tuple[FloatArray, FloatArray, FloatArray, FloatArray]
"""The downsampling taps, then buffers for a full-size region, one row and the half-size region."""
TIE_TOLERANCE = 1e-6
MIN_STRENGTH_BITS = int(f32(0.01).view(np.int32))


def compute_corner_responses(luma: Image, *, keep_max: bool) -> tuple[Image, Image]:
    """Apply the four corner filters to the half-size `luma`.

    Returns:
        The range of the four absolute responses, which is the corner strength; and their maximum,
        which has only its last row unless `keep_max` is set.
    """
    height, width = luma.shape
    strength = np.empty_like(luma)
    max_responses = np.empty((height if keep_max else 1, width), f32)
    _apply_corner_filters(luma, np.zeros((4, width + 4), f32), strength, max_responses)
    return strength, max_responses


@kernel
def _apply_corner_filters(luma: Image, lines: Image, strength: Image, max_responses: Image) -> None:
    """Each filter is (the 5 x 5 sum + 2 * the center - 3 * one 3 x 3 quadrant) / 32."""
    height, width = luma.shape
    zeros, upper, lower, column = lines[0], lines[1], lines[2], lines[3]
    for i in range(height):
        a, b = luma[i - 2] if i > 1 else zeros, luma[i - 1] if i > 0 else zeros
        d, e = luma[i + 1] if i + 1 < height else zeros, luma[i + 2] if i + 2 < height else zeros
        c = luma[i]
        for j in range(width):
            upper[j + 2], lower[j + 2] = a[j] + b[j] + c[j], c[j] + d[j] + e[j]
            column[j + 2] = a[j] + b[j] + c[j] + d[j] + e[j]
        ranges, peaks = strength[i], max_responses[i % len(max_responses)]
        for j in range(width):
            total = column[j] + column[j + 1] + column[j + 2] + column[j + 3] + column[j + 4]
            total = (total + f32(2) * c[j]) * f32(1 / 32)
            k1 = abs(total - f32(3 / 32) * (upper[j] + upper[j + 1] + upper[j + 2]))
            k2 = abs(total - f32(3 / 32) * (upper[j + 2] + upper[j + 3] + upper[j + 4]))
            k3 = abs(total - f32(3 / 32) * (lower[j] + lower[j + 1] + lower[j + 2]))
            k4 = abs(total - f32(3 / 32) * (lower[j + 2] + lower[j + 3] + lower[j + 4]))
            peak = max(max(k1, k2), max(k3, k4))
            ranges[j], peaks[j] = peak - min(min(k1, k2), min(k3, k4)), peak


def find_key_points(strength: Image, full_luma: Plane, radius: int) -> Image:
    """Return the (row, column) of each key point, strongest first.

    Args:
        strength: The corner strength at half size. It is overwritten.
        full_luma: The full-size luma, from which ties are resolved in double precision.
        radius: The suppression radius around each point.
    """
    margin, side = radius + 3, radius + 1
    row_count, column_count = (max(-((2 * margin - size) // side), 0) for size in strength.shape)
    points = np.empty((row_count * column_count, 2), np.int64)
    bounds = np.full(row_count * column_count, np.iinfo(np.int32).max, np.int32)
    scratch = DOWNSAMPLE_TAPS, np.empty((26, 26)), np.empty(32), np.empty((13, 13))
    # Non-negative floats have the order of their bit patterns, and integer maxima vectorize.
    bits = strength.view(np.int32)
    count = _select_points(strength, bits, full_luma, radius, bounds, row_count, scratch, points)
    return points[:count]


@subkernel
def _find_max(values: Image) -> int:
    best = np.int32(0)
    for j in range(len(values)):
        best = max(best, values[j])
    return best  # type: ignore[return-value]


@kernel
def _select_points(
    strength: Image, bits: Image, full_luma: Plane, radius: int, bounds: Image, row_count: int,
    scratch: _TieScratch, points: Image,
) -> int:  # fmt: skip
    """Fill `points` and return their count.

    `bounds` has an upper bound per tile. A tile is scanned only when its bound is the highest.
    """
    margin, side, count = radius + 3, radius + 1, 0
    bottom, right = strength.shape[0] - margin, strength.shape[1] - margin
    while True:
        max_bound = _find_max(bounds)
        if max_bound <= MIN_STRENGTH_BITS:
            return count
        best_i, best_j = bottom, right
        for tile in range(len(bounds)):
            if bounds[tile] != max_bound:
                continue
            top, left = margin + tile % row_count * side, margin + tile // row_count * side
            bounds[tile] = 0
            for i in range(top, min(top + side, bottom)):
                row = bits[i, left : min(left + side, right)]
                row_max = _find_max(row)
                bounds[tile] = max(bounds[tile], row_max)
                if row_max == max_bound:
                    j = 0
                    while row[j] != max_bound:
                        j += 1
                    if left + j < best_j:  # The first in column-major order wins a tie.
                        best_i, best_j = i, left + j
        if best_j < right:
            best_i, best_j = _break_tie(strength, full_luma, best_i, best_j, margin, scratch)
            points[count, 0], points[count, 1] = best_i, best_j
            count += 1
            for i in range(best_i - radius, best_i + radius + 1):
                row = strength[i, best_j - radius : best_j + radius + 1]
                for j in range(len(row)):
                    row[j] = 0


@exact_subkernel
def _break_tie(
    strength: Image, full_luma: Plane, i: int, j: int, margin: int, scratch: _TieScratch
) -> tuple[int, int]:
    """Return (i, j), or the tied pixel at distance 2 that double-precision rounding favors.

    A corner's strength is the difference of two quadrants, which that pixel can share. The
    published values depend on which of the two is selected.
    """
    taps, region, line, luma = scratch
    best, best_i, best_j = -1.0, i, j
    for dy, dx in ((0, -2), (-2, 0), (2, 0), (0, 2)):
        y, x = i + dy, j + dx
        is_inside = (
            margin <= y < strength.shape[0] - margin and margin <= x < strength.shape[1] - margin
        )
        if not is_inside or strength[y, x] < strength[i, j] - TIE_TOLERANCE:
            continue
        if best < 0:
            for k in range(26):
                row = full_luma[reflect_index(2 * i - 12 + k, full_luma.shape[0])]
                for m in range(26):
                    region[k, m] = row[reflect_index(2 * j - 12 + m, len(row))] / 255
            downsample_into(region, taps, taps, line, luma)
            best = _compute_exact_strength(luma[4:9, 4:9])
        candidate = _compute_exact_strength(luma[4 + dy : 9 + dy, 4 + dx : 9 + dx])
        if candidate > best or (candidate == best and dy + dx < 0 and best_j >= j):
            best, best_i, best_j = candidate, y, x
    return best_i, best_j


@exact_subkernel
def _compute_exact_strength(patch: FloatArray) -> float:
    lowest, highest = np.inf, 0.0
    for corner in range(4):
        total = 0.0
        for column in range(2, -3, -1):
            for row in range(2, -3, -1):
                in_quadrant = (
                    row * (corner % 2 * 2 - 1) >= 0 and column * (corner // 2 * 2 - 1) >= 0
                )
                weight = 0 if row == column == 0 else -2 if in_quadrant else 1
                total += weight * patch[row + 2, column + 2]
        lowest, highest = min(lowest, abs(total)), max(highest, abs(total))
    return highest - lowest
