"""Edge persistence (columns 67-75): the autocorrelation of the gradient within tiles."""

import math

import numpy as np

from vqa_rmu.extractors.imaging.resize import downsample
from vqa_rmu.extractors.tlvqm.gradient import compute_gradients
from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import FloatArray, Image

MARGIN, TILE_STEP, TILE_SIZE, LAG_COUNT = 7, 16, 17, 6
_SUM_COUNT = 2 + 3 * LAG_COUNT


def measure_edge_persistence(gradient: Image) -> list[float]:
    """Return the nine columns, given the frame's gradient magnitude."""
    image = downsample(gradient) if gradient.shape[1] > 1280 else gradient
    row_count, column_count = (len(range(MARGIN, size - 24, TILE_STEP)) for size in image.shape)
    sums = np.zeros((row_count, column_count, _SUM_COUNT))
    lines = np.empty((_SUM_COUNT, TILE_STEP * column_count + 1), f32)
    _sum_lagged_products(compute_gradients(image), lines, sums)
    tiles = sums.reshape(-1, _SUM_COUNT) / TILE_SIZE**2
    active = tiles[tiles[:, 0] > 1e-4]
    if len(active) == 0:
        return [0.0] * 9
    energy, magnitude = active[:, 0], active[:, 1]
    lagged = active[:, 2:].reshape(-1, LAG_COUNT, 3) / energy[:, None, None]
    decay = lagged.sum(axis=2)
    decay = (decay / np.where(decay[:, :1] > 0, decay[:, :1], 1)).mean(axis=0)
    contrast = np.sqrt(np.maximum(energy - magnitude**2, 0) * TILE_SIZE**2 / (TILE_SIZE**2 - 1))
    is_sharp = contrast > contrast.mean()
    # As published: the last active tile gets one extra weight for each sharp tile.
    means = (lagged.sum(axis=0) + is_sharp.sum() * lagged[-1]) / (len(active) + is_sharp.sum())
    return [
        *(decay[1:].mean(), decay[1:4].mean(), decay[1]),
        *(_find_extremum_distance(means, sign) / 5 for sign in (1, -1)),
        *(mask.sum() / len(tiles) for mask in (is_sharp, ~is_sharp)),
        *(contrast[mask].mean() if mask.any() else 0.0 for mask in (is_sharp, ~is_sharp)),
    ]


def _find_extremum_distance(means: FloatArray, sign: int) -> float:
    """Return the distance to the highest maximum (`sign` 1) or the lowest minimum (`sign` -1)."""
    vertical, horizontal, diagonal = (np.append(sign, sign * axis) for axis in means.T)

    def get_axial_candidate(curve: FloatArray, lag: int) -> tuple[float, float, float]:
        return curve[lag], diagonal[1] if lag == 1 else 0, lag

    # Each candidate is (value, the neighbor that it must exceed, distance).
    candidates = [get_axial_candidate(horizontal, lag) for lag in range(1, 6)]
    for lag in range(1, 6):
        neighbor = max(diagonal[lag - 1], diagonal[lag + 1])
        candidates.append(get_axial_candidate(vertical, lag))
        candidates.append((diagonal[lag], neighbor, lag * math.sqrt(2)))
    peaks = [(value, distance) for value, other, distance in candidates if value > max(other, 0)]
    return max(peaks, key=lambda peak: peak[0], default=(0, 0.0))[1]


@kernel
def _sum_lagged_products(gradients: Image, lines: Image, sums: FloatArray) -> None:
    """Sum per tile: energy, magnitude, then vertical, horizontal and diagonal products per lag."""
    width = lines.shape[1]
    for tile_row in range(sums.shape[0]):
        for term in range(len(lines)):
            line = lines[term]
            for j in range(width):
                line[j] = 0
        for i in range(MARGIN + TILE_STEP * tile_row, MARGIN + TILE_STEP * tile_row + TILE_SIZE):
            y, x = gradients[0, i, MARGIN:], gradients[1, i, MARGIN:]
            energy, magnitude = lines[0], lines[1]
            for j in range(width):
                square = x[j] * x[j] + y[j] * y[j]
                energy[j] += square
                magnitude[j] += np.sqrt(square)
            for lag in range(1, LAG_COUNT + 1):
                x_below, y_right = gradients[1, i + lag, MARGIN:], y[lag:]
                x_diagonal, y_diagonal = x_below[lag:], gradients[0, i + lag, MARGIN + lag :]
                vertical, horizontal = lines[3 * lag - 1], lines[3 * lag]
                diagonal = lines[3 * lag + 1]
                # One output per loop: with three, LLVM cannot rule out aliasing.
                for j in range(width):
                    vertical[j] += x[j] * x_below[j]
                for j in range(width):
                    horizontal[j] += y[j] * y_right[j]
                for j in range(width):
                    diagonal[j] += f32(0.5) * (x[j] * x_diagonal[j] + y[j] * y_diagonal[j])
        for tile in range(sums.shape[1]):
            for term in range(len(lines)):
                line, total = lines[term, TILE_STEP * tile :], f32(0)
                for j in range(TILE_SIZE):
                    total += line[j]
                sums[tile_row, tile, term] = total
