"""Linear filters and finite differences, in single precision."""

import cv2
import numpy as np

from vqa_rmu.types import FloatArray, Image


def build_gaussian_taps(size: int, sigma: float) -> FloatArray:
    """Return a 1-D Gaussian of `size` taps that sum to 1."""
    taps = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    return np.asarray(taps / taps.sum())


def filter_separable(image: Image, taps: FloatArray, border: int = cv2.BORDER_CONSTANT) -> Image:
    """Correlate `image` with `taps` along both axes. `border` is an OpenCV border type."""
    return np.asarray(cv2.sepFilter2D(image, cv2.CV_32F, taps, taps, borderType=border))


def filter_2d(image: Image, weights: Image) -> Image:
    """Correlate `image` with the 2-D `weights`, with zero padding."""
    return np.asarray(cv2.filter2D(image, cv2.CV_32F, weights, borderType=cv2.BORDER_CONSTANT))


def compute_magnitude(x: Image, y: Image) -> Image:
    """Return the norm of (x, y). The last bits of `cv2.magnitude` depend on memory alignment."""
    return np.asarray(np.sqrt(x * x + y * y))


def compute_mixed_difference(image: Image) -> Image:
    """Return the mixed second difference in x and y, wrapping around. Columns call it `twist`."""
    dy = image - np.roll(image, 1, axis=0)
    return np.asarray(dy - np.roll(dy, 1, axis=1))
