"""Tracks the motion before a held frame, which determines whether the hold is a freeze."""

import math
from collections import deque
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from vqa_rmu.types import Image

MIN_FREEZE_DURATION_S = 0.4
MIN_MOTION_DURATION_S = 0.8
"""Shorter motion is a transition such as a wipe, and its end is not a freeze."""
MIN_MOTION_CHANGE = 0.2
MIN_PEAK_SPEED_RATIO, PEAK_HALF_LIFE_S = 0.2, 3.0
"""Motion below this fraction of its recent peak has subsided, as when a subject leaves."""
SNAPSHOT_INTERVAL_S = 0.2
MIN_FADE_MONOTONICITY = 0.95
"""The ratio of net to total change. A fade changes each pixel monotonically; motion does not."""


class MotionHistory:
    """Statistics of the latest frames that were not repeats.

    Args:
        thumbnail: The first frame.
        time_s: The time of the first frame.
    """

    def __init__(self, thumbnail: Image, time_s: float) -> None:
        self._start_s = time_s
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=9)
        """For each frame: the interval since the previous one, the change, and the speed."""
        self._snapshots = deque([(time_s, thumbnail)], maxlen=5)
        self._median_interval_s = self.median_change = self._median_speed = self._peak_speed = 0.0

    def add_frame(
        self, thumbnail: Image, time_s: float, interval_s: float, change: float, luma_shift: float
    ) -> None:
        """Add a frame that is not a repeat.

        Args:
            thumbnail: The downsampled frame.
            time_s: Its time.
            interval_s: The duration for which the previous frame was held. Must be positive.
            change: The mean absolute difference from the previous frame.
            luma_shift: The difference in mean luma. It is excluded from the speed, because an
                exposure adjustment is not motion.
        """
        self._recent.append((interval_s, change, (change - abs(luma_shift)) / interval_s))
        medians = map(median, zip(*self._recent, strict=True))
        self._median_interval_s, self.median_change, self._median_speed = medians
        if len(self._recent) >= 3:
            decay = 0 if self._is_cut() else 0.5 ** (interval_s / PEAK_HALF_LIFE_S)
            self._peak_speed = max(self._peak_speed * decay, self._median_speed)
        if time_s - self._snapshots[-1][0] >= SNAPSHOT_INTERVAL_S - 0.005:
            self._snapshots.append((time_s, thumbnail))

    def compute_mean_interval(self) -> float:
        """Return the mean of the last five frame intervals, in seconds."""
        return fmean([frame[0] for frame in self._recent][-5:])

    def compute_freeze_threshold(self, hold_start_s: float) -> float:
        """Return the duration in seconds after which the hold from `hold_start_s` is a freeze.

        The result is infinite unless sustained motion stopped abruptly.
        """
        is_sustained = hold_start_s - self._start_s >= MIN_MOTION_DURATION_S
        has_motion = self.median_change > MIN_MOTION_CHANGE and is_sustained
        if not has_motion or self._is_cut() or self._is_decelerating() or self._is_fade():
            return math.inf
        return max(MIN_FREEZE_DURATION_S, 3 * self._median_interval_s)

    def _is_cut(self) -> bool:
        return self._recent[-1][1] > max(4 * self.median_change, 10)

    def _is_decelerating(self) -> bool:
        speeds, median_speed = [speed for *_, speed in self._recent], self._median_speed
        # Encoder refinement makes an abrupt stop end in low speeds too, but after a sudden drop.
        is_abrupt = any(a > 0.6 * median_speed and b < 0.45 * a for a, b in pairwise(speeds))
        is_gradual = max(speeds[-2:]) < 0.45 * median_speed and not is_abrupt
        return is_gradual or median_speed < MIN_PEAK_SPEED_RATIO * self._peak_speed

    def _is_fade(self) -> bool:
        snapshots = np.stack([thumbnail for _, thumbnail in self._snapshots])
        total_change = np.abs(np.diff(snapshots, axis=0)).sum()
        net_change = np.abs(snapshots[-1] - snapshots[0]).sum()
        return len(snapshots) > 2 and net_change > MIN_FADE_MONOTONICITY * total_change
