"""TLVQM's Sobel gradient."""

from typing import Any

import numpy as np

from vqa_rmu.jit import exact_kernel, exact_subkernel, f32, kernel
from vqa_rmu.types import Image


@exact_subkernel
def apply_sobel(above: Image, row: Image, below: Image, j: int) -> tuple[Any, Any]:
    """Return (dy, dx) at column `j + 1`. The order of the terms decides ties between matches."""
    dy = below[j + 2] - above[j + 2] + f32(2) * below[j + 1] - f32(2) * above[j + 1]
    dx = below[j + 2] + f32(2) * row[j + 2] + above[j + 2] - below[j] - f32(2) * row[j]
    return (dy + below[j] - above[j]) * f32(1 / 8), (dx - above[j]) * f32(1 / 8)


def compute_gradients(image: Image) -> Image:
    """Return dy and dx, of shape (2, height, width), with 0 on the one-pixel border."""
    planes = np.empty((2, *image.shape), image.dtype)
    planes[:, 0] = planes[:, -1] = 0
    _fill_gradients(image, planes)
    return planes


@exact_kernel
def _fill_gradients(image: Image, planes: Image) -> None:
    for i in range(1, len(image) - 1):
        above, row, below = image[i - 1], image[i], image[i + 1]
        dy, dx = planes[0, i], planes[1, i]
        dy[0] = dx[0] = 0
        for j in range(len(row) - 2):
            dy[j + 1], dx[j + 1] = apply_sobel(above, row, below, j)
        dy[-1] = dx[-1] = 0


@kernel
def compute_gradient_sd(image: Image) -> float:
    """Return the standard deviation of the gradient magnitude, which is 0 on a 4-pixel border."""
    total = power = 0.0
    for i in range(4, len(image) - 4):
        above, row, below = image[i - 1, 3:], image[i, 3:], image[i + 1, 3:]
        magnitudes = squares = f32(0)
        for j in range(len(row) - 5):
            dy, dx = apply_sobel(above, row, below, j)
            square = dy * dy + dx * dx
            magnitudes += np.sqrt(square)
            squares += square
        total += magnitudes
        power += squares
    return np.sqrt(max(power - total * total / image.size, 0.0) / (image.size - 1))  # type: ignore[no-any-return]
