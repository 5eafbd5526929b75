"""The inputs and column names of version 1 of the vision network, which stored models use."""

from functools import partial

import cv2
import numpy as np

from vqa_rmu.types import Image, Plane
from vqa_rmu.video.frame import Frame, create_frame

OUTPUTS = (
    *("quality", "ceiling", "drawn", "blur", "compression", "noise", "exposure", "low_resolution"),
    *("colour", "corruption", "banding", "combing", "sharpening"),
    *(f"embedding_{index + 1}" for index in range(16)),
)
THUMBNAIL_SIZE = 192
TILE_SIZE, GRID_SIZE = 96, 4
BLOCK_SIZE = 16
"""Tiles are aligned to the encoder's block grid, so its artifacts have the same phase in each."""
MAX_SHORT_SIDE = 1440
"""The tiles of a larger frame are downscaled, as its pixels are too small to see on a display."""
_THIRD_DIFFERENCE = np.array([[1, -3, 3, -1]], np.float32)


def prepare_inputs(frame: Frame) -> dict[str, Image]:
    """Return the ONNX graph's inputs for `frame`, by name, as a batch of one.

    `whole` is a square RGB thumbnail with two texture channels, and `tiles` is an RGB mosaic of
    crops from a regular grid.
    """
    reduction = 1
    while min(frame.luma.shape) > MAX_SHORT_SIDE * reduction:
        reduction *= 2
    tops, lefts = (_list_tile_offsets(side, TILE_SIZE * reduction) for side in frame.luma.shape)
    thumbnails, mosaics = [], []
    for plane, step in zip((frame.luma, *frame.get_chroma()), (1, 2, 2), strict=True):
        thumbnails.append(_resize_to_square(plane, THUMBNAIL_SIZE // step))
        crop = partial(_crop_tile, plane, TILE_SIZE // step, reduction)
        mosaics.append(np.block([[crop(y // step, x // step) for x in lefts] for y in tops]))
    thumbnail = _convert_to_rgb(frame, *thumbnails)
    return {
        "whole": np.dstack([thumbnail, _compute_texture(frame.luma)])[None],
        "tiles": _convert_to_rgb(frame, *mosaics)[None],
        "short_side": np.array([min(frame.luma.shape) // reduction], np.float32),
    }


def _convert_to_rgb(source: Frame, luma: Plane, cb: Plane, cr: Plane) -> Plane:
    """Convert the square planes with the color matrix of `source`."""
    return create_frame(luma, lambda: (cb, cr), source.time_s, source.matrix).to_rgb(*luma.shape)


def _list_tile_offsets(length: int, size: int) -> list[int]:
    centers = (np.arange(GRID_SIZE) + 0.5) * length / GRID_SIZE
    offsets = (centers - size / 2 + BLOCK_SIZE / 2).clip(0, max(length - size, 0))
    return [int(offset) // BLOCK_SIZE * BLOCK_SIZE for offset in offsets]


def _crop_tile(plane: Plane, size: int, reduction: int, top: int, left: int) -> Plane:
    """A plane that is smaller than a tile is stretched to fill it."""
    window = plane[top : top + size * reduction, left : left + size * reduction]
    if window.shape == (size, size):
        return window
    return np.asarray(cv2.resize(window, (size, size), interpolation=cv2.INTER_AREA))


def _resize_to_square(plane: Plane, side: int) -> Plane:
    while min(plane.shape) >= 2 * side:  # OpenCV is much faster at a factor of exactly 2.
        plane = np.asarray(cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA))


def _compute_texture(luma: Plane) -> Plane:
    """Return thumbnails of the full-resolution third differences, vertical and horizontal.

    They cover the whole frame, where tiles can miss a small combed or in-focus region.
    """
    size = (THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    tops = np.linspace(0, len(luma) - 4, THUMBNAIL_SIZE).astype(int)
    first, second, third, fourth = (luma[tops + k].astype(np.int16) for k in range(4))
    vertical = first - fourth + 3 * (third - second)
    horizontal = cv2.filter2D(second, -1, _THIRD_DIFFERENCE)
    maps = [
        cv2.resize(np.abs(difference).astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for difference in (vertical, horizontal)
    ]
    return np.asarray((8 * np.sqrt(np.dstack(maps))).clip(max=255), np.uint8)
