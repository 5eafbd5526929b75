"""The distribution of the phase differences between neighboring coefficients of a band."""

import math

import numpy as np

from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import FloatArray, Image

BIN_COUNT = 8192
_ANGLES = 2 * np.pi * (np.arange(BIN_COUNT) + 0.5) / BIN_COUNT
_DIRECTIONS = np.cos(_ANGLES), np.sin(_ANGLES)
_ARCTAN_SERIES = np.polynomial.Chebyshev.interpolate(
    lambda square: np.arctan(np.sqrt(square)) / np.sqrt(square) / (2 * np.pi), 7, (0, 1)
)
_ARCTAN_COEFFICIENTS = tuple(map(f32, _ARCTAN_SERIES.convert(kind=np.polynomial.Polynomial)))
"""Of arctan(x) / x in turns, as a polynomial in x ** 2 for x in [0, 1], to single precision."""


def fit_phase_concentrations(band: Image) -> tuple[float, float]:
    """Return the concentration of the horizontal and of the vertical phase differences."""
    counts = np.zeros((2, BIN_COUNT), np.int32)
    _count_differences(compute_phase(band), np.empty(band.shape[1] - 1, np.uint32), counts)
    return _fit_wrapped_cauchy(counts[0]), _fit_wrapped_cauchy(counts[1])


def compute_phase(band: Image) -> Image:
    """Return the phase of the complex64 `band`, in turns. `np.angle` takes ten times as long."""
    turns = np.empty(band.shape, np.float32)
    _write_phase(band.ravel().view(np.float32), turns.ravel())
    return turns


@kernel
def _write_phase(parts: Image, turns: Image) -> None:
    for j in range(len(turns)):
        x, y = parts[np.uint64(2 * j)], parts[np.uint64(2 * j + 1)]
        ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), f32(1e-30))
        angle = f32(0)
        for power in range(len(_ARCTAN_COEFFICIENTS) - 1, -1, -1):
            angle = angle * (ratio * ratio) + _ARCTAN_COEFFICIENTS[power]
        angle = f32(0.25) - ratio * angle if abs(y) > abs(x) else ratio * angle
        angle = f32(0.5) - angle if x < 0 else angle
        turns[j] = -angle if y < 0 else angle


@kernel
def _count_differences(turns: Image, bins: Image, counts: Image) -> None:
    """Add the horizontal and the vertical differences to the rows of `counts`. `bins` is scratch.

    As published: rows wrap around, and both differences omit the first column.
    """
    for i in range(len(turns)):
        row = turns[i, 1:]
        for axis in range(2):
            neighbors, histogram = turns[i - 1, 1:] if axis else turns[i, 0:], counts[axis]
            for j in range(len(bins)):
                bins[j] = (
                    np.int32((neighbors[j] - row[j] + f32(1)) * f32(BIN_COUNT)) & BIN_COUNT - 1
                )
            for j in range(len(bins)):
                histogram[bins[j]] += 1


def _fit_wrapped_cauchy(counts: Image) -> float:
    """Return rho, given a fine histogram of the angles."""
    norm = min(math.hypot(*_estimate_center(counts, *_DIRECTIONS)), 1)
    return norm / (1 + math.sqrt(1 - norm**2))


@kernel
def _estimate_center(counts: Image, cosines: FloatArray, sines: FloatArray) -> tuple[float, float]:
    """Return the fixed point of Kent and Tyler's reweighting (1988)."""
    x = y = 0.3
    for _ in range(1000):
        total = sum_x = sum_y = 0.0
        for k in range(BIN_COUNT):
            weight = counts[k] / max(1 - x * cosines[k] - y * sines[k], 1e-12)
            total, sum_x, sum_y = (
                total + weight,
                sum_x + weight * cosines[k],
                sum_y + weight * sines[k],
            )
        step = max(abs(sum_x / total - x), abs(sum_y / total - y))
        x, y = sum_x / total, sum_y / total
        if step < 1e-5:
            break
    return x, y
