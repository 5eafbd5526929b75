"""Local contrast normalization (MSCN), the first step of BRISQUE, NIQE and FRIQUEE."""

import numpy as np

from vqa_rmu.jit import exact_kernel, exact_subkernel, fma
from vqa_rmu.types import FloatArray, Image

# The 7 x 7 Gaussian with sigma 7/6. In flat areas the last digits decide the sign of the residual,
# and therefore the side of BRISQUE's asymmetric fit on which a pixel is counted.
_TAPS_Y = (
    *(0.01256020046847462, 0.07882796468173003, 0.23729607711717063, 0.34263151546524945),
    *(0.23729607711717063, 0.07882796468173003, 0.012560200468474616),
)
_TAPS_X = (
    *(0.012560200468474614, 0.07882796468173, 0.2372960771171706, 0.3426315154652494),
    *(0.2372960771171706, 0.07882796468173002, 0.012560200468474614),
)


def normalize_contrast(image: Image, *, keep_sigma: bool = True) -> tuple[Image, Image]:
    """Normalize `image` by its local mean and standard deviation, with zero padding.

    Returns:
        `(image - mean) / (1 + sigma)`, and `sigma`, which has only its last row unless
        `keep_sigma` is set.
    """
    height, width = image.shape
    normalized = np.empty((height, width), np.float32)
    sigma = np.empty((height if keep_sigma else 1, width), np.float32)
    _normalize_rows(image, np.zeros((10, width + 6)), normalized, sigma)
    return normalized, sigma


@exact_subkernel
def _apply_taps(taps: tuple[float, ...], x: tuple[float, ...]) -> float:
    total = fma(taps[4], x[4], fma(taps[5], x[5], taps[6] * x[6]))
    total = fma(taps[2], x[2], fma(taps[3], x[3], total))
    return fma(taps[0], x[0], fma(taps[1], x[1], total))  # type: ignore[no-any-return]


@exact_kernel
def _normalize_rows(image: Image, lines: FloatArray, normalized: Image, sigma: Image) -> None:
    """`lines` is a ring buffer of eight rows, then the column means of I and of I squared."""
    height, width = image.shape
    m, s = lines[8], lines[9]
    for i in range(-3, height):
        newest = lines[(i + 3) % 8]
        if i + 3 < height:
            source = image[i + 3]
            for j in range(width):
                newest[j] = source[j]
        else:
            for j in range(width):
                newest[j] = 0
        if i < 0:
            continue
        a, b, c, d = lines[(i - 3) % 8], lines[(i - 2) % 8], lines[(i - 1) % 8], lines[i % 8]
        e, f, g = lines[(i + 1) % 8], lines[(i + 2) % 8], newest
        for j in range(width):
            x0, x1, x2, x3, x4, x5, x6 = a[j], b[j], c[j], d[j], e[j], f[j], g[j]
            m[j + 3] = _apply_taps(_TAPS_Y, (x0, x1, x2, x3, x4, x5, x6))
            s[j + 3] = _apply_taps(
                _TAPS_Y, (x0 * x0, x1 * x1, x2 * x2, x3 * x3, x4 * x4, x5 * x5, x6 * x6)
            )
        output, deviations = normalized[i], sigma[i % len(sigma)]
        for j in range(width):
            mean = _apply_taps(
                _TAPS_X, (m[j], m[j + 1], m[j + 2], m[j + 3], m[j + 4], m[j + 5], m[j + 6])
            )
            power = _apply_taps(
                _TAPS_X, (s[j], s[j + 1], s[j + 2], s[j + 3], s[j + 4], s[j + 5], s[j + 6])
            )
            deviation = np.sqrt(np.float32(abs(power - mean * mean)))
            output[j] = np.float32(d[j] - mean) / (np.float32(1) + deviation)
            deviations[j] = deviation
