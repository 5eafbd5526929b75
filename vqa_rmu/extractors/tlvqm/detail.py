"""The four per-triple features that need order statistics, and cost more than the other 24."""

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.color import convert_ycbcr_to_rgb
from vqa_rmu.extractors.imaging.resize import DOWNSAMPLE_TAPS, UPSAMPLE_TAPS, compute_half_luma
from vqa_rmu.extractors.imaging.statistics import compute_moments, divide_or_zero
from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import Image, Plane

# Upsampling by 2 followed by downsampling by 2, as one filter.
_ROUND_TRIP_TAPS = np.convolve(
    np.stack([UPSAMPLE_TAPS, UPSAMPLE_TAPS[::-1]], 1).ravel(), DOWNSAMPLE_TAPS
)[1::2]


def compute_top_mean(values: Image, fraction: float) -> float:
    """Return the mean of the largest `fraction` of `values`, which may be reordered in place."""
    values = values.ravel()
    count = max(int(fraction * len(values)), 1)
    # A subsample gives a threshold below the true quantile, so few values need partitioning.
    subsample = np.sort(values[::251])
    threshold = subsample[int(len(subsample) * (1 - 1.3 * fraction - 0.002))]
    selected = np.empty_like(values)
    if (selected_count := _select_above(values, threshold, selected)) >= count:
        values = selected[:selected_count]
    values.partition(len(values) - count)
    return float(values[-count:].mean(dtype=np.float64))


@kernel
def _select_above(values: Image, threshold: float, output: Image) -> int:
    """Copy the `values` above `threshold` to `output`, without a branch. Return their count."""
    count = np.uint64(0)
    for value in values:
        output[count] = value
        count += np.uint64(value > threshold)
    return int(count)


def measure_fine_detail_ratio(luma: Plane) -> float:
    """Return the ratio of second- to first-difference energy, over the top 10% of each."""
    height, width = luma.shape
    second, first = np.empty((height - 4, width - 4), f32), np.empty((height - 6, width - 6), f32)
    _compute_difference_energies(luma, second, first)
    return float(divide_or_zero(compute_top_mean(second, 0.1), 64 * compute_top_mean(first, 0.1)))


@kernel
def _compute_difference_energies(luma: Plane, second: Image, first: Image) -> None:
    for i in range(len(second)):
        a, b, c, d, e = luma[i], luma[i + 1], luma[i + 2], luma[i + 3], luma[i + 4]
        output = second[i]
        for j in range(len(output)):
            dx = _diff2(a[j], a[j + 1], a[j + 2]) + _diff2(e[j], e[j + 1], e[j + 2])
            dx += 4 * (_diff2(b[j], b[j + 1], b[j + 2]) + _diff2(d[j], d[j + 1], d[j + 2]))
            dx += 6 * _diff2(c[j], c[j + 1], c[j + 2])
            dy = _diff2(a[j], b[j], c[j]) + _diff2(a[j + 4], b[j + 4], c[j + 4])
            dy += 4 * (_diff2(a[j + 1], b[j + 1], c[j + 1]) + _diff2(a[j + 3], b[j + 3], c[j + 3]))
            dy += 6 * _diff2(a[j + 2], b[j + 2], c[j + 2])
            output[j] = f32(np.int16(dx)) ** 2 + f32(np.int16(dy)) ** 2
    for i in range(len(first)):
        a, b, c, output = luma[i + 2, 2:], luma[i + 3, 2:], luma[i + 4, 2:], first[i]
        for j in range(len(output)):
            dx = a[j + 1] + 2 * b[j + 1] + c[j + 1] - a[j] - 2 * b[j] - c[j]
            dy = b[j] + 2 * b[j + 1] + b[j + 2] - a[j] - 2 * a[j + 1] - a[j + 2]
            output[j] = f32(np.int16(dx)) ** 2 + f32(np.int16(dy)) ** 2


@kernel
def _diff2(before: int, center: int, after: int) -> int:
    """Return the second difference."""
    return np.int16(before + after - 2 * center)  # type: ignore[return-value]


def measure_line_pair_balance(luma: Plane) -> float:
    """Compare the top 0.1% of differences within row pairs and within column pairs.

    Returns:
        The smaller energy divided by the larger.
    """
    import cv2

    rows, columns = (luma[::2], luma[1::2]), cv2.split(luma.reshape(len(luma), -1, 2))
    energies = []
    for even, odd in (rows, columns):
        counts = cv2.calcHist([cv2.absdiff(even, odd)], [0], None, [256], [0, 256]).ravel()[::-1]
        top_counts = np.diff(np.minimum(counts.cumsum(), max(even.size // 1000, 1)), prepend=0)
        energies.append(float(top_counts @ np.arange(255, -1, -1) ** 2))
    return float(divide_or_zero(min(energies), max(energies)))


def measure_corner_uniformity(responses: Image) -> float:
    """Return mean^2 / (2 * variance) of the corner `responses`, excluding the top 1%."""
    size = responses.size
    kept = int(0.99 * size)
    top_fraction, dropped = 1 - (kept - 0.5) / size, size - kept
    moments = compute_moments(responses)
    top_power = compute_top_mean(responses**2, top_fraction)
    top_mean = compute_top_mean(responses, top_fraction)
    power = (float(moments.power) * size - top_power * dropped) / kept
    mean = (float(moments.mean) * size - top_mean * dropped) / kept
    return float(divide_or_zero(0.5 * mean**2, (power - mean**2) * kept / (kept - 1)))


def measure_peak_saturation(context: FrameContext) -> float:
    """Return the mean of the top 10% of max(R, G, B) - min(R, G, B), at half size."""
    import cv2

    luma = context.derive(compute_half_luma)
    planes = np.empty((3, *luma.shape), f32)
    np.multiply(luma, 255, out=planes[0])
    for chroma, plane in zip(context.frame.get_chroma(), planes[1:], strict=True):
        taps = _ROUND_TRIP_TAPS
        cv2.sepFilter2D(chroma, cv2.CV_32F, taps, taps, plane, borderType=cv2.BORDER_REFLECT)
    return compute_top_mean(np.ptp(convert_ycbcr_to_rgb(planes), axis=0), 0.1)
