"""The inputs and column names of version 2 of the vision network."""

import math
from functools import lru_cache

import cv2
import numpy as np

from vqa_rmu.jit import i64, kernel
from vqa_rmu.types import Image, Plane
from vqa_rmu.video.frame import Frame

DISTORTIONS = (
    *("blur", "compression", "noise", "exposure", "low_resolution"),
    *("colour", "corruption", "banding", "combing", "sharpening", "other_distortion"),
)
"""Each output is the fraction of the score's range above MOS 1 that the distortion removes."""
NAMED_OUTPUTS = ("quality", "fidelity", "screen_content", "text_area", *DISTORTIONS)
EMBEDDING_SIZE = 64
POOLED_SIZE = 368
"""The mean and the standard deviation of each channel of the backbone's four stages."""
OUTPUTS = (
    *NAMED_OUTPUTS,
    *(f"embedding_{index + 1}" for index in range(EMBEDDING_SIZE)),
    *(f"pooled_{index + 1}" for index in range(POOLED_SIZE)),
)

GRID_SIZE = 6
"""The network scores GRID_SIZE x GRID_SIZE regions of the frame, and then pools them."""
MAX_AREA = 960 * 544
"""A frame with more pixels is downscaled for the backbone. The histograms keep its resolution."""
STRIDE = 32
IMAGENET_MEAN, IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
POINTS_PER_REGION = 1024
_BIN_EDGES = (1, 2, 4, 8, 16, 40)
_BIN_COUNT = len(_BIN_EDGES) + 1
_BIN_OF_MAGNITUDE = np.digitize(np.arange(1024), _BIN_EDGES)
HISTOGRAM_SIZE = 4 * _BIN_COUNT


def prepare_inputs(frame: Frame) -> dict[str, Image]:
    """Return the ONNX graph's inputs for `frame`, by name, as a batch of one."""
    image = _prepare_image(frame)
    short_side = min(frame.luma.shape)
    return {
        "image": image[None],
        "pooling": _build_pooling_matrix(image.shape[1] // STRIDE, image.shape[2] // STRIDE),
        "histograms": compute_difference_histograms(frame.luma)[None],
        "short_side": np.array([short_side], np.float32),
    }


def _prepare_image(frame: Frame) -> Image:
    """Return zero-mean RGB planes of at most MAX_AREA pixels, cropped to multiples of STRIDE."""
    factor = min(math.sqrt(MAX_AREA / frame.luma.size), 1)
    # 1080p and 2160p are downscaled by exactly 2 and 4, which OpenCV does much faster.
    factor = 1 / round(1 / factor) if abs(round(1 / factor) * factor - 1) < 0.02 else factor
    height, width = (max(round(side * factor), STRIDE) for side in frame.luma.shape)
    top, left = height % STRIDE // 2, width % STRIDE // 2
    rgb = frame.to_rgb(width, height)
    cropped = rgb[top : top + height - height % STRIDE, left : left + width - width % STRIDE]
    planes = np.empty((3, *cropped.shape[:2]), np.float32)
    means = 255 * np.array(IMAGENET_MEAN, np.float32)
    for channel, mean, plane in zip(cv2.split(cropped), means, planes, strict=True):
        np.subtract(channel, mean, out=plane)
    return planes


@lru_cache(maxsize=8)
def _build_pooling_matrix(row_count: int, column_count: int) -> Image:
    """Return the (regions, positions) matrix that averages a feature map over each region."""
    rows, columns = (
        np.eye(count).repeat(GRID_SIZE, axis=0).reshape(GRID_SIZE, count, count).mean(axis=1)
        for count in (row_count, column_count)
    )
    return np.kron(rows, columns).astype(np.float32)


@lru_cache(maxsize=8)
def _build_sample_offsets(height: int, width: int) -> Image:
    """Return flat pixel offsets, (regions, points), from the R2 low-discrepancy sequence.

    A regular lattice would alias with the block grid of an encoder or a scaler.
    """
    plastic_number = 1.324717957244746
    points = np.arange(POINTS_PER_REGION)[:, None] * plastic_number ** np.array([-1.0, -2.0]) % 1
    corners = np.indices((GRID_SIZE, GRID_SIZE)).reshape(2, -1).T
    positions = ((corners[:, None] + points) / GRID_SIZE * (height - 3, width - 3)).astype(int)
    return np.sort(positions @ (width, 1), axis=1)


def compute_difference_histograms(luma: Plane) -> Image:
    """Return each region's histograms of first and third differences, vertical and horizontal.

    They show what downscaling removes: combing, grain, banding and missing fine detail.
    """
    offsets = _build_sample_offsets(*luma.shape)
    counts = np.zeros((len(offsets), HISTOGRAM_SIZE), np.int32)
    _count_differences(luma.ravel(), offsets, luma.shape[1], _BIN_OF_MAGNITUDE, counts)
    return np.asarray(np.sqrt(counts / POINTS_PER_REGION), np.float32)


@kernel
def _count_differences(
    pixels: Plane, offsets: Image, width: int, bin_of_magnitude: Image, counts: Image
) -> None:
    """Add the differences of four pixels down and four across from each offset to `counts`."""
    for region in range(len(offsets)):
        for axis in range(2):
            step, first_bin = 1 if axis else width, 2 * axis * _BIN_COUNT
            for point in range(offsets.shape[1]):
                k = offsets[region, point]
                inner = i64(pixels[k + 2 * step]) - i64(pixels[k + step])
                third = i64(pixels[k]) - i64(pixels[k + 3 * step]) + 3 * inner
                counts[region, first_bin + bin_of_magnitude[abs(inner)]] += 1
                counts[region, first_bin + _BIN_COUNT + bin_of_magnitude[abs(third)]] += 1
