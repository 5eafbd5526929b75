"""CW-SSIM (Sampat et al., 2009) between two complex bands."""

import numpy as np

from vqa_rmu.extractors.imaging.filters import build_gaussian_taps
from vqa_rmu.extractors.imaging.resize import resize_image
from vqa_rmu.jit import f32, kernel, subkernel
from vqa_rmu.types import Image

WINDOW_SIDE = 7


def compute_cw_ssim(small: Image, large: Image) -> float:
    """Return the similarity of two complex64 bands, weighted toward the frame's center."""
    resized = small if small.shape == large.shape else resize_image(small, large.shape)
    weights_y, weights_x = (
        build_gaussian_taps(side - WINDOW_SIDE + 1, len(large) / 4).astype(np.float32)
        for side in large.shape
    )
    first, second = (np.ascontiguousarray(band).view(np.float32) for band in (resized, large))
    terms = np.empty((3, WINDOW_SIDE + 2, large.shape[1]), np.float32)
    return float(_pool_similarity(first, second, weights_y, weights_x, terms))


@subkernel
def _sum_window(rows: Image, column_sums: Image, sums: Image) -> None:
    """Fill `sums` with the sum of each square window of the first WINDOW_SIDE `rows`."""
    for j in range(len(column_sums)):
        total = f32(0)
        for i in range(WINDOW_SIDE):
            total += rows[i, j]
        column_sums[j] = total
    for j in range(len(sums) - WINDOW_SIDE + 1):
        total = f32(0)
        for k in range(WINDOW_SIDE):
            total += column_sums[np.uint64(j + k)]
        sums[j] = total


@kernel
def _pool_similarity(
    first: Image, second: Image, weights_y: Image, weights_x: Image, terms: Image
) -> float:
    """`first` and `second` interleave real and imaginary parts.

    `terms` is scratch for the correlation's two parts and for the energy. Each has a ring buffer
    of WINDOW_SIDE rows, their column sums, and their window sums.
    """
    pooled = 0.0
    for i in range(len(first)):
        a, b, slot = first[i], second[i], i % WINDOW_SIDE
        real, imaginary, energy = terms[0, slot], terms[1, slot], terms[2, slot]
        for j in range(len(real)):
            x, y = np.uint64(2 * j), np.uint64(2 * j + 1)
            a_x, a_y, b_x, b_y = a[x], a[y], b[x], b[y]
            real[j], imaginary[j] = a_x * b_x + a_y * b_y, a_y * b_x - a_x * b_y
            energy[j] = a_x * a_x + a_y * a_y + b_x * b_x + b_y * b_y
        if i < WINDOW_SIDE - 1:
            continue
        for term in range(3):
            _sum_window(terms[term], terms[term, WINDOW_SIDE], terms[term, WINDOW_SIDE + 1])
        real, imaginary, energy, total = terms[0, -1], terms[1, -1], terms[2, -1], f32(0)
        for j in range(len(weights_x)):
            scale = f32(2) / (energy[j] + f32(1e-20))
            similarity = np.sqrt((scale * real[j]) ** 2 + (scale * imaginary[j]) ** 2)
            total += weights_x[j] * min(similarity, f32(1))
        pooled += weights_y[i - WINDOW_SIDE + 1] * total
    return pooled
