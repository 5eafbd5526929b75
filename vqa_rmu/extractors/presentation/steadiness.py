"""The flicker, shake and stillness columns, computed from the `FrameStats` of every frame."""

from collections import defaultdict

import numpy as np

from vqa_rmu.detection.motion import measure_flicker
from vqa_rmu.extractors.base import FeatureGroup
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.jit import exact_kernel, f32, kernel
from vqa_rmu.types import FloatArray, Image

COLUMNS = ("flicker_swing", "shake_wander", "stillness_level")
REFINEMENT_CHANGE = 0.02
"""The typical change per frame, in code values, while an encoder refines a static image."""
MAX_SHIFT = 7
"""The search radius for the global shift, in cells: about a tenth of the frame's width."""
MIN_FRAME_COUNT = 8


class SteadinessExtractor:
    """A `FeatureExtractor` for `COLUMNS`. It requires `FrameContext.stats`."""

    def __init__(self) -> None:
        self._previous_profiles: tuple[Image, Image] | None = None
        self._costs = np.empty(2 * MAX_SHIFT + 1)
        self._frames: defaultdict[int, list[tuple[float, ...]]] = defaultdict(list)
        """By second: the time, mean luma, change and shift (y, x) of each frame."""

    def add_frame(self, context: FrameContext) -> None:
        """Record the frame's statistics and its shift from the previous frame."""
        stats = context.stats
        assert stats
        change, dy, dx = np.nan, 0.0, 0.0
        height, width = stats.cells.shape
        rows, columns = np.empty(height, f32), np.zeros(width, f32)
        _sum_rows_and_columns(stats.cells, rows, columns)
        if self._previous_profiles and context.index:
            change, long_side = stats.change, max(height, width)
            dy = _match_profiles(self._previous_profiles[0], rows, self._costs) / long_side
            dx = _match_profiles(self._previous_profiles[1], columns, self._costs) / long_side
        self._frames[context.second].append((context.time_s, stats.mean_luma, change, dy, dx))
        self._previous_profiles = rows, columns

    def pop_row(self, second: int, is_last: bool) -> FloatArray | None:
        """Return the values of `COLUMNS`; None if `second` is empty, or a short final second."""
        if second not in self._frames:
            return None
        frames = np.array(self._frames.pop(second))
        if len(frames) < MIN_FRAME_COUNT and second and is_last:
            return None
        time_s, mean_luma, change = frames[:, :3].T
        flicker = measure_flicker(time_s, mean_luma)[:, 1].max(initial=0)
        ordered = np.sort(change[~np.isnan(change)])
        median_change, max_change = ordered[[len(ordered) // 2, -1]] if len(ordered) else (0, 0)
        # Repeated frames would turn a smooth pan into a step function.
        is_new = change > 0.1 * max_change
        shake = _measure_shake(time_s[is_new], frames[:, 3:].cumsum(axis=0)[is_new])
        return np.array([flicker, shake, 1 / (1 + (median_change / REFINEMENT_CHANGE) ** 2)])


def _measure_shake(time_s: FloatArray, positions: FloatArray) -> float:
    """Return the median distance of `positions` from a cubic fit, in percent of the long side."""
    if len(time_s) < MIN_FRAME_COUNT:
        return 0.0
    basis = np.vander(time_s - time_s.mean(), 4)
    distances = np.hypot(*(positions - basis @ np.linalg.lstsq(basis, positions)[0]).T)
    return 100 * float(np.sort(distances)[len(distances) // 2])


@exact_kernel
def _sum_rows_and_columns(cells: Image, row_sums: Image, column_sums: Image) -> None:
    for i in range(cells.shape[0]):
        total = f32(0)
        for j in range(cells.shape[1]):
            total += cells[i, j]
            column_sums[j] += cells[i, j]
        row_sums[i] = total


@kernel
def _match_profiles(first: Image, second: Image, costs: FloatArray) -> float:
    """Return the shift in cells between two frames' row or column sums. `costs` is scratch."""
    length = len(first)
    radius, best, total = min(MAX_SHIFT, length // 4), 0, 0.0
    for shift in range(-radius, radius + 1):
        cost = 0.0
        # Match the gradients, so that flicker is not measured as motion.
        for k in range(radius, length - radius - 1):
            cost += abs(first[k + 1] - first[k] - second[k + shift + 1] + second[k + shift])
        costs[shift + MAX_SHIFT], total = cost, total + cost
    for shift in range(1 - radius, radius):
        if costs[shift + MAX_SHIFT] < costs[best + MAX_SHIFT]:
            best = shift
    index = best + MAX_SHIFT
    left, minimum, right = costs[index - 1], costs[index], costs[index + 1]
    # Without a distinct minimum, as in noise or a flat area, a shift would not be visible.
    if minimum < 0.6 * total / (2 * radius + 1) and max(left, right) > minimum:
        fraction: float = (left - right) / (2 * (max(left, right) - minimum))
        return best + min(max(fraction, -0.5), 0.5)
    return 0.0


FEATURE_GROUP = FeatureGroup(COLUMNS, lambda *_: SteadinessExtractor())
