"""Regions clipped to white or black (columns 50-53)."""

import cv2
import numpy as np

from vqa_rmu.jit import kernel
from vqa_rmu.types import Image, Plane

MIN_REGION_PIXELS = 50
CLIPPING_TOLERANCE = 0.05 * 255


def measure_clipping(luma: Plane) -> tuple[list[float], Image]:
    """Find the clipped regions of `luma`.

    Returns:
        The total area and the mean region size as fractions of the frame, bright then dark; and
        the mask of the pixels outside all regions.
    """
    darkest, brightest = int(luma.min()), int(luma.max())
    is_unclipped = np.ones(luma.shape, bool)
    values = []
    for is_present, is_extreme in (
        (brightest > 0.9 * 255, luma > int(brightest - CLIPPING_TOLERANCE)),
        (darkest < 0.1 * 255, luma <= int(darkest + CLIPPING_TOLERANCE)),
    ):
        area, region_count = _find_regions(is_extreme, is_unclipped) if is_present else (0, 0)
        values += [area / luma.size, area / luma.size / max(region_count, 1)]
    return values, is_unclipped


def _find_regions(is_extreme: Image, is_unclipped: Image) -> tuple[int, int]:
    """Return the regions' total area and count, and clear their pixels in `is_unclipped`."""
    seeds = cv2.erode(is_extreme.view(np.uint8), np.ones((3, 3), np.uint8))
    parents = np.arange(is_extreme.size // 9 + 2, dtype=np.int32)
    sizes = np.zeros(len(parents), np.int32)
    _label_regions(seeds, np.zeros(is_extreme.shape, np.int32), parents, sizes, is_unclipped)
    region_sizes = sizes[1:][sizes[1:] >= MIN_REGION_PIXELS]
    return int(region_sizes.sum()), len(region_sizes)


@kernel
def _find_root(parents: Image, label: int) -> int:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@kernel
def _label_regions(
    seeds: Image, labels: Image, parents: Image, sizes: Image, is_unclipped: Image
) -> None:
    """Join the overlapping 3 x 3 blocks around `seeds` by union-find."""
    height, width = labels.shape
    newest = 0
    for i in range(1, height - 1):
        for j in range(1, width - 1):
            if not seeds[i, j]:
                continue
            lowest, highest = len(parents), 0
            for k in range(9):
                label = labels[i + k // 3 - 1, j + k % 3 - 1]
                if label:
                    label = _find_root(parents, label)
                    lowest, highest = min(lowest, label), max(highest, label)
            if highest == 0:
                lowest = newest = newest + 1
            else:
                parents[highest] = lowest  # As published: labels in between are not merged.
            for k in range(9):
                labels[i + k // 3 - 1, j + k % 3 - 1] = lowest
    for i in range(height):
        for j in range(width):
            if labels[i, j]:
                labels[i, j] = _find_root(parents, labels[i, j])
                sizes[labels[i, j]] += 1
    for i in range(height):
        for j in range(width):
            if sizes[labels[i, j]] >= MIN_REGION_PIXELS:
                is_unclipped[i, j] = False
