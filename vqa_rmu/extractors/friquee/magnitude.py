"""Divisive normalization of pyramid bands, and the distribution of the resulting magnitudes."""

import math

import cv2
import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from vqa_rmu.extractors.friquee.pyramid import ORIENTATION_COUNT
from vqa_rmu.jit import f32, kernel, subkernel
from vqa_rmu.types import FloatArray, Image

_LOG_RANGE, _BIN_COUNT = (-24.0, 16.0), 16_000
_MIN_BETA, _MAX_BETA = 0.05, 20.0


def compute_normalized_magnitude(band: Image, magnitudes: Image, orientation: int) -> Image:
    """Divide each coefficient by the Mahalanobis norm of its neighborhood; return the magnitude.

    Args:
        band: The complex coefficients.
        magnitudes: A plane for each orientation, then one for the parent band if there is one.
        orientation: The plane of `band`. It gives 3 x 3 neighbors, and each other plane gives one.
    """
    neighbors = np.array(
        [(orientation, i, j) for i in range(3) for j in range(3)]
        + [(plane, 1, 1) for plane in range(len(magnitudes)) if plane != orientation]
    )
    norm = np.zeros(np.subtract(band.shape, 2), np.float32)
    gram = np.zeros((len(neighbors), len(neighbors)))
    _accumulate_gram_matrix(magnitudes, neighbors, gram)
    variances, axes = np.linalg.eigh(gram / norm.size)
    is_usable = variances > max(1e-7 * variances[-1], 1e-20)
    # As published: the other orientations are not counted.
    count = 9 + len(magnitudes) - ORIENTATION_COUNT
    whitening = (axes[:, is_usable] / np.sqrt(variances[is_usable] * count)).T
    # The triangular factor gives the same norms with half the products.
    triangle = np.ascontiguousarray(np.linalg.qr(whitening, mode="r"), np.float32)
    _accumulate_squared_norms(magnitudes, neighbors, triangle, np.empty_like(norm[0]), norm)
    inner = band[1:-1, 1:-1]
    normalized = np.subtract(inner, inner.mean(), order="C")
    _divide_by_root(normalized.view(np.float32).ravel(), norm.ravel())
    normalized -= normalized.mean()
    return np.asarray(np.abs(normalized, out=norm))


@kernel
def _divide_by_root(parts: Image, squares: Image) -> None:
    """Divide each (real, imaginary) pair of `parts` by the root of its square, or zero it."""
    for j in range(len(squares)):
        gain = f32(1) / np.sqrt(squares[j]) if squares[j] > 0 else f32(0)
        parts[np.uint64(2 * j)] *= gain
        parts[np.uint64(2 * j + 1)] *= gain


@subkernel
def _get_row(magnitudes: Image, neighbors: Image, index: int, row: int) -> Image:
    """Return neighbor `index` of each coefficient of `row`. The last one stands for any later."""
    index = min(index, len(neighbors) - 1)
    return magnitudes[neighbors[index, 0], row + neighbors[index, 1], neighbors[index, 2] :]


@kernel
def _accumulate_gram_matrix(magnitudes: Image, neighbors: Image, gram: FloatArray) -> None:
    """Add the lower triangle of the neighbors' Gram matrix to `gram`, three columns at a time."""
    for row in range(magnitudes.shape[1] - 2):
        for i in range(len(neighbors)):
            first = _get_row(magnitudes, neighbors, i, row)
            for k in range(0, i + 1, 3):
                a = _get_row(magnitudes, neighbors, k, row)
                b = _get_row(magnitudes, neighbors, k + 1, row)
                c = _get_row(magnitudes, neighbors, k + 2, row)
                sum_a = sum_b = sum_c = f32(0)
                for j in range(magnitudes.shape[2] - 2):
                    sum_a += first[j] * a[j]
                    sum_b += first[j] * b[j]
                    sum_c += first[j] * c[j]
                for step in range(min(i + 1 - k, 3)):
                    gram[i, k + step] += (sum_a, sum_b, sum_c)[step]


@kernel
def _accumulate_squared_norms(
    magnitudes: Image, neighbors: Image, triangle: Image, line: Image, output: Image
) -> None:
    """Add the squared norm of `triangle` times each neighborhood to `output`. `line` is scratch."""
    count = len(neighbors)
    for row in range(len(output)):
        squares = output[row]
        for i in range(len(triangle)):
            for k in range(i, count, 3):
                a, weight_a = _get_row(magnitudes, neighbors, k, row), triangle[i, k]
                b = _get_row(magnitudes, neighbors, k + 1, row)
                c = _get_row(magnitudes, neighbors, k + 2, row)
                weight_b = triangle[i, k + 1] if k + 1 < count else f32(0)
                weight_c = triangle[i, k + 2] if k + 2 < count else f32(0)
                for j in range(len(line)):
                    total = line[j] if k > i else f32(0)
                    line[j] = total + weight_a * a[j] + weight_b * b[j] + weight_c * c[j]
            for j in range(len(line)):
                squares[j] += line[j] * line[j]


def compute_log_histogram(magnitudes: Image) -> FloatArray:
    """Return a histogram of log(magnitudes), fine enough to replace the sample in a fit."""
    logs = np.log(magnitudes + 1e-30)
    return cv2.calcHist([logs], [0], None, [_BIN_COUNT], _LOG_RANGE).ravel().astype(float)


def fit_magnitudes(histogram: FloatArray) -> tuple[float, float]:
    """Fit the density r exp(-(r / alpha) ** beta) to a `compute_log_histogram` result.

    Returns:
        The maximum-likelihood log(alpha) and beta; both are 0 if under two bins are occupied.
    """
    (occupied,) = histogram.nonzero()
    if len(occupied) < 2:
        return 0.0, 0.0
    logs = _LOG_RANGE[0] + (occupied + 0.5) * (_LOG_RANGE[1] - _LOG_RANGE[0]) / _BIN_COUNT
    probabilities = histogram[occupied] / histogram.sum()

    def compute_log_alpha(beta: float) -> float:
        return math.log(beta / 2 * (probabilities @ np.exp(beta * logs))) / beta

    def compute_slope(beta: float) -> float:
        weights = probabilities * np.exp(beta * logs)
        mean_log = weights @ logs / weights.sum()
        return float(0.5 + digamma(2 / beta) / beta + compute_log_alpha(beta) - mean_log)

    if compute_slope(_MIN_BETA) > 0 > compute_slope(_MAX_BETA):
        beta = brentq(compute_slope, _MIN_BETA, _MAX_BETA)
    else:
        beta = _MAX_BETA if compute_slope(_MAX_BETA) > 0 else _MIN_BETA
    return compute_log_alpha(beta), beta
