"""The log power of small patches, by frequency band.

Upscaling empties the top bands everywhere. An encoder empties them patch by patch, low-contrast
patches first and oblique bands before axial ones. Noise fills them in flat areas.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.defects.texture import compute_quarter_luma
from vqa_rmu.types import FloatArray, Image

MAX_PATCH_COUNT = 500
POWER_FLOOR = 0.002
"""Well below the noise of 8-bit quantization, so that a patch without that noise is distinct."""
CONTRAST_LEVELS = {"faint": 1, "clear": 3, "bold": 5}
"""The log power in the first ring of a patch of each contrast."""
CONTRAST_BANDS = [2, 3, 4, 5, 8, 9]
"""The bands reported for each contrast level: those of rings 2, 3 and 5."""


class _FilterBank:
    """Square frequency rings, which match a scaler's cutoff, each split into axial and oblique."""

    def __init__(self, patch_size: int, ring_edges: tuple[int, ...]) -> None:
        positions = np.arange(patch_size) + 0.5 - patch_size / 2
        cycles = np.arange(patch_size // 2 + 1)
        window = np.cos(np.pi * positions / patch_size) ** 2
        angles = 2 * np.pi * np.outer(cycles, positions) / patch_size
        basis = np.concatenate([np.cos(angles), np.sin(angles)]) * window / np.linalg.norm(window)
        cycles = np.tile(cycles, 2)
        high, low = np.maximum.outer(cycles, cycles), np.minimum.outer(cycles, cycles)
        masks = [
            ((inner <= high) & (high < outer) & ((2 * low > high) == is_oblique)).ravel()
            for inner, outer in pairwise(ring_edges)
            for is_oblique in (False, True)
        ]
        self._patch_size, self._basis = patch_size, basis.astype(np.float32)
        self._band_weights = np.array([mask / mask.sum() for mask in masks], np.float32)
        self.band_names = [
            f"{orientation}_{ring}"
            for ring in range(1, len(ring_edges))
            for orientation in ("axial", "oblique")
        ]

    def compute_log_power(self, *planes: Image) -> Image:
        """Return an array of shape (patches, bands), sorted by the power in the first ring."""
        patches = np.concatenate(
            [_extract_patches(plane, self._patch_size) for plane in planes], dtype="f4"
        )
        patches -= patches.mean(axis=(1, 2), keepdims=True)
        amplitudes = self._basis @ patches @ self._basis.T.copy()
        power = self._band_weights @ np.square(amplitudes).reshape(len(patches), -1, 1)
        log_power = np.log(power[..., 0] + POWER_FLOOR)
        return np.asarray(log_power[np.argsort(log_power[:, 0] + log_power[:, 1])])


_FINE = _FilterBank(32, (2, 4, 6, 8, 10, 12, 14, 17))
_COARSE = _FilterBank(16, (2, 3, 5, 7, 9))
_BANDS_BY_PREFIX = {
    **dict.fromkeys(("plain", "middling", "busy"), _FINE.band_names),
    "crispest": _FINE.band_names[2:],
    "patchy_fall": ["1", "3", "5"],
    "patchy_slant": ["1", "3", "5", "7"],
    **{name: [_FINE.band_names[band] for band in CONTRAST_BANDS] for name in CONTRAST_LEVELS},
    **dict.fromkeys(("quarter_plain", "quarter_busy"), _COARSE.band_names[:6]),
    **dict.fromkeys(("colour_plain", "colour_busy"), _COARSE.band_names),
}
COLUMNS = tuple(f"{prefix}_{band}" for prefix, bands in _BANDS_BY_PREFIX.items() for band in bands)


def measure_spectrum(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    log_power = _FINE.compute_log_power(context.luma)
    low, medium, high = _split_at_quantiles(log_power, 0.1, 0.4, 0.75, 1)
    first_ring = log_power[:, :2].mean(axis=1, keepdims=True)
    relative = log_power - first_ring
    (textured,) = _split_at_quantiles(log_power, 0.4, 1)
    axial, oblique = textured[:, ::2], textured[:, 1::2]
    weights = np.exp(-0.5 * (first_ring - list(CONTRAST_LEVELS.values())) ** 2) + 1e-4
    quarter_power = _COARSE.compute_log_power(context.derive(compute_quarter_luma))
    chroma_power = _COARSE.compute_log_power(*context.frame.get_chroma())
    values = [
        *(patches.mean(axis=0) for patches in (low, medium, high)),
        np.sort(relative[-len(high) :, 2:], axis=0)[int(0.85 * len(high))],
        np.diff(axial).std(axis=0)[::2],
        (axial - oblique).std(axis=0)[::2],
        (weights / weights.sum(axis=0)).T @ relative[:, CONTRAST_BANDS],
        *(each.mean(axis=0) for each in _split_at_quantiles(quarter_power[:, :6], 0.1, 0.5, 1)),
        *(each.mean(axis=0) for each in _split_at_quantiles(chroma_power, 0.2, 0.7, 1)),
    ]
    return np.concatenate(values, axis=None, dtype=float)


def _split_at_quantiles(rows: Image, *quantiles: float) -> list[Image]:
    """Return the sorted `rows` between each pair of `quantiles`, at least one row for each."""
    indices = [int(quantile * len(rows)) for quantile in quantiles]
    return [rows[start : max(stop, start + 1)] for start, stop in pairwise(indices)]


def _extract_patches(plane: Image, side: int) -> Image:
    """Sample a uniform grid from edge to edge, so that a mirrored frame gives the same patches."""
    if min(plane.shape) < side:
        plane = np.pad(plane, [(0, max(side - size, 0)) for size in plane.shape], "symmetric")
    step = max((plane.size / MAX_PATCH_COUNT) ** 0.5, 0.75 * side)
    tops, lefts = (
        np.linspace(0, size - side, int((size - side) / step) + 1).round().astype(int)
        for size in plane.shape
    )
    patches: Image = sliding_window_view(plane, (side, side))[tops[:, None], lefts]
    return patches.reshape(-1, side, side)
