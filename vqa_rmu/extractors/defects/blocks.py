"""The sparsity of 8-point DCTs on the encoder's block grid, relative to off the grid.

Only rows are transformed. They follow the long side, which stays aligned to the grid after
letterboxing, flips and 90-degree rotations far more often than the short side.
"""

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.types import FloatArray, Plane

SAMPLE_COUNT = 100_000
_DCT_BASIS = np.cos(np.pi * np.outer(np.arange(8) + 0.5, np.arange(1, 8)) / 8).astype("f4") / 2
_BANDS = {"low": slice(0, 2), "mid": slice(2, 4), "high": slice(4, 7)}
COLUMNS = tuple(
    f"{plane}_{alignment}_{band}_sparsity"
    for plane in ("luma", "colour")
    for alignment in ("block", "half_block")
    for band in _BANDS
)


def measure_block_sparsity(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    chroma = [_measure_plane(plane, SAMPLE_COUNT // 3) for plane in context.frame.get_chroma()]
    return np.concatenate([_measure_plane(context.luma, SAMPLE_COUNT), np.mean(chroma, axis=0)])


def _measure_plane(plane: Plane, sample_count: int) -> FloatArray:
    # An odd step samples all rows of a block equally often.
    rows = plane[:: plane.size // sample_count | 1].astype(np.float32)
    block_count = (rows.shape[1] - 6) // 8
    if block_count == 0:
        return np.zeros(2 * len(_BANDS))

    def compute_log_magnitudes(offset: int) -> FloatArray:
        blocks = rows[:, offset : offset + 8 * block_count].reshape(len(rows), block_count, 8)
        logs = np.log(np.abs(blocks @ _DCT_BASIS) + 0.3)
        return np.asarray(logs.mean(axis=0).mean(axis=0, dtype=float))

    off_grid = (compute_log_magnitudes(2) + compute_log_magnitudes(6)) / 2
    differences = off_grid - compute_log_magnitudes(0), off_grid - compute_log_magnitudes(4)
    return np.array([each[band].mean() for each in differences for band in _BANDS.values()])
