"""MATLAB's antialiased bicubic resize. OpenCV's bicubic has other taps and no antialiasing."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.jit import exact_kernel, exact_subkernel, kernel
from vqa_rmu.types import FloatArray, Image


def _evaluate_cubic(t: FloatArray) -> FloatArray:
    t = np.abs(t)
    outer = np.where(t < 2, ((-0.5 * t + 2.5) * t - 4) * t + 2, 0)
    return np.where(t <= 1, (1.5 * t - 2.5) * t * t + 1, outer)


DOWNSAMPLE_TAPS = _evaluate_cubic((np.arange(8) - 3.5) / 2) / 2
UPSAMPLE_TAPS = _evaluate_cubic(np.arange(4) - 1.75).astype(np.float32)
# Unsigned offsets: Numba checks a signed index for wraparound, which prevents vectorization.
_1, _2, _3, _4, _5, _6, _7 = np.arange(1, 8, dtype=np.uint64)


def downsample(image: Image, dtype: DTypeLike = np.float32, gain: float = 1.0) -> Image:
    """Return `image` at half size (rounded up), multiplied by `gain` and computed in `dtype`."""
    height, width = ((side + 1) // 2 for side in image.shape)
    output, line = np.empty((height, width), dtype), np.empty(2 * width + 6, dtype)
    taps_y, taps_x = DOWNSAMPLE_TAPS.astype(dtype), (DOWNSAMPLE_TAPS * gain).astype(dtype)
    _downsample_kernel(image, taps_y, taps_x, line, output)
    return output


def compute_half_luma(context: FrameContext) -> Image:
    """Return the frame's luma at half size, scaled to [0, 1]."""
    return downsample(context.luma, gain=1 / 255)


def upsample_into(image: Image, output: Image) -> None:
    """Write `image` at double size to the float32 array `output`."""
    _upsample_rows(image, np.empty(image.shape[1] + 4, np.float32), output)


def resize_image(image: Image, shape: tuple[int, ...], scale: float | None = None) -> Image:
    """Resize the floating-point `image` to `shape`. `scale` defaults to each axis's own ratio."""
    for size in reversed(shape):
        image = np.ascontiguousarray(image.T)
        matrix = _build_resize_matrix(len(image), size, scale or size / len(image))
        # A complex image is viewed as pairs of reals, which takes half the products.
        image = (matrix @ image.view(image.real.dtype)).view(image.dtype)
    return image


@lru_cache(maxsize=8)
def _build_resize_matrix(input_size: int, size: int, ratio: float) -> Any:
    """Return the sparse (size, input_size) matrix that resizes one axis."""
    from scipy.sparse import csr_array

    shrink = min(ratio, 1)
    centers = (np.arange(size)[:, None] + 0.5) / ratio - 0.5
    sources = np.floor(centers - 2 / shrink) + np.arange(math.ceil(4 / shrink) + 2)
    weights = _evaluate_cubic(shrink * (centers - sources))
    weights /= weights.sum(axis=1, keepdims=True)
    reflected = sources.astype(int) % (2 * input_size)
    reflected = np.minimum(reflected, 2 * input_size - 1 - reflected)
    rows = np.arange(size).repeat(sources.shape[1])
    entries = weights.ravel().astype(np.float32), (rows, reflected.ravel())
    matrix = csr_array(entries, shape=(size, input_size))
    matrix.eliminate_zeros()
    return matrix


@exact_subkernel
def reflect_index(index: int, size: int) -> int:
    """Map `index` into range(size) by symmetric padding."""
    return -1 - index if index < 0 else min(index, 2 * size - 1 - index)


@exact_subkernel
def downsample_into(image: Image, taps_y: Image, taps_x: Image, line: Image, output: Image) -> None:
    """Write `image` at half size to `output`. `line` is a scratch row.

    Filters vertically, then horizontally, with taps in ascending order: TLVQM's ties depend on it.
    """
    height, width = image.shape
    v0, v1, v2, v3 = taps_y[0], taps_y[1], taps_y[2], taps_y[3]
    h0, h1, h2, h3 = taps_x[0], taps_x[1], taps_x[2], taps_x[3]
    inner = line[3:]
    for i in range(output.shape[0]):
        a, b = image[reflect_index(2 * i - 3, height)], image[reflect_index(2 * i - 2, height)]
        c, d = image[reflect_index(2 * i - 1, height)], image[2 * i]
        e, f = image[reflect_index(2 * i + 1, height)], image[reflect_index(2 * i + 2, height)]
        g, h = image[reflect_index(2 * i + 3, height)], image[reflect_index(2 * i + 4, height)]
        for j in range(width):
            upper = v0 * a[j] + v1 * b[j] + v2 * c[j] + v3 * d[j]
            inner[j] = upper + v3 * e[j] + v2 * f[j] + v1 * g[j] + v0 * h[j]
        line[0], line[1], line[2] = inner[2], inner[1], inner[0]
        for j in range(width, len(inner)):
            inner[j] = inner[2 * width - 1 - j]
        row = output[i]
        for j in range(len(row)):
            k = np.uint64(2 * j)
            left = h0 * line[k] + h1 * line[k + _1] + h2 * line[k + _2] + h3 * line[k + _3]
            left = left + h3 * line[k + _4] + h2 * line[k + _5]
            row[j] = left + h1 * line[k + _6] + h0 * line[k + _7]


_downsample_kernel = exact_kernel(downsample_into)


@kernel
def _upsample_rows(image: Image, line: Image, output: Image) -> None:
    height, width = image.shape
    w0, w1, w2, w3 = UPSAMPLE_TAPS[0], UPSAMPLE_TAPS[1], UPSAMPLE_TAPS[2], UPSAMPLE_TAPS[3]
    inner = line[2:]
    for i in range(2 * height):
        center, side = i // 2, 1 if i % 2 else -1
        a = image[reflect_index(center + 2 * side, height)]
        b = image[reflect_index(center + side, height)]
        c, d = image[center], image[reflect_index(center - side, height)]
        for j in range(width):
            inner[j] = w0 * a[j] + w1 * b[j] + w2 * c[j] + w3 * d[j]
        line[0], line[1] = inner[1], inner[0]
        inner[width], inner[width + 1] = inner[width - 1], inner[width - 2]
        row = output[i]
        for j in range(width):
            k = np.uint64(2 * j)
            row[k] = w0 * line[j] + w1 * line[j + 1] + w2 * line[j + 2] + w3 * line[j + 3]
            row[k + _1] = w3 * line[j + 1] + w2 * line[j + 2] + w1 * line[j + 3] + w0 * line[j + 4]
