"""The `judder` and `frozen_share` columns, which measure frames held too long in moving video.

Unlike `vqa_rmu.detection`, this is causal, and its values are fixed by the models trained on them.
A *change* is the mean absolute difference between two thumbnails, in 8-bit code values.
"""

import math
from collections import deque

import numpy as np

from vqa_rmu.extractors.base import FeatureGroup
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.presentation.motion_history import MIN_FREEZE_DURATION_S, MotionHistory
from vqa_rmu.intervals import Interval, sum_durations
from vqa_rmu.jit import i64, kernel
from vqa_rmu.types import FloatArray, Image, Plane

COLUMNS = ("judder", "frozen_share")
MIN_SMOOTH_FPS = 23.5
MAX_JUDDER_HOLD_S = 1.1
"""Frames that are held for longer are slides."""
MIN_REPEAT_THRESHOLD, MAX_REPEAT_THRESHOLD = 0.08, 0.5
"""The bounds of the adaptive change threshold between a repeat and a new frame."""
MAX_REFRESH_CHANGE = 2.0
DRIFT_PER_S = 0.6
"""The change per second that an encoder causes by refining a static frame."""
SETTLING_TIME_S = 0.15
MIN_LOCAL_CHANGE, MIN_LOCAL_AREA = 10, 0.002
"""A small object is moving if this fraction of the frame repeatedly changes by this much."""
BIN_WIDTH = 16
"""The number of horizontally adjacent pixels that are summed into one thumbnail value."""


class JudderExtractor:
    """A `FeatureExtractor` for `COLUMNS`."""

    def __init__(self) -> None:
        self._totals: dict[int, tuple[float, float]] = {}
        """By second: the duration of the judder-length holds, and their time-weighted severity."""
        self._frozen: deque[Interval] = deque()
        self._reset_history(np.empty((0, 0), np.int32), 0.0)

    def _reset_history(self, thumbnail: Image, time_s: float) -> None:
        self._history = MotionHistory(thumbnail, time_s)
        self._previous_s = self._recorded_until_s = time_s
        self._last_refresh_s = -math.inf
        self._start_hold(thumbnail, time_s)

    def _start_hold(self, thumbnail: Image, time_s: float) -> None:
        self._held, self._hold_start_s = thumbnail, time_s
        self._local_reference: Image | None = None
        self._local_changes_s: list[float] = []
        self._freeze_threshold_s: float | None = None

    def add_frame(self, context: FrameContext) -> None:
        """Extend the current hold, or end it if the frame is not a repeat."""
        luma, time_s = context.source.luma, context.time_s
        row_step = max(len(luma) // 64, 1)
        thumbnail = np.empty((len(luma) // row_step, luma.shape[1] // BIN_WIDTH), np.int32)
        reference = self._held if context.index else thumbnail
        change, luma_shift = _measure_thumbnail_change(luma, row_step, reference, thumbnail)
        if context.index == 0:
            self._reset_history(thumbnail, time_s)
            return
        hold_s = time_s - self._hold_start_s
        is_frozen = hold_s > SETTLING_TIME_S and self._detect_freeze(thumbnail, time_s)
        if is_frozen:
            self._record_frozen_time(time_s)
        threshold = max(0.2 * self._history.median_change, MIN_REPEAT_THRESHOLD)
        if change > min(threshold, MAX_REPEAT_THRESHOLD):
            # A key frame changes a frozen frame slightly and once; real motion changes it again.
            if is_frozen and change < MAX_REFRESH_CHANGE and time_s - self._last_refresh_s > 0.5:
                self._held, self._last_refresh_s = thumbnail, time_s
            else:
                self._end_hold(thumbnail, time_s, 0 if is_frozen else hold_s, change, luma_shift)
        self._previous_s = time_s

    def pop_row(self, second: int, is_last: bool) -> FloatArray:
        """Return the values of `COLUMNS` for `second`."""
        hold_s, severity = self._totals.pop(second, (0.0, 0.0))
        while self._frozen and self._frozen[0][1] <= second:
            self._frozen.popleft()
        frozen_s = sum_durations(tuple(self._frozen), second, second + 1)
        return np.array([severity / max(hold_s, 0.5), min(frozen_s, 1.0)])

    def _end_hold(
        self, thumbnail: Image, time_s: float, hold_s: float, change: float, luma_shift: float
    ) -> None:
        """Add the judder of the hold that `thumbnail` ends. `hold_s` is 0 after a freeze."""
        if hold_s > MAX_JUDDER_HOLD_S:
            self._reset_history(thumbnail, time_s)
            return
        self._start_hold(thumbnail, time_s)
        if hold_s > 0:
            self._history.add_frame(thumbnail, time_s, hold_s, change, luma_shift)
            # The mean interval is the limit, so that 24 or 25 fps padded to 30 is not judder.
            interval_s = min(hold_s, self._history.compute_mean_interval())
            jump = max(change - DRIFT_PER_S * hold_s, 0)
            severity = max(math.log2(interval_s * MIN_SMOOTH_FPS), 0) * jump / (jump + 1)
            second = int(self._previous_s)
            total_s, total_severity = self._totals.get(second, (0.0, 0.0))
            self._totals[second] = total_s + hold_s, total_severity + hold_s * severity

    def _detect_freeze(self, thumbnail: Image, time_s: float) -> bool:
        if self._freeze_threshold_s is None:
            self._freeze_threshold_s = self._history.compute_freeze_threshold(self._hold_start_s)
        if self._freeze_threshold_s < math.inf and self._detect_local_motion(thumbnail, time_s):
            self._freeze_threshold_s = math.inf
        return time_s - self._hold_start_s > self._freeze_threshold_s

    def _detect_local_motion(self, thumbnail: Image, time_s: float) -> bool:
        """Return whether a small area has changed twice in quick succession during this hold."""
        if self._local_reference is None:
            self._local_reference = thumbnail
            return False
        has_changed = np.abs(thumbnail - self._local_reference) > BIN_WIDTH * MIN_LOCAL_CHANGE
        if np.mean(has_changed) > MIN_LOCAL_AREA:
            self._local_reference = thumbnail
            self._local_changes_s = [*self._local_changes_s[-1:], time_s]
        times_s = self._local_changes_s
        return len(times_s) == 2 and np.ptp(times_s) < MIN_FREEZE_DURATION_S

    def _record_frozen_time(self, time_s: float) -> None:
        # The rows before the previous frame's second may have been popped already.
        start_s = max(self._hold_start_s, self._recorded_until_s, math.floor(self._previous_s))
        self._frozen.append((start_s, time_s))
        self._recorded_until_s = time_s


@kernel
def _measure_thumbnail_change(
    luma: Plane, row_step: int, reference: Image, thumbnail: Image
) -> tuple[float, float]:
    """Fill `thumbnail` with binned rows of `luma`.

    Returns:
        The mean absolute difference and the mean difference from `reference`.
    """
    change = shift = 0
    for i in range(len(thumbnail)):
        row = luma[i * row_step]
        for j in range(thumbnail.shape[1]):
            bin_sum = np.uint32(0)
            for k in range(BIN_WIDTH):
                bin_sum = np.uint32(bin_sum + row[np.uint64(BIN_WIDTH * j + k)])
            thumbnail[i, j] = bin_sum
            difference = i64(bin_sum) - reference[i, j]
            change, shift = change + abs(difference), shift + difference
    pixel_count = BIN_WIDTH * thumbnail.size
    return change / pixel_count, shift / pixel_count


FEATURE_GROUP = FeatureGroup(COLUMNS, lambda *_: JudderExtractor())
