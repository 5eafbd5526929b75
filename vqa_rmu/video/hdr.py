"""Tone-maps PQ and HLG to SDR, following ITU-R BT.2100 and BT.2408."""

from functools import cache

import numpy as np

from vqa_rmu.types import FloatArray, Image, Plane
from vqa_rmu.video.frame import Chroma, ColorMatrix

PQ, HLG = 16, 18  # Transfer characteristics, as numbered in ITU-T H.273.
REFERENCE_WHITE_NITS = 203
KNEE = 0.7
"""Linear light above this fraction of reference white is compressed."""
BT709_PRIMARIES, BT2020_PRIMARIES = 1, 9
D65_WHITE = (0.3127, 0.3290)
CHROMATICITIES = {
    BT709_PRIMARIES: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    5: ((0.640, 0.330), (0.290, 0.600), (0.150, 0.060)),
    **dict.fromkeys((6, 7), ((0.630, 0.340), (0.310, 0.595), (0.155, 0.070))),
    BT2020_PRIMARIES: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    **dict.fromkeys((11, 12), ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))),
}
"""CIE (x, y) of red, green and blue, by H.273 `ColourPrimaries`. 11 and 12 are P3."""


def _compute_rgb_to_xyz(primaries: int) -> FloatArray:
    points = np.array([(x, y, 1 - x - y) for x, y in (*CHROMATICITIES[primaries], D65_WHITE)])
    basis, white = points[:3].T, points[3] / points[3, 1]
    return np.asarray(basis * np.linalg.solve(basis, white))


@cache
def compute_gamut_matrix(primaries: int) -> FloatArray:
    """Return the matrix from linear RGB in `primaries` to BT.709. Unknown values mean BT.2020.

    It is rounded to the four decimals that ITU-R BT.2407 gives.

    >>> compute_gamut_matrix(BT2020_PRIMARIES)[0].tolist()
    [1.6605, -0.5876, -0.0728]
    """
    source = _compute_rgb_to_xyz(primaries if primaries in CHROMATICITIES else BT2020_PRIMARIES)
    return np.asarray(np.linalg.solve(_compute_rgb_to_xyz(BT709_PRIMARIES), source).round(4))


def _decode_transfer(signal: Image, transfer: int) -> FloatArray:
    """Return the linear display light of a PQ or HLG `signal`, where 1 is reference white."""
    signal = np.clip(signal, 0, 1)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, highlights) ** 1.2
    return np.asarray(nits / REFERENCE_WHITE_NITS)


def _tone_map_light(light: FloatArray) -> FloatArray:
    """Return the gamma-encoded SDR signal of `light`. Highlights above `KNEE` roll off."""
    excess = np.maximum(light - KNEE, 0)
    compressed = np.clip(light, 0, KNEE) + (1 - KNEE) * excess / (excess + 1 - KNEE)
    return np.asarray(compressed ** (1 / 2.4))


@cache
def create_luma_table(
    transfer: int, black_level: float, white_level: float, entry_count: int
) -> Plane:
    """Return a lookup table from HDR luma code values to limited-range SDR luma.

    Each pixel is treated as gray, so that the mapping depends on luma alone.
    """
    signal = (np.arange(entry_count) - black_level) / (white_level - black_level)
    return np.rint(16 + 219 * _tone_map_light(_decode_transfer(signal, transfer))).astype(np.uint8)


def tone_map_chroma(
    y: Image, cb: Image, cr: Image, transfer: int, primaries: int, matrix: ColorMatrix
) -> Chroma:
    """Return BT.709 Cb and Cr from HDR planes of one size: `y` in 0..1, `cb` and `cr` about 0."""
    kr, kb = matrix
    cr_to_red, cb_to_blue = 2 - 2 * kr, 2 - 2 * kb
    cb_to_green = round(kb * cb_to_blue / (1 - kr - kb), 5)
    cr_to_green = round(kr * cr_to_red / (1 - kr - kb), 5)
    rgb = np.stack(
        [y + cr_to_red * cr, y - cb_to_green * cb - cr_to_green * cr, y + cb_to_blue * cb]
    )
    gamut_matrix = compute_gamut_matrix(primaries).astype(np.float32)
    light = np.tensordot(gamut_matrix, _decode_transfer(rgb, transfer), 1)
    red, green, blue = _tone_map_light(light)
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return (
        np.rint(128 + 224 * (blue - luma) / 1.8556).astype(np.uint8),
        np.rint(128 + 224 * (red - luma) / 1.5748).astype(np.uint8),
    )
