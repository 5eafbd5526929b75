"""Artifacts of block-based compression, in luma and chroma.

At a low bitrate an encoder keeps only the lowest frequencies. The result varies along rows or along
columns but rarely along both, and is discontinuous at the block grid. In the column names, `bend`
and `ripple` are the second and fourth differences, and `twist` is the mixed difference.
"""

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import FloatArray, Plane

GRID_PERIODS = (8, 16, 32)
_RATIO_NAMES = ("aligned_share", "untwisted_share", "twist_ratio", "bend_ratio", "ripple_ratio")
COLUMNS = tuple(
    f"{plane}_{name}"
    for plane in ("luma", "colour")
    for name in (*_RATIO_NAMES, *(f"grid_{period}" for period in GRID_PERIODS))
)


def measure_coding_artifacts(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    chroma = np.mean([_measure_plane(plane) for plane in context.frame.get_chroma()], axis=0)
    return np.concatenate([_measure_plane(context.luma), chroma])


def _measure_plane(plane: Plane) -> FloatArray:
    rows, columns, sums = np.zeros(len(plane) - 4), np.zeros(plane.shape[1] - 4, f32), np.zeros(8)
    _sum_differences(plane, rows, columns, sums)
    means = sums / (rows.size * columns.size)
    nonzero, aligned, separable, first, second, mixed, second_power, fourth_power = means
    grid = _measure_periodicity(rows / len(columns)) + _measure_periodicity(columns / len(rows))
    ratios = mixed / (second + 0.01), second / (first + 0.01), fourth_power / (second_power + 0.01)
    return np.array([aligned / (nonzero + 1e-4), separable, *ratios, *grid / 2])


def _measure_periodicity(profile: FloatArray) -> FloatArray:
    """Return the amplitude of `profile` at each of `GRID_PERIODS`, at any phase."""
    local_mean = np.convolve(profile, np.ones(9) / 9, "valid")
    relative = (profile[4:-4] - local_mean) / (local_mean + 0.01)
    basis = np.exp(2j * np.pi * np.arange(len(relative)) / np.array(GRID_PERIODS)[:, None])
    return np.asarray(np.abs((basis * relative).mean(axis=1)))


@kernel
def _sum_differences(plane: Plane, rows: FloatArray, columns: FloatArray, sums: FloatArray) -> None:
    """Sum finite differences into `sums`, and clipped second differences per row and column."""
    for i in range(len(rows)):
        a, b, c, d, e = plane[i], plane[i + 1], plane[i + 2], plane[i + 3], plane[i + 4]
        nonzero = aligned = separable = first = second = mixed = f32(0)
        second_power = fourth_power = row_total = f32(0)
        for j in range(len(columns)):
            center, left, right = f32(c[j + 2]), f32(c[j + 1]), f32(c[j + 3])
            above, below = f32(b[j + 2]), f32(d[j + 2])
            dxy = abs(f32(d[j + 3]) - below - right + center)
            nonzero_count = f32(right != center) + f32(below != center)
            dxx, dyy = left + right - f32(2) * center, above + below - f32(2) * center
            nonzero += nonzero_count
            aligned += nonzero_count if dxy == 0 else f32(0)
            separable += f32(dxy == 0)
            first += abs(right - center) + abs(below - center)
            second += abs(dxx) + abs(dyy)
            mixed += dxy
            second_power += dxx**2 + dyy**2
            fourth_power += (f32(c[j]) + f32(c[j + 4]) - f32(4) * dxx - f32(2) * center) ** 2
            fourth_power += (f32(a[j + 2]) + f32(e[j + 2]) - f32(4) * dyy - f32(2) * center) ** 2
            columns[j] += min(abs(dxx), f32(4))  # Clipped, so that real edges do not mask the grid.
            row_total += min(abs(dyy), f32(4))
        rows[i] = row_total
        terms = nonzero, aligned, separable, first, second, mixed, second_power, fourth_power
        for k, term in enumerate(terms):
            sums[k] += term
