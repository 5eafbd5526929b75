"""The complex steerable pyramid (Portilla and Simoncelli, 2000), in single precision.

`pyrtools` is not used because it works in double precision and rebuilds its masks for every image.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from vqa_rmu.types import Image

SCALE_COUNT, ORIENTATION_COUNT = 3, 6
_ORDER = ORIENTATION_COUNT - 1
_GAIN = 2 ** (_ORDER + 1) / math.sqrt(ORIENTATION_COUNT * math.comb(2 * _ORDER, _ORDER))


def build_steerable_pyramid(image: Image) -> tuple[Image, list[list[Image]]]:
    """Return the real high-pass residual, and the complex bands by scale (finest first)."""
    height, width = image.shape
    spectrum = fft.fft2(image.astype(np.float32) - np.float32(image.mean(dtype=float)))
    residual = fft.ifft2(spectrum * _build_masks(height, width, 0)[0], overwrite_x=True).real.copy()
    spectrum *= (-1j) ** _ORDER
    bands = []
    for scale in range(SCALE_COUNT):
        indices = np.ix_(_list_frequencies(height, scale), _list_frequencies(width, scale))
        cropped, masks = spectrum[indices], _build_masks(height, width, scale)[1]
        bands.append([fft.ifft2(cropped * mask, overwrite_x=True) for mask in masks])
    return residual, bands


def _list_frequencies(size: int, scale: int) -> Image:
    """Return the frequencies that remain after downsampling by `2 ** scale`, in FFT order."""
    count = -(-size // 2**scale)
    return np.asarray(fft.ifftshift(np.arange(count) - count // 2))


@lru_cache(maxsize=SCALE_COUNT)
def _build_masks(height: int, width: int, scale: int) -> tuple[Image, list[Image]]:
    """Return the mask of the high-pass residual, and that of each orientation at `scale`."""
    fy = (2 * _list_frequencies(height, scale)[:, None] / height).astype(np.float32)
    fx = (2 * _list_frequencies(width, scale) / width).astype(np.float32)
    radius = np.maximum(np.hypot(fy, fx), 1e-9)
    octave = np.log2(radius) + scale
    # One octave of raised cosine on each side of the band's center.
    band = np.cos(np.pi / 2 * np.clip(octave + 1, -1, 1)) * (np.abs(octave + 1) < 1)
    angles = np.pi * np.arange(ORIENTATION_COUNT) / ORIENTATION_COUNT
    cosines = ((fx * math.cos(angle) + fy * math.sin(angle)) / radius for angle in angles)
    oriented = [_GAIN * band * np.maximum(cosine, 0) ** _ORDER for cosine in cosines]
    return np.cos(np.pi / 2 * np.clip(octave, -1, 0)), oriented
