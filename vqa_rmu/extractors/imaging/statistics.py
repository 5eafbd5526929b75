"""Sample moments and generalized Gaussian (GGD) fits. An undefined statistic is 0."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from vqa_rmu.jit import kernel, subkernel
from vqa_rmu.types import FloatArray, Image

NEIGHBORS = ("horizontal", "vertical", "diagonal", "antidiagonal")
_NEIGHBOR_SHIFTS = np.array([(0, 1), (1, 0), (1, 1), (-1, 1)])
_NO_SHIFTS = np.zeros((0, 2), _NEIGHBOR_SHIFTS.dtype)


def divide_or_zero(numerator: FloatArray | float, denominator: FloatArray | float) -> FloatArray:
    """Return the quotient, or 0 where `denominator` is at most 1e-30 (rounding noise)."""
    is_defined = np.asarray(denominator) > 1e-30
    return np.asarray(numerator * is_defined / np.where(is_defined, denominator, 1))


def compute_correlation(first: FloatArray, second: FloatArray) -> float:
    """Return Pearson's correlation, or 0 if either argument is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    norm = np.sqrt((first**2).sum() * (second**2).sum())
    return float(divide_or_zero((first * second).sum(), norm))


def compute_sample_sd(values: FloatArray) -> FloatArray:
    """Return the sample standard deviation along axis 0, or 0 for a single value."""
    return np.asarray(values.std(axis=0, ddof=int(len(values) > 1)))


@cache
def build_shape_grid(min_shape: float = 0.2) -> tuple[FloatArray, FloatArray]:
    """Build the lookup table for GGD moment matching.

    Returns:
        The shapes from `min_shape` to 10 in steps of 0.001, and the increasing ratio
        mean(|x|)^2 / mean(x^2) of each.
    """
    shapes = np.arange(round(min_shape * 1000), 10_001) / 1000
    return shapes, np.exp(2 * _lgamma(2 / shapes) - _lgamma(1 / shapes) - _lgamma(3 / shapes))


def compute_scale_per_sd(shape: FloatArray) -> FloatArray:
    """Return the ratio of a GGD's scale parameter to its standard deviation."""
    shape = np.maximum(shape, 0.2)
    return np.asarray(np.exp((_lgamma(1 / shape) - _lgamma(3 / shape)) / 2))


def _lgamma(values: FloatArray) -> FloatArray:
    return np.reshape([math.lgamma(value) for value in np.ravel(values).tolist()], np.shape(values))


def _find_shape_index(ratio: FloatArray) -> Image:
    ratios = build_shape_grid()[1]
    upper = np.searchsorted(ratios[1:-1], ratio) + 1
    return np.asarray(upper - (ratio - ratios[upper - 1] <= ratios[upper] - ratio))


@dataclass(frozen=True)
class Moments:
    """The moments of one sample, or of each sample in an array."""

    means: FloatArray
    """Along the last axis: x, |x|, x^3, x^4, then x^2 and 1 where x < 0, and where x > 0."""

    def __getitem__(self, index: int) -> "Moments":
        return Moments(self.means[..., index, :])

    @property
    def mean(self) -> FloatArray:
        return self.means[..., 0]

    @property
    def power(self) -> FloatArray:
        """The mean square."""
        return self.means[..., 4] + self.means[..., 6]

    @property
    def rms(self) -> FloatArray:
        return np.sqrt(self.power)

    @property
    def variance(self) -> FloatArray:
        variance = self.power - self.mean**2
        return np.asarray(variance * (variance > 1e-6 * self.power))  # Sums are single precision.

    @property
    def skewness(self) -> FloatArray:
        third = self.means[..., 2] - 3 * self.mean * self.power + 2 * self.mean**3
        return divide_or_zero(third, self.variance**1.5)

    @property
    def kurtosis(self) -> FloatArray:
        mean, cubes, fourths = self.mean, self.means[..., 2], self.means[..., 3]
        fourth = fourths - 4 * mean * cubes + 6 * mean**2 * self.power - 3 * mean**4
        return divide_or_zero(fourth, self.variance**2)

    @property
    def shape(self) -> FloatArray:
        """The shape parameter of the zero-mean GGD."""
        shapes = build_shape_grid()[0]
        return np.asarray(shapes[_find_shape_index(self._moment_ratio)] * (self.power > 1e-30))

    @property
    def left_variance(self) -> FloatArray:
        return divide_or_zero(self.means[..., 4], self.means[..., 5])

    @property
    def right_variance(self) -> FloatArray:
        return divide_or_zero(self.means[..., 6], self.means[..., 7])

    def fit_asymmetric_ggd(self) -> FloatArray:
        """Return the shape, mean, left variance and right variance, along the last axis."""
        variances = self.left_variance, self.right_variance
        left, right = np.sqrt(variances)
        skew = divide_or_zero((left**3 + right**3) * (left + right), (left**2 + right**2) ** 2)
        shapes, ratios = build_shape_grid()
        index = _find_shape_index(self._moment_ratio * skew)
        mean = (right - left) * np.sqrt(ratios[index])
        return np.stack([shapes[index] * (skew > 0), mean, *variances], axis=-1)

    @property
    def _moment_ratio(self) -> FloatArray:
        return divide_or_zero(self.means[..., 1] ** 2, self.power)


def compute_moments(images: Image) -> Moments:
    """Return the moments of a float32 image, or of each image in a stack."""
    return _compute_product_moments(images, _NO_SHIFTS)[0]


def compute_centered_moments(image: Image) -> Moments:
    """Return the moments of `image` minus its mean."""
    return compute_moments(image - np.float32(image.mean(dtype=np.float64)))


def compute_neighbor_moments(images: Image) -> Moments:
    """Return the moments of the pixels (index 0) and of their products with `NEIGHBORS` (1 to 4).

    Neighbors wrap around the borders.
    """
    return _compute_product_moments(images, _NEIGHBOR_SHIFTS)


def _compute_product_moments(images: Image, shifts: Image) -> Moments:
    *batch_shape, height, width = images.shape
    stack = np.ascontiguousarray(images, np.float32).reshape(-1, height, width)
    sums = np.zeros((len(stack), 1 + len(shifts), 8))
    _sum_shifted_products(stack, shifts, np.ones(width, np.float32), sums)
    return Moments(sums.reshape(*batch_shape, -1, 8) / (height * width))


@kernel
def _sum_shifted_products(stack: Image, shifts: Image, ones: Image, sums: FloatArray) -> None:
    count, height, width = stack.shape
    for n in range(count):
        for i in range(height):
            row = stack[n, i]
            _accumulate_moments(row, ones, sums[n, 0])
            for k in range(len(shifts)):
                other, dx = stack[n, (i - shifts[k, 0]) % height], shifts[k, 1]
                _accumulate_moments(row[dx:], other, sums[n, k + 1])
                _accumulate_moments(row[:dx], other[width - dx :], sums[n, k + 1])


@subkernel
def _accumulate_moments(a: Image, b: Image, sums: FloatArray) -> None:
    """Add the terms of `Moments.means` for the products `a * b` to `sums`."""
    zero, one = np.float32(0), np.float32(1)
    total = absolute = cubes = fourths = left = left_count = right = right_count = zero
    for j in range(len(a)):
        x = a[j] * b[j]
        square = x * x
        total += x
        absolute += abs(x)
        cubes += square * x
        fourths += square * square
        left += square if x < 0 else zero
        left_count += one if x < 0 else zero
        right += square if x > 0 else zero
        right_count += one if x > 0 else zero
    terms = total, absolute, cubes, fourths, left, left_count, right, right_count
    for k, term in enumerate(terms):
        sums[k] += term
