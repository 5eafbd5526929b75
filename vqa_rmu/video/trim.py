"""Removes black bars and blank frames before feature extraction."""

import math

from vqa_rmu.types import Plane
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.letterbox import NO_BARS, find_bars

MAX_BLANK_LUMA_RANGE = 4
BAR_DETECTION_INTERVAL_S = 0.99
MAX_BAR_JITTER = 2
"""In pixels. Smaller changes are ignored, because a new frame size interrupts motion features."""


def is_blank(luma: Plane) -> bool:
    """Return whether `luma` is uniform to within `MAX_BLANK_LUMA_RANGE`."""
    # The middle row alone rules out nearly every frame.
    subsets = (luma[len(luma) // 2], luma[::16], luma)
    return all(int(subset.max()) - int(subset.min()) <= MAX_BLANK_LUMA_RANGE for subset in subsets)


class FrameTrimmer:
    """Crops black bars from consecutive frames, and drops blank frames and records their times."""

    def __init__(self, *, crop_bars: bool, skip_blanks: bool) -> None:
        self._crops_bars, self._skips_blanks = crop_bars, skip_blanks
        self._bars = NO_BARS
        self._frame_shape = (0, 0)
        self._last_detection_s = -math.inf
        self._blank_start_s: float | None = None
        self._blank_intervals: list[tuple[float, float]] = []

    def __call__(self, frame: Frame) -> Frame | None:
        """Return `frame` without its bars, or None if it is blank and `skip_blanks` is set."""
        if not self._skips_blanks:
            return self._crop_bars(frame)
        if not is_blank(frame.luma):
            frame = self._crop_bars(frame)
            if self._bars == NO_BARS or not is_blank(frame.luma):
                if self._blank_start_s is not None:
                    self._blank_intervals.append((self._blank_start_s, frame.time_s))
                self._blank_start_s = None
                return frame
        if self._blank_start_s is None:
            self._blank_start_s = frame.time_s
        return None

    def get_blank_intervals(self, end_s: float) -> list[tuple[float, float]]:
        """Return (start_s, end_s) of each run of blank frames. An open run ends at `end_s`."""
        open_intervals = [] if self._blank_start_s is None else [(self._blank_start_s, end_s)]
        return self._blank_intervals + open_intervals

    def discard_history(self, before_s: float) -> None:
        """Discard the blank intervals that end at or before `before_s`."""
        self._blank_intervals = [
            (start_s, end_s) for start_s, end_s in self._blank_intervals if end_s > before_s
        ]

    def _crop_bars(self, frame: Frame) -> Frame:
        if not self._crops_bars:
            return frame
        if frame.luma.shape != self._frame_shape:
            self._frame_shape = frame.luma.shape
            self._bars, self._last_detection_s = NO_BARS, -math.inf
        if frame.time_s - self._last_detection_s >= BAR_DETECTION_INTERVAL_S:
            bars = find_bars(frame.luma, self._bars)
            changes = (abs(new - old) for new, old in zip(bars, self._bars, strict=True))
            if max(changes) > MAX_BAR_JITTER:
                self._bars = bars
            self._last_detection_s = frame.time_s
        return frame if self._bars == NO_BARS else frame.crop(*self._bars)
