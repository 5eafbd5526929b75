"""The Lab gradient of a frame, and the features computed directly from it."""

from dataclasses import dataclass

import numpy as np

from vqa_rmu.extractors.imaging.statistics import divide_or_zero
from vqa_rmu.extractors.tlvqm.gradient import apply_sobel
from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import FloatArray, Image


@dataclass(frozen=True)
class SpatialActivity:
    gradient: Image
    """The gradient magnitude over the three Lab channels."""
    row_profile: FloatArray
    """Each row's mean excess of vertical over horizontal gradient."""
    column_profile: FloatArray
    """Each column's mean excess of horizontal over vertical gradient."""
    chroma_level: float


def compute_activity(lab: Image) -> SpatialActivity:
    """Compute the gradient and its profiles from `lab`, of shape (3, height, width)."""
    _, height, width = lab.shape
    gradient = np.empty((height, width), f32)
    gradient[[0, -1]] = gradient[:, [0, -1]] = 0
    rows, columns = np.zeros(height), np.zeros(width, f32)
    chroma_power = _compute_lab_gradient(lab, np.zeros((2, width), f32), gradient, rows, columns)
    chroma_level = np.sqrt(chroma_power / gradient.size) / 50
    return SpatialActivity(gradient, rows / width, columns.astype(float) / -height, chroma_level)


@kernel
def _compute_lab_gradient(
    lab: Image, lines: Image, gradient: Image, rows: FloatArray, columns: Image
) -> float:
    """Fill `gradient` and the profile sums `rows` and `columns`. Return the sum of a^2 + b^2."""
    height, width = gradient.shape
    energy_y, energy_x, chroma_power = lines[0], lines[1], 0.0
    for i in range(height):
        a, b, power = lab[1, i], lab[2, i], f32(0)
        for j in range(width):
            power += a[j] * a[j] + b[j] * b[j]
        chroma_power += power
        if i == 0 or i == height - 1:
            continue
        for channel in range(3):
            above, row, below = lab[channel, i - 1], lab[channel, i], lab[channel, i + 1]
            carry, weight = f32(channel > 0), f32(1 / 50**2 if channel else 1 / 100**2)
            for j in range(width - 2):
                dy, dx = apply_sobel(above, row, below, j)
                energy_y[j] = carry * energy_y[j] + weight * dy * dy
                energy_x[j] = carry * energy_x[j] + weight * dx * dx
        output, excess = gradient[i], f32(0)
        for j in range(width - 2):
            output[j + 1] = np.sqrt(energy_y[j] + energy_x[j])
            difference = np.sqrt(energy_y[j]) - np.sqrt(energy_x[j])
            excess += difference
            columns[j + 1] += difference
        rows[i] = excess
    return chroma_power


def compute_mean_and_sd(image: Image) -> tuple[float, float]:
    """Return the mean and the sample standard deviation, accumulated in double precision."""
    total, power = _sum_values_and_squares(image)
    return total / image.size, np.sqrt(max(power - total**2 / image.size, 0) / (image.size - 1))


@kernel
def _sum_values_and_squares(image: Image) -> tuple[float, float]:
    total = power = 0.0
    for i in range(len(image)):
        row = image[i]
        for j in range(len(row)):
            value = np.float64(row[j])
            total += value
            power += value * value
    return total, power


def measure_gradient(gradient: Image, is_unclipped: Image) -> list[float]:
    """Return columns 46-49. Where `is_unclipped` is set, a gradient under 0.01 counts as 0."""
    is_strong = gradient >= 0.01
    mean, sd = compute_mean_and_sd(gradient * (is_strong | ~is_unclipped))
    is_strong &= is_unclipped
    weights = gradient * is_strong
    total, count = weights.sum(dtype=float), int(np.count_nonzero(is_strong)) or 1
    y, x = ((np.arange(1, size + 1) / size - 0.5).astype(f32) for size in gradient.shape)
    center = np.hypot(weights.sum(axis=1) @ y, weights.sum(axis=0) @ x)
    moment, power = _sum_values_and_squares(weights * np.sqrt(y[:, None] ** 2 + x**2))
    radial_spread = np.sqrt(divide_or_zero(max(power - moment**2 / count, 0), total))
    return [mean, sd, float(divide_or_zero(center, total)), float(radial_spread)]


def measure_block_grid(activity: SpatialActivity) -> list[float]:
    """Return columns 57-59: the periodicity that block coding leaves in the two profiles."""
    profiles = [
        np.pad(profile[2:-2], (0, 22))
        for profile in (activity.row_profile, activity.column_profile)
    ]
    curves = [np.correlate(profile, profile[:-22]) for profile in profiles]
    minima, rises, heights = [curve[0] for curve in curves], [0.0, 0.0], [0.0, 0.0]
    if min(minima) < 1e-14:
        return [0.0, 0.0, 0.0]
    peak_count = period = 0
    for lag in range(1, 22):
        for axis, curve in enumerate(curves):
            previous, value, following = curve[lag - 1 : lag + 2]
            if previous > value < following:
                minima[axis] = min(minima[axis], value)
            elif previous < value > following:
                peak_count += 1
                if value - minima[axis] > rises[axis]:
                    # As published: the two profiles share one period.
                    rises[axis], heights[axis], period = value - minima[axis], value, lag
    strength = max(rises[axis] / curves[axis][0] * (heights[axis] > 0) for axis in range(2))
    return [np.sqrt(strength), period / 21, peak_count / 42]
